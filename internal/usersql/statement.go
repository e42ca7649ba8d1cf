package usersql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/sqltext"
)

var writingVerbs = []string{
	"INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "CREATE", "ALTER", "DROP", "COMMENT", "COPY", "EXPORT", "IMPORT",
	"CHECKPOINT", "FORCE", "VACUUM", "ANALYZE", "ATTACH", "DETACH", "INSTALL", "PREPARE", "EXECUTE",
	"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT",
}

// checkReadOnly gives a plain answer early. Attaching READ_ONLY is what protects the catalog.
func checkReadOnly(statements []sqltext.Statement) error {
	for i, s := range statements {
		what := s.Calls(guard.WritingFunctions...)
		for _, part := range []sqltext.Statement{s, s.Inner()} {
			if what == "" && (slices.Contains(writingVerbs, part.Verb()) && !prepares(part) || copiesDatabase(part)) {
				what = part.Verb()
			}
		}
		if what != "" {
			return problem.New("a query is read-only, and cannot run %s", what).Hint("use %s for SQL that writes", remedy.Exec)
		}
		if i < len(statements)-1 && (s.IsQuery() || s.At(0).Is("EXPLAIN")) {
			return problem.Usage("the SQL holds more than one query").Hint("run them one at a time")
		}
	}
	return nil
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
	builtIn := slices.Contains([]string{"json", "parquet", "icu", "core_functions"}, name)
	isPath := strings.ContainsAny(name, "./")
	if !s.At(0).Is("LOAD") || len(s.Tokens) != 2 || isPath || builtIn {
		return nil
	}
	return []string{extension.FullName(name)}
}

var remotePath = regexp.MustCompile(`(?i)^(s3[an]?|gc?s|az|azure|abfss|https?)://`)

// remotePaths returns the URLs that a statement may read or write as files.
func remotePaths(s sqltext.Statement, args []any) []string {
	var paths []string
	namesFile := fileNamer(s)
	for i, token := range s.Tokens {
		if text := textOf(token, args); namesFile(i) && remotePath.MatchString(text) {
			paths = append(paths, text)
		}
	}
	return paths
}

var readerFunction = regexp.MustCompile(`(?i)^(read_\w+|\w+_scan|parquet_\w+|iceberg_\w+|sniff_csv|glob)$`)

// fileNamer tells by its position a path from a string that is only a value, which must not make a statement need credentials.
func fileNamer(s sqltext.Statement) func(at int) bool {
	readsFiles := s.Matches(0, "SET", "VARIABLE") || s.Calls(catalog.AddFilesFunctions...) != ""
	for i, token := range s.Tokens {
		readsFiles = readsFiles || token.IsName() && s.At(i+1).Is("(") && readerFunction.MatchString(token.Text)
	}
	return func(at int) bool {
		return readsFiles || s.At(at-1).Is("FROM", "JOIN", "TO", "ATTACH", "DATABASE", "DESCRIBE", "SUMMARIZE")
	}
}

// mayFilter reports whether a statement could scan a table.
func mayFilter(s sqltext.Statement) bool {
	if s.At(0).Is("DESCRIBE", "DESC", "SHOW") || insertsPlainValues(s) || copiesDatabase(s) {
		return false
	}
	if s.At(0).Is("CREATE") {
		return s.At(afterCreate(s)).Is("TABLE") && queryOfCreate(s) > 0 || s.At(afterCreate(s)+1).Is("TABLE") && s.Find("AS") >= 0
	}
	readingVerbs := []string{"INSERT", "UPDATE", "DELETE", "MERGE", "COPY", "CALL"}
	return s.IsQuery() || s.Matches(0, "SET", "VARIABLE") || slices.Contains(readingVerbs, s.Verb())
}
