package engine

import "strings"

// Exact is SQL for a value in a form that equals another's only if the two are
// the same. sqlType is the value's type as DuckDB spells it. DuckDB's own
// equality and hash take 0.0 for -0.0, a month for 30 days, and an empty list for NULL.
func Exact(value, sqlType string) string {
	kind := strings.ToUpper(sqlType)
	nested := strings.HasSuffix(kind, "]") || strings.HasPrefix(kind, "STRUCT(") ||
		strings.HasPrefix(kind, "MAP(") || strings.HasPrefix(kind, "UNION(") || strings.HasPrefix(kind, "TUPLE(")
	switch {
	case kind == "FLOAT" || kind == "DOUBLE":
		return "row(" + value + ", " + value + " = 0 AND signbit(" + value + "))"
	case kind == "VARIANT":
		return "row(" + value + "::VARCHAR, variant_typeof(" + value + "))"
	case nested || kind == "INTERVAL":
		return value + "::VARCHAR"
	}
	return value
}

// RowHash is SQL for 64 bits that tell rows apart, given their [Exact] values. It may be summed over rows.
func RowHash(values ...string) string {
	// The outer hash spreads the bits, which DuckDB combines too simply for a sum.
	return "hash(hash(" + strings.Join(values, ", ") + "))"
}
