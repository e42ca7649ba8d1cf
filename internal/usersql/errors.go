package usersql

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/sqltext"
	"github.com/lakectl/lakectl/internal/tablename"
)

var (
	unknownTable = regexp.MustCompile(`^Catalog Error: Table with name (.*?) does not exist(!| because schema)`)
	// The extension adds this to any failed commit for which it had no retries left.
	adviceToRetry    = regexp.MustCompile(`Exceeded the maximum retry count.*\n.*\n`)
	missingExtension = regexp.MustCompile(
		`(?i)(?:exists in the|required extension|requires the extension|Install it first using "INSTALL) '?(\w+)`)
)

// commonFailures turn what DuckDB says into a next step and, where its own words would mislead, a cause.
var commonFailures = []struct {
	phrases     []string
	cause, hint string
	// remedies are the hint's arguments.
	remedies []any
	kind     error
}{
	{
		phrases:  []string{"Commit Information for the snapshot is required"},
		cause:    "this lake requires a message with every commit",
		hint:     "give one with %s",
		remedies: []any{remedy.Message},
		kind:     problem.ErrUsage,
	},
	{
		phrases:  []string{"read-only mode"},
		hint:     "use %s for SQL that writes",
		remedies: []any{remedy.Exec},
	},
	{
		phrases:  []string{"Out of Memory Error"},
		hint:     "raise %s, lower %s, or give %s more room",
		remedies: []any{remedy.MemoryLimit, remedy.Threads, remedy.TempDir},
	},
	{
		phrases: []string{"HTTP 403", "HTTP 401", "AccessDenied", "InvalidAccessKeyId"},
		hint:    "check the credentials: AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
	},
	{
		phrases: []string{"Could not connect", "Could not establish connection"},
		hint:    "check that the store is reachable, and AWS_ENDPOINT_URL",
	},
	{
		phrases: []string{"permission denied for"},
		cause:   "the catalog's database denies this user permission",
		hint:    "use a role that may change the lake's tables",
	},
	{
		phrases: []string{"/ducklake-", "Failed to read inlined data", "INTERNAL Error"},
		hint:    "`lakectl check` looks for damage to the lake",
	},
}

// explain tells the failure of a user's statement, read at a snapshot, in the user's terms.
func (c *connection) explain(ctx context.Context, s sqltext.Statement, snapshot int64, err error) error {
	failure, fromEngine := errors.AsType[*engine.Error](err)
	if !fromEngine || problem.HintOf(err) != "" {
		return err
	}
	if refusal := c.session.Twin().Explain(err); refusal != nil {
		return refusal
	}
	if table, found := catalog.StandInNamed(failure.Message); found {
		return c.explainHorizon(ctx, table, err)
	}
	function := hiddenCall(err)
	if function != "" {
		return refuseMaintenance(function)
	}
	table := unknownTableIn(failure.Message)
	if table != "" {
		return c.explainUnknownTable(ctx, table, snapshot)
	}
	if engine.Says(err, "non-literal default value") {
		return explainDefault(s).Because(err)
	}
	// What follows these is the extension's SQL for the catalog.
	message, _, _ := strings.Cut(failure.Message, `: Failed to execute query "`)
	message, _, _ = strings.Cut(message, `: Failed to prepare COPY "`)
	message = adviceToRetry.ReplaceAllString(message, "")
	for _, known := range commonFailures {
		if engine.Says(err, known.phrases...) {
			return problem.New("%s", cmp.Or(known.cause, message)).Hint(known.hint, known.remedies...).Kind(known.kind).Because(err)
		}
	}
	extension := missingExtension.FindStringSubmatch(message)
	if extension != nil {
		return problem.New("the statement needs DuckDB's %s extension", extension[1]).
			Hint("begin the SQL with `LOAD %s;`, which also fetches it", extension[1]).Because(err)
	}
	if quotes(failure.Excerpt, s) {
		message += "\n" + failure.Excerpt
	}
	return problem.New("%s", message).Because(err)
}

// quotes reports whether DuckDB's excerpt is of the user's statement, and not of SQL that lakectl or the extension made.
func quotes(excerpt string, s sqltext.Statement) bool {
	_, rest, _ := strings.Cut(excerpt, ": ")
	line, _, _ := strings.Cut(rest, "\n")
	return rest != "" && strings.Contains(s.Text, strings.Trim(line, ". "))
}

// unknownTableIn returns the name of the table that DuckDB's message misses, or "".
func unknownTableIn(message string) string {
	match := unknownTable.FindStringSubmatch(message)
	switch {
	case match == nil:
		return ""
	case match[2] == "!":
		return definition.Plain(engine.Ident(match[1]))
	}
	return definition.Plain(strings.Trim(match[1], `"`))
}

// explainHorizon is for a statement that has read history which a table has given up.
func (c *connection) explainHorizon(ctx context.Context, table int64, cause error) error {
	return c.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		horizons, err := tx.Snapshots().Horizons(ctx)
		if horizon, has := horizons[table]; has {
			return horizon.StatementRefusal()
		}
		return errors.Join(cause, err)
	})
}

func (c *connection) explainUnknownTable(ctx context.Context, name string, snapshot int64) error {
	return c.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		table, err := tablename.Find(ctx, tx, name, snapshot)
		if err != nil {
			return err
		}
		return tablename.Missing([]catalog.Table{table}, name)
	})
}

// explainDefault shows the spelling that works: the extension takes only a plain string or number there.
func explainDefault(s sqltext.Statement) *problem.Error {
	p := problem.New("DuckLake can add a column only with a plain string or number as its default")
	at := s.Find("DEFAULT") + 1
	from, to := s.At(at), s.At(at)
	switch {
	case from.Is("true", "false"):
		from.Text = strings.ToLower(from.Text)
	case from.Kind == sqltext.Word && s.At(at+1).Kind == sqltext.String:
		to = s.At(at + 1)
		from.Text = to.Text
	default:
		return p.Hint("add the column without a default, then use ALTER TABLE ... ALTER COLUMN ... SET DEFAULT, " +
			"and UPDATE the existing rows")
	}
	return p.Hint("write %s", s.Text[:from.Start]+engine.Literal(from.Text)+s.Text[to.End:])
}
