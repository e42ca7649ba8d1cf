package engine

import (
	"strconv"
	"strings"
	"time"
)

// Ident quotes the parts of a name and joins them with dots.
func Ident(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// Literal quotes text as a SQL string.
func Literal(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.ContainsRune(text, 0) {
		// A NUL would end the statement on its way through the C API.
		return "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
	}
	return quoted
}

// NoGlob keeps DuckDB's readers from taking a path for a pattern.
var NoGlob = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace

// Literals quotes each text and joins them with commas. No texts give NULL, so that IN (...) stays valid.
func Literals(texts []string) string { return list(texts, Literal) }

// Integers joins numbers with commas. No numbers give NULL, so that IN (...) stays valid.
func Integers(numbers []int64) string {
	return list(numbers, func(n int64) string { return strconv.FormatInt(n, 10) })
}

func list[T any](values []T, spell func(T) string) string {
	if len(values) == 0 {
		return "NULL"
	}
	spelled := make([]string, len(values))
	for i, value := range values {
		spelled[i] = spell(value)
	}
	return strings.Join(spelled, ", ")
}

// TimeText spells a time as DuckDB does in UTC.
func TimeText(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.999999-07") }

// Time is a TIMESTAMPTZ literal.
func Time(t time.Time) string { return "TIMESTAMPTZ '" + TimeText(t) + "'" }

// SplitIdent undoes [Ident]. It also accepts parts without quotes.
func SplitIdent(name string) []string {
	var parts []string
	var part strings.Builder
	quoted := false
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case c == '"' && quoted && strings.HasPrefix(name[i+1:], `"`):
			part.WriteByte('"')
			i++
		case c == '"':
			quoted = !quoted
		case c == '.' && !quoted:
			parts = append(parts, part.String())
			part.Reset()
		default:
			part.WriteByte(c)
		}
	}
	return append(parts, part.String())
}

// Among is a condition that a column holds one of the numbers. One literal spares the parser a node for each.
func Among(column string, numbers []int64) string {
	if len(numbers) <= 100 {
		return column + " IN (" + Integers(numbers) + ")"
	}
	return column + " IN (SELECT unnest('[" + Integers(numbers) + "]'::BIGINT[]))"
}
