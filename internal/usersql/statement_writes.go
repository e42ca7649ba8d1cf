package usersql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// target returns the table that a statement creates, alters or changes rows of, folded and without its schema.
func target(s sqltext.Statement) (name string, next int) {
	verb := s.Verb()
	i := slices.IndexFunc(s.Tokens, func(t sqltext.Token) bool { return t.Depth == 0 && t.Is(verb) })
	if i < 0 || !s.At(i).Is("INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "COPY", "CREATE", "ALTER", "COMMENT") {
		return "", 0
	}
	i++
	for {
		switch {
		case s.Matches(i, "IF", "NOT", "EXISTS"):
			i += 3
		case s.Matches(i, "IF", "EXISTS"), s.At(i).Is("OR"):
			i += 2
		case s.At(i).Is("INTO", "FROM", "ON", "TABLE", "ONLY"):
			i++
		case s.Matches(0, "COMMENT", "ON", "COLUMN"):
			_, next = s.Name(i + 1)
			return engine.FoldName(s.At(next - 3).Text), next
		default:
			name, next = s.Name(i)
			return engine.FoldName(name), next
		}
	}
}

// aroundTarget splits a statement's text at the whole name of its [target].
func aroundTarget(s sqltext.Statement) (before, table, after string) {
	_, next := target(s)
	first := next - 1
	for s.At(first - 1).Is(".") {
		first -= 2
	}
	start, end := s.At(first).Start, s.At(next-1).End
	return s.Text[:start], s.Text[start:end], s.Text[end:]
}

func deletesRows(s sqltext.Statement) bool {
	return slices.Contains([]string{"DELETE", "TRUNCATE", "UPDATE", "MERGE"}, s.Verb())
}

// writesRows reports whether a statement may give a table of the lake new rows.
func writesRows(s sqltext.Statement) bool {
	switch s.Verb() {
	case "INSERT", "UPDATE", "MERGE":
		return true
	case "CREATE":
		return queryOfCreate(s) > 0
	case "COPY":
		_, next := target(s)
		if s.At(next).Is("(") {
			next = s.Closing(next) + 1
		}
		return s.At(next).Is("FROM") && !s.At(1).Is("(") || copiesDatabase(s)
	}
	return copiesDatabase(s)
}

func copiesDatabase(s sqltext.Statement) bool {
	byPragma := s.At(0).Is("PRAGMA") && s.Calls("copy_database", "import_database") != ""
	return s.Matches(0, "COPY", "FROM", "DATABASE") || s.At(0).Is("IMPORT") || byPragma
}

// queryOfCreate returns the position of the query in CREATE TABLE ... AS, or 0.
func queryOfCreate(s sqltext.Statement) int {
	if !s.At(0).Is("CREATE") || !s.At(afterCreate(s)).Is("TABLE") {
		return 0
	}
	return 1 + slices.IndexFunc(s.Tokens, func(t sqltext.Token) bool { return t.Depth == 0 && t.Is("AS") })
}

var fraction = regexp.MustCompile(`\d*\.\d+`)

// insertsPlainValues reports whether a statement is an INSERT of constants that arrive as they are: with no
// placeholder, and no more digits than any float holds. Long scripts consist of these, which need no check.
func insertsPlainValues(s sqltext.Statement) bool {
	values := slices.IndexFunc(s.Tokens, func(t sqltext.Token) bool { return t.Is("VALUES", "SELECT", "FROM", "WITH") })
	if !s.At(0).Is("INSERT") || !s.At(values).Is("VALUES") {
		return false
	}
	for _, token := range s.Tokens[values+1:] {
		isNumber := token.Kind == sqltext.Word && strings.Trim(token.Text, "0123456789") == ""
		isText := token.Kind == sqltext.String && !strings.ContainsAny(token.Text, "{[\\")
		if !isNumber && !isText && !token.Is("(", ")", ",", ".", "-", "NULL", "TRUE", "FALSE", "DEFAULT") {
			return false
		}
	}
	const longestExact = len("0.123456")
	return !slices.ContainsFunc(fraction.FindAllString(s.Text, -1), func(number string) bool { return len(number) > longestExact })
}

// storingFunctions put their arguments in the catalog.
var storingFunctions = slices.Concat(catalog.CommitMessageFunctions, catalog.SetOptionFunctions, catalog.AddFilesFunctions)

// storedText returns the names and strings of a statement that the extension puts in the catalog as they are.
func storedText(s sqltext.Statement) []string {
	tokens := s.Tokens
	_, next := target(s)
	switch {
	case queryOfCreate(s) > 0:
		tokens = tokens[:queryOfCreate(s)]
	case s.At(0).Is("ALTER") && s.Find("RENAME") >= 0:
		tokens = tokens[len(tokens)-1:] // so that a name can be mended
	case s.At(0).Is("ALTER") && s.At(next).Is("DROP"):
		return nil
	case s.At(0).Is("CREATE", "ALTER", "COMMENT") && !prepares(s) && s.Find("SECRET") != 2:
	case s.Calls(storingFunctions...) != "":
	default:
		return nil
	}
	var texts []string
	for _, token := range tokens {
		if catalog.FindPlaceholder(token.Text) != "" {
			texts = append(texts, token.Text)
		}
	}
	return texts
}
