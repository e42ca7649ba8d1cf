package binding

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
)

// convert returns SQL that turns a stored value into its column's type, and fails where that would change it.
// It asks for a rewrite unless DuckDB's cast, which is all that the extension applies, serves scans and filters alike.
func (r *Binding) convert(f footer.Field, c foreign.Column, value string) string {
	from, to := footer.Family(f.Type), footer.Family(c.Type)
	naive := func(kind string) bool { return kind == "timestamp" || kind == "timestamp_ns" }
	switch pair := from + " to " + to; {
	case from == "null":
		value = "NULL"
		if len(c.Children) > 0 {
			r.askRewrite("they store %q without a type", c.Name)
		}
	case from == to, naive(to) && (naive(from) || from == "date"), pair == "integer to float", pair == "integer to decimal":
		if catalog.RoundsFilters(f.Type, c.Type) {
			r.askRewrite("they store %q as %s, to which DuckDB may round the values in filters", c.Name, f.Type)
		}
		value = r.exactly(value, f.Type, c.Type, c.Name)
	case slices.Contains([]string{"json to varchar", "timetz to time", "uuid to blob"}, pair):
	case slices.Contains([]string{"varchar to json", "varchar to uuid", "blob to uuid"}, pair):
		r.fallibleCasts++ // the cast itself fails on a wrong value
	case naive(from) && to == "timestamptz":
		r.askRewrite(zoneMismatch, c.Name)
		value = sameInstant(r.exactly(value, f.Type, "timestamp", c.Name), "make_timestamptz", "TIMESTAMPTZ")
	case from == "timestamptz" && to == "timestamp":
		r.askRewrite(zoneMismatch, c.Name)
		value = sameInstant(value, "make_timestamp", "TIMESTAMP")
	case pair == "blob to varchar":
		r.askRewrite("they store %q as bytes, which DuckDB would show with escapes", c.Name)
		value = "decode(" + value + ")"
		r.TextAsBytes = true
	case pair == "varchar to blob":
		r.askRewrite("they store %q as text", c.Name)
		value = "encode(" + value + ")"
	case pair == "blob to geometry":
		r.askRewrite("they store %q as plain bytes", c.Name)
		value = "ST_GeomFromWKB(" + value + ")"
	case pair == "geometry to blob":
		r.askRewrite("they store %q as a geometry", c.Name)
		value = "ST_AsWKB(" + value + ")"
	default:
		r.Err = cmp.Or(r.Err, fmt.Errorf("it stores column %q as %s, and the table has it as %s", c.Name, f.Type, c.Type))
	}
	return "CAST(" + value + " AS " + SQLType(c) + ")"
}

const zoneMismatch = "they and the table disagree on whether %q has a time zone, so it would shift with each reader's own"

func (r *Binding) askRewrite(format string, args ...any) {
	r.Rewrite = cmp.Or(r.Rewrite, fmt.Sprintf(format, args...))
}

// SQLType is the column's type as DuckDB spells it.
func SQLType(c foreign.Column) string {
	return DistinctNames(foreign.ToCatalog([]foreign.Column{c}))[0].SQLType()
}

// sameInstant adds or drops a zone by way of UTC. Infinities have no epoch.
func sameInstant(value, constructor, sqlType string) string {
	return fmt.Sprintf("if(isfinite(%[1]s), %[2]s(epoch_us(%[1]s)), %[1]s::VARCHAR::%[3]s)", value, constructor, sqlType)
}

// exactly makes a value fail unless it comes back unchanged from the other type.
func (r *Binding) exactly(value, from, to, column string) string {
	if HoldsAll(from, to) {
		return value
	}
	r.fallibleCasts++
	fromSQL, toSQL := catalog.Column{Type: from}.SQLType(), catalog.Column{Type: to}.SQLType()
	message := engine.Literal(fmt.Sprintf("column %q holds ", column)) + " || " + value +
		" || " + engine.Literal(", which its type "+toSQL+" cannot hold exactly")
	roundTrip := fmt.Sprintf("TRY_CAST(TRY_CAST(%s AS %s) AS %s)", value, toSQL, fromSQL)
	return fmt.Sprintf("if(%s IS NOT DISTINCT FROM %s, %[2]s, error(%s))", roundTrip, value, message)
}

// HoldsAll reports whether every value of one type is one of the other too.
func HoldsAll(from, to string) bool {
	if from == to {
		return true
	}
	switch footer.Family(from) + " to " + footer.Family(to) {
	case "integer to integer":
		keepsSign := from[0] == 'u' || to[0] != 'u'
		return keepsSign && bitsOf(from) < bitsOf(to)
	case "integer to float":
		return 2*bitsOf(from) <= bitsOf(to)
	case "float to float":
		return to == "float64"
	case "integer to decimal", "decimal to decimal":
		wholeFrom, scaleFrom := digitsOf(from)
		wholeTo, scaleTo := digitsOf(to)
		return wholeFrom <= wholeTo && scaleFrom <= scaleTo
	}
	return from == "json" && to == "varchar"
}

func bitsOf(numberType string) int {
	bits, _ := strconv.Atoi(strings.TrimLeft(numberType, "uintfloa"))
	return bits
}

// digitsOf returns how many digits an integer or decimal type has before the point, and after it.
func digitsOf(numberType string) (whole, scale int) {
	var precision int
	if _, err := fmt.Sscanf(numberType, "decimal(%d,%d)", &precision, &scale); err == nil {
		return precision - scale, scale
	}
	return map[int]int{8: 3, 16: 5, 32: 10, 64: 20}[bitsOf(numberType)], 0
}
