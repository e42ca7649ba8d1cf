package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/sqltext"
	"github.com/lakectl/lakectl/internal/tabular"
)

func (c Column) cast() string {
	if c.holdsTextAsBytes() {
		return "decode(" + c.value + ")"
	}
	return "CAST(" + c.value + " AS " + c.Type + ")"
}

// holdsTextAsBytes is true of the files of Hive and Impala. A cast would spell the bytes out as escapes.
func (c Column) holdsTextAsBytes() bool { return c.valueType == "BLOB" && c.Type == "VARCHAR" }

// misfit is a condition that the column cannot hold a value, or "" if it holds all.
// DuckDB's casts round and cut without a word, so a value must survive the way back too.
func (c Column) misfit() string {
	there := "TRY_CAST(" + c.value + " AS " + c.Type + ")"
	fails := c.value + " IS NOT NULL AND try(" + c.cast() + ") IS NULL"
	fraction := c.valueType == "DOUBLE" || c.valueType == "FLOAT" || strings.HasPrefix(c.valueType, "DECIMAL")
	switch {
	case c.Type == "INTERVAL" && c.valueType != c.Type: // Parquet keeps milliseconds.
		return c.value + " IS NOT NULL AND coalesce(microsecond(" + there + ") % 1000 <> 0, true)"
	case c.holdsTextAsBytes(), c.Type != c.valueType && (c.Type == "JSON" || c.Type == "VARIANT"),
		fraction && c.Type != c.valueType && !c.inferred && (c.Type == "DOUBLE" || c.Type == "FLOAT"):
		return fails
	case c.valueType == c.Type, c.Type == "VARCHAR":
		return ""
	case c.valueType == "" && tabular.TargetOf(c.Type).Class == tabular.Number:
		return anyOf(fails, hasExponent(c.value)+" AND "+differsFromDouble(c.value, c.Type))
	case c.valueType == "" && len(sqltext.ParseType(c.Type).Children) == 0:
		return fails
	case c.valueType == "", c.valueType == "VARCHAR", c.valueType == "JSON":
		return anyOf(fails, c.textIsCut())
	case c.text != nil && c.text.FromJSON:
		// Text within JSON may be a date or a UUID, whose spelling does not come back. Its keys and numbers must.
		return anyOf(fails, c.textIsCut(), withoutText(c.value)+" <> "+withoutText("TRY_CAST("+there+" AS "+c.valueType+")"))
	}
	return anyOf("TRY_CAST("+there+" AS "+c.valueType+") IS DISTINCT FROM "+c.value, c.bytesAreEscaped())
}

func anyOf(conditions ...string) string {
	conditions = slices.DeleteFunc(conditions, func(condition string) bool { return condition == "" })
	if len(conditions) == 0 {
		return ""
	}
	return "(" + strings.Join(conditions, ") OR (") + ")"
}

func withoutText(value string) string {
	return `regexp_replace(to_json(` + value + `)::VARCHAR, '"(?:[^"\\]|\\.)*"', '""', 'g')`
}

// bytesAreEscaped is a condition that a nested blob would become text with escapes in it.
func (c Column) bytesAreEscaped() string {
	if strings.Contains(c.Type, "BLOB") {
		return ""
	}
	escaped := func(value string) string { return "(strlen(" + value + "::VARCHAR) <> octet_length(" + value + "))" }
	var conditions []string
	for _, leaf := range guard.Leaves(c.value, c.valueType) {
		if leaf.Type == "BLOB" && strings.Contains(c.Type, "VARCHAR") {
			conditions = append(conditions, leaf.Any(escaped))
		}
	}
	return anyOf(conditions...)
}

// textIsCut is a condition that a cast would round or cut a number or a time that is given as text, at any depth.
func (c Column) textIsCut() string {
	asText := tabular.WithLeaves(sqltext.ParseType(c.Type), func(string) string { return "VARCHAR" })
	texts := guard.Leaves("TRY_CAST("+c.value+" AS "+asText+")", asText)
	var conditions []string
	for i, leaf := range guard.Leaves(c.value, c.Type) {
		lost := lostInCast(leaf.Type)
		if lost != "" {
			conditions = append(conditions, texts[i].Any(func(text string) string { return cutIn(text, leaf.Type, lost) }))
		}
	}
	return anyOf(conditions...)
}

func cutIn(text, sqlType, lost string) string {
	hasLostPart := "regexp_matches(" + text + ", '" + lost + "')"
	if tabular.TargetOf(sqlType).Class != tabular.Number {
		return hasLostPart
	}
	return "if(" + hasExponent(text) + ", " + differsFromDouble(text, sqlType) + ", " + hasLostPart + ")"
}

func hasExponent(text string) string { return "regexp_matches(" + text + ", '[eE]')" }

// differsFromDouble allows for the last bits, since DuckDB's cast of a DECIMAL to a DOUBLE is not exact.
func differsFromDouble(text, sqlType string) string {
	double := "TRY_CAST(" + text + " AS DOUBLE)"
	return fmt.Sprintf("abs(TRY_CAST(%s AS %s)::DOUBLE - %s) > 1e-15 * abs(%[3]s)", text, sqlType, double)
}

// lostInCast is a pattern for text of which a type would drop a part, or "".
func lostInCast(sqlType string) string {
	want := tabular.TargetOf(strings.Replace(sqlType, " WITH TIME ZONE", "TZ", 1))
	fraction := fmt.Sprintf(`\.\d{%d}\d*[1-9]`, want.Scale)
	const offset, timeOfDay, date = `:.*[+-][0:]*[1-9]`, `[1-9]0?:|:.*[1-9]`, `\d-\d+-\d`
	switch {
	case want.Class == tabular.Number:
		return fraction
	case want.Class == tabular.Date:
		return timeOfDay
	case want.Class == tabular.Timestamp && want.Zoned:
		return ":.*" + fraction
	case want.Class == tabular.Timestamp:
		return ":.*" + fraction + "|" + offset
	case want.Class == tabular.Time:
		return fraction + "|" + offset + "|" + date
	}
	return ""
}
