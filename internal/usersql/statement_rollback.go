package usersql

import (
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// rollback is why a script must leave nothing behind unless it is committed.
type rollback struct {
	// name follows "cannot be part of".
	name string
	// lasting are the functions whose effect would stay.
	lasting []string
}

// sendingFunctions write files, or have a server run any SQL.
var sendingFunctions = []string{
	"enable_logging", "enable_profiling", "quack_query", "quack_query_by_name", "quack_serve",
	"postgres_query", "mysql_query", "sqlite_query", "json_execute_serialized_sql",
}

var (
	// The extension deletes a file that a transaction has added if it also drops the table, even in a copy of the catalog.
	forDryRun = &rollback{"a dry run", slices.Concat(guard.WritingFunctions, sendingFunctions)}

	forAssertions = &rollback{"a script with assertions", slices.DeleteFunc(slices.Clone(forDryRun.lasting), func(function string) bool {
		return slices.Contains(catalog.AddFilesFunctions, function)
	})}
)

// fileSettings make DuckDB write files.
var fileSettings = []string{
	"log_query_path", "logging_storage", "profile_output", "profiling_output", "http_logging_output", "default_secret_storage",
}

// check refuses all but the statements that are known to leave nothing behind.
func (r *rollback) check(statements []sqltext.Statement) error {
	for _, s := range statements {
		what := r.lastingPart(s.Inner())
		if what == "" {
			continue
		}
		refusal := problem.Usage("line %d: %s cannot be rolled back, so it cannot be part of %s", s.Line, what, r.name)
		if s.At(0).Is("ATTACH") {
			return refusal.Hint("attach it with (READ_ONLY)")
		}
		return refusal.Hint("take it out of the script, and run it by itself")
	}
	return nil
}

// checkOperators stops the calls that a view, a macro or computed SQL hides.
func (r *rollback) checkOperators(operators []string) error {
	for _, operator := range operators {
		function := engine.FoldName(operator)
		if slices.Contains(r.lasting, function) {
			return problem.Usage("%s cannot be rolled back, so it cannot be part of %s", function, r.name).
				Hint("take it out of the script, and run it by itself")
		}
	}
	return nil
}

// lastingPart names what of a statement may outlast a rollback, or is "".
func (r *rollback) lastingPart(s sqltext.Statement) string {
	function := s.Calls(r.lasting...)
	if function == "" && s.Calls("query") != "" {
		function = sqltext.Parse(strings.Join(s.Strings(), "")).Calls(r.lasting...)
	}
	if function != "" {
		return function
	}
	switch s.Verb() {
	case "INSERT", "DELETE", "MERGE", "TRUNCATE", "ALTER", "COMMENT", "EXPLAIN", "EXECUTE", "DEALLOCATE",
		"USE", "RESET", "LOAD", "DETACH", "BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT":
		return ""
	case "CREATE", "DROP":
		return unless(!storesSecret(s), s.Verb()+" of a persistent secret")
	case "UPDATE":
		return unless(s.Find("SET") >= 0 || !s.At(1).Is("EXTENSIONS"), "UPDATE EXTENSIONS")
	case "COPY":
		return unless(writesRows(s), "COPY TO")
	case "ATTACH":
		return unless(!attachesWritable(s), "a write to an attached database")
	case "SET":
		writesFiles := func(at int) bool { return slices.Contains(fileSettings, engine.FoldName(s.At(at).Text)) }
		return unless(!writesFiles(1) && !writesFiles(2), "a setting that writes files") // The name may follow GLOBAL.
	case "CALL":
		function, _ := s.Name(1)
		known := slices.Concat(catalog.CommitMessageFunctions, catalog.AddFilesFunctions)
		return unless(slices.Contains(known, engine.FoldName(function)), "CALL "+function)
	case "EXPORT", "IMPORT", "INSTALL", "FORCE", "PRAGMA", "VACUUM", "ANALYZE":
		return s.Verb()
	}
	return unless(s.IsQuery(), "a statement that starts with "+s.At(0).Text)
}

func unless(safe bool, what string) string {
	if safe {
		return ""
	}
	return what
}

// storesSecret knows that a plain DROP SECRET takes a persistent one too, and that IN names a storage.
func storesSecret(s sqltext.Statement) bool {
	kind := afterCreate(s)
	namesStorage := slices.ContainsFunc(s.Tokens, func(t sqltext.Token) bool { return t.Depth == 0 && t.Is("IN", "FROM") })
	return s.At(kind).Is("PERSISTENT") || s.At(kind).Is("SECRET") && (s.At(0).Is("DROP") || namesStorage)
}

func attachesWritable(s sqltext.Statement) bool {
	inMemory := slices.Equal(s.Strings(), []string{":memory:"}) && s.Find("(") < 0
	return s.At(0).Is("ATTACH") && !prepares(s) && !inMemory
}
