package ducklake

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// maintenanceFunctions are the extension's own, which know nothing of lakectl's tags, holds and safeguards.
var maintenanceFunctions = []string{
	"cleanup_old_files", "delete_orphaned_files", "expire_snapshots", "flush_inlined_data", "merge_adjacent_files", "rewrite_data_files",
}

// writingFunctions look like reads, and some reach storage before a read-only attach can stop them.
var writingFunctions = append([]string{
	"add_data_files", "set_option", "commit", "postgres_execute", "mysql_execute", "checkpoint", "force_checkpoint", "dbgen", "dsdgen",
}, maintenanceFunctions...)

var writingVerbs = []string{
	"INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "CREATE", "ALTER", "DROP", "COMMENT", "COPY", "EXPORT", "IMPORT",
	"CHECKPOINT", "FORCE", "VACUUM", "ANALYZE", "ATTACH", "DETACH", "INSTALL", "PREPARE", "EXECUTE",
	"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT",
}

// checkReadOnly gives a plain answer early. Attaching READ_ONLY is what protects the catalog.
func checkReadOnly(statements []sqltext.Statement) error {
	for i, s := range statements {
		what := s.Calls(writingFunctions...)
		if inner := explained(s); what == "" && slices.Contains(writingVerbs, inner.Verb()) && !prepares(inner) {
			what = inner.Verb()
		}
		if what != "" {
			return problem.New("a query is read-only, and cannot run %s", what).Hint("use `lakectl exec` for SQL that writes")
		}
		if i < len(statements)-1 && (s.IsQuery() || s.At(0).Is("EXPLAIN")) {
			return problem.Usage("the SQL holds more than one query").Hint("run them one at a time")
		}
	}
	return nil
}

// explained returns the statement that EXPLAIN ANALYZE would run, or else s itself.
func explained(s sqltext.Statement) sqltext.Statement {
	if !s.At(0).Is("EXPLAIN") {
		return s
	}
	start := 2
	if s.At(1).Is("(") {
		start = s.Closing(1) + 1
	}
	if start < len(s.Tokens) && slices.ContainsFunc(s.Tokens[:start], func(t sqltext.Token) bool { return t.Is("ANALYZE", "ANALYSE") }) {
		s.Tokens = s.Tokens[start:]
	}
	return s
}

// prepares reports whether a statement's effect ends with the process.
func prepares(s sqltext.Statement) bool {
	switch s.Verb() {
	case "CREATE":
		return s.At(afterCreate(s)).Is("TEMP", "TEMPORARY", "SECRET")
	case "ATTACH":
		i := s.Find("READ_ONLY")
		return i > 0 && s.At(i+1).Is(")", ",", "true")
	}
	return s.At(0).Is("SET", "RESET", "USE", "LOAD")
}

func afterCreate(s sqltext.Statement) int {
	if s.Matches(1, "OR", "REPLACE") {
		return 3
	}
	return 1
}

// extensionsToLoad names the extension of a LOAD, so that lakectl finds or fetches it as it does its own.
func extensionsToLoad(s sqltext.Statement) []string {
	name := strings.ToLower(s.At(1).Text)
	if !s.At(0).Is("LOAD") || len(s.Tokens) != 2 || strings.ContainsAny(name, "./") || slices.Contains([]string{"json", "parquet", "icu", "core_functions"}, name) {
		return nil
	}
	return []string{extension.FullName(name)}
}

var remotePath = regexp.MustCompile(`(?i)^(s3[an]?|gc?s|az|azure|abfss|https?)://`)

// remotePaths returns the URLs that a statement may read or write as files.
func remotePaths(s sqltext.Statement) []string {
	var paths []string
	for i, token := range s.Tokens {
		if remotePath.MatchString(token.Text) && namesFile(s, i) {
			paths = append(paths, token.Text)
		}
	}
	return paths
}

var readerFunction = regexp.MustCompile(`(?i)^(read_\w+|\w+_scan|parquet_\w+|iceberg_\w+|sniff_csv|glob|ducklake_add_data_files)$`)

// namesFile tells a path from a string that is only a value, which must not make a statement need credentials.
func namesFile(s sqltext.Statement, at int) bool {
	if s.At(at-1).Is("FROM", "JOIN", "TO", "ATTACH", "DATABASE", "DESCRIBE", "SUMMARIZE") {
		return true
	}
	for i, token := range s.Tokens {
		if s.At(i+1).Is("(") && readerFunction.MatchString(token.Text) {
			return true
		}
	}
	return s.Matches(0, "SET", "VARIABLE")
}

// target returns the table that a statement creates, alters or changes rows of, in lower case and without its schema.
func target(s sqltext.Statement) (name string, next int) {
	i := slices.IndexFunc(s.Tokens, func(t sqltext.Token) bool { return t.Depth == 0 && t.Is(s.Verb()) })
	if i < 0 || !s.At(i).Is("INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "COPY", "CREATE", "ALTER", "COMMENT") {
		return "", 0
	}
	for i++; s.At(i).Is("OR", "REPLACE", "IGNORE", "INTO", "FROM", "ON", "TABLE", "IF", "NOT", "EXISTS"); {
		i++
	}
	if s.Matches(0, "COMMENT", "ON", "COLUMN") {
		_, next = s.Name(i + 1)
		return strings.ToLower(s.At(next - 3).Text), next
	}
	name, next = s.Name(i)
	return strings.ToLower(name), next
}
