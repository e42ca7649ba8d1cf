package ducklake

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/sqltext"
	"github.com/lakectl/lakectl/internal/tablename"
)

var (
	unknownTable = regexp.MustCompile(`^Catalog Error: Table with name (.*?) does not exist(!| because schema)`)
	// The extension adds this to any failed commit for which it had no retries left.
	adviceToRetry    = regexp.MustCompile(`Exceeded the maximum retry count.*\n.*\n`)
	missingExtension = regexp.MustCompile(`(?i)(?:exists in the|required extension|requires the extension|Install it first using "INSTALL) '?(\w+)`)
)

// commonFailures turn what DuckDB says into a next step and, where its own words would mislead, a cause.
var commonFailures = []struct {
	phrases     []string
	cause, hint string
	kind        error
}{
	{[]string{"Commit Information for the snapshot is required"}, "this lake requires a message with every commit", "give one with -m", ErrUsage},
	{[]string{"read-only mode"}, "", "use `lakectl exec` for SQL that writes", nil},
	{[]string{"Out of Memory Error"}, "", "raise --memory-limit, lower --threads, or give --temp-dir more room", nil},
	{[]string{"HTTP 403", "HTTP 401", "AccessDenied", "InvalidAccessKeyId"}, "", "check the credentials: AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", nil},
	{[]string{"Could not connect", "Could not establish connection"}, "", "check that the store is reachable, and AWS_ENDPOINT_URL", nil},
	{[]string{"permission denied for"}, "the catalog's database denies this user permission", "use a role that may change the lake's tables", nil},
	{[]string{"/ducklake-", "Failed to read inlined data", "INTERNAL Error"}, "", "`lakectl check` looks for damage to the lake", nil},
}

// explainSQL tells the failure of a user's statement, read at a snapshot, in the user's terms.
func (l *Lake) explainSQL(ctx context.Context, s sqltext.Statement, snapshot int64, err error) error {
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok || problem.HintOf(err) != "" {
		return err
	}
	if function := hiddenCall(err); function != "" {
		return refuseMaintenance(function)
	}
	if explained := session.Unwritable(err); explained != nil {
		return explained
	}
	if match := unknownTable.FindStringSubmatch(failure.Message); match != nil {
		name := engine.Ident(match[1])
		if match[2] != "!" {
			name = strings.Trim(match[1], `"`)
		}
		return l.explainUnknownTable(ctx, definition.Plain(name), snapshot)
	}
	if engine.Says(err, "non-literal default value") {
		return explainDefault(s)
	}
	// What follows these is the extension's SQL for the catalog.
	message, _, _ := strings.Cut(failure.Message, `: Failed to execute query "`)
	message, _, _ = strings.Cut(message, `: Failed to prepare COPY "`)
	message = adviceToRetry.ReplaceAllString(message, "")
	for _, known := range commonFailures {
		if engine.Says(err, known.phrases...) {
			if known.cause != "" {
				message = known.cause
			}
			return problem.New("%s", message).Hint("%s", known.hint).Kind(known.kind).Because(err)
		}
	}
	if match := missingExtension.FindStringSubmatch(message); match != nil {
		return problem.New("the statement needs DuckDB's %s extension", match[1]).Hint("begin the SQL with `LOAD %s;`, which also fetches it", match[1]).Because(err)
	}
	if _, line, _ := strings.Cut(failure.Excerpt, ": "); line != "" {
		line, _, _ = strings.Cut(line, "\n")
		if strings.Contains(s.Text, strings.Trim(line, ". ")) {
			message += "\n" + failure.Excerpt
		}
	}
	return problem.New("%s", message).Because(err)
}

func (l *Lake) explainUnknownTable(ctx context.Context, name string, snapshot int64) error {
	return l.read(ctx, func(tx *catalog.Tx) error {
		table, err := tablename.Find(ctx, tx, name, snapshot)
		if err != nil {
			return err
		}
		return tablename.Missing([]catalog.Table{table}, name)
	})
}

// explainDefault shows the spelling that works: the extension takes only a plain string or number there.
func explainDefault(s sqltext.Statement) error {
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
		return p.Hint("add the column without a default, then use ALTER TABLE ... ALTER COLUMN ... SET DEFAULT, and UPDATE the existing rows")
	}
	return p.Hint("write %s", s.Text[:from.Start]+engine.Literal(from.Text)+s.Text[to.End:])
}
