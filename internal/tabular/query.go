package tabular

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// exactCSV are the options with which DuckDB's reader guesses nothing.
const exactCSV = "auto_detect = false, allow_quoted_nulls = false, hive_partitioning = false, compression = 'none'"

// smallBuffers are used again, while each of the default size costs fresh pages of memory.
var smallBuffers = fmt.Sprintf("max_line_size = %d, buffer_size = %d", 2*longestRegular, 4*longestRegular)

// Rows is a FROM item with the columns file, line, fault and text, and those that each [Column.Value] needs.
type Rows struct {
	SQL string
	// InPlace means that it reads the files themselves, and so has NULL for those four.
	InPlace bool
	// Parallel, unless it is "", is the same on all threads, of a file whose values have line ends.
	// Each thread guesses where a row starts. A wrong guess fails the statement, or gives another number of rows.
	Parallel string
}

// Query returns the rows of a resolved table. If inPlace allows it and all values are plain, they need no copy.
func (t *Table) Query(ctx context.Context, conn *engine.Conn, inPlace bool) (Rows, error) {
	if inPlace && t.staged == nil && t.isRegular() && !slices.ContainsFunc(t.Columns, (*Column).needsStaging) {
		hasLineEnds := slices.ContainsFunc(t.sources, func(s *source) bool { return s.hasLineEnds })
		rows := Rows{SQL: t.readInPlace(!hasLineEnds), InPlace: true}
		if hasLineEnds && !slices.ContainsFunc(t.sources, func(s *source) bool { return s.hasMisleadingQuote }) {
			rows.Parallel = t.readInPlace(true)
		}
		return rows, nil
	}
	if err := t.stage(ctx, nil); err != nil {
		return Rows{}, err
	}
	for _, c := range t.Columns {
		c.readText()
	}
	converted := t.convert()
	if converted == "" {
		return Rows{SQL: t.staged.rows}, nil
	}
	// The checks and the write each read the rows, and converting them is slow.
	path := filepath.Join(t.options.TempDir, "rows.parquet")
	err := conn.Exec(ctx, "COPY ("+converted+") TO "+engine.Literal(path)+
		" (FORMAT parquet, DICTIONARY_SIZE_LIMIT 0, COMPRESSION uncompressed)")
	return Rows{SQL: "read_parquet(" + engine.Literal(engine.NoGlob(path)) + ", hive_partitioning = false)"}, err
}

// isRegular reports whether one call of DuckDB's reader gives the rows of all files.
func (t *Table) isRegular() bool {
	first := t.sources[0]
	sameColumn := func(a, b *field) bool { return a.column == b.column }
	for _, s := range t.sources {
		if s.irregular || (s.layout == nil) != (first.layout == nil) {
			return false
		}
		if s.layout != nil && (s.layout.dialect != first.layout.dialect || s.lineEnd != first.lineEnd ||
			!slices.EqualFunc(s.fields, first.fields, sameColumn)) {
			return false
		}
	}
	return len(t.Columns) > 0
}

// isPlain reports whether a cast of each value, as it is spelled, either loses nothing or fails.
func (c *Column) isPlain() bool {
	all, target := c.groups(), c.target
	union := all.union()
	if union.has(isBlank|identifier) || c.anyField(func(f *field) bool { return f.hasOdd || (f.secondChoice && union.has(fractional)) }) {
		return false
	}
	switch target.Class {
	case Boolean:
		return all.allAre(isBoolean)
	case Number:
		return all.allAre(isNumber) && union.scale <= target.Scale
	case Float:
		losesDigits := func(g group) bool { return g.has(exceedsDouble) && !g.has(fractional) }
		return all.allAre(isNumber) && !slices.ContainsFunc(all, losesDigits)
	case Date:
		return all.allAre(isDate) && !union.has(timed)
	case Timestamp:
		return all.allAre(isDate) && union.scale <= target.Scale && (target.Zoned || !union.has(zoned)) && !c.needsRangeCheck()
	case Time:
		return all.allAre(isClock)
	}
	return false
}

// needsRangeCheck is true of the type that holds only the years from 1677 to 2262.
func (c *Column) needsRangeCheck() bool { return c.target.Type == "TIMESTAMP_NS" }

// fits reports whether a cast surely takes each value.
func (c *Column) fits() bool {
	if c.target.Class == Text || !c.isPlain() {
		return c.target.Class == Text
	}
	union := c.groups().union()
	mayOverflow := union.digits > c.target.Digits || c.target.Digits == 0 || (c.target.Class == Number && union.has(exceedsInt64))
	// DuckDB's reader of CSV takes 1e3 for no integer, and its casts fail on or misread some exponents.
	mayBeMisread := c.target.Class == Number && union.has(hasExponent)
	return !c.numeric() || (!mayOverflow && !mayBeMisread)
}

func (c *Column) isFromJSON() bool { return c.anyField(func(f *field) bool { return f.key != "" }) }

// takesReadersSpelling reports whether the values are stored as DuckDB's reader of JSON spells them, which then changes no number.
func (c *Column) takesReadersSpelling() bool {
	return c.target.Type == "JSON" && !c.jsonSchema().allNumbers().has(longFraction) &&
		!c.anyField(func(f *field) bool { return f.key == "" || f.scalars&longFraction != 0 })
}

func (c *Column) needsStaging() bool {
	keepsSpelling := !c.anyField(func(f *field) bool { return f.scalars&(fractional|nearNegativeZero) != 0 || f.hasKind(nested) })
	union := c.groups().union()
	switch {
	case c.anyField(func(f *field) bool { return f.key != c.fields[0].key }):
		return true
	case c.target.Class == JSON:
		return c.target.respelledAs != nil || (c.structure == "" && !c.takesReadersSpelling())
	case c.target.Class == Text || c.target.Class == Other:
		return !keepsSpelling
	case c.isFromJSON() && (c.numeric() || c.target.Class == Boolean) && c.anyField(func(f *field) bool { return f.hasKind(jsonString) }):
		return true
	case c.isFromJSON() && c.target.Class != Float && union.has(fractional|exceedsInt64) && union.digits+union.scale > safeDigits:
		return true // DuckDB's reader takes such a number for a DOUBLE.
	case c.isFromJSON() && c.target.Class == Float && slices.ContainsFunc(c.groups(), isWholeNegativeZero):
		return true // It takes -0 for an integer, which has no such sign.
	}
	return !c.isPlain()
}

func isWholeNegativeZero(g group) bool { return g.has(nearNegativeZero) && !g.has(fractional) }

// readText says how the column's values come from text.
func (c *Column) readText() {
	c.Value, c.ValueType = fmt.Sprint("c", c.index), ""
	switch {
	case c.structure != "":
		c.Value, c.ValueType, c.FromJSON = "json_transform("+c.Value+", "+engine.Literal(c.structure)+")", c.Type, true
	case c.takesReadersSpelling():
		c.Value, c.ValueType, c.FromJSON = "json("+c.Value+")", "JSON", true
	case c.target.Class == JSON:
		c.Value, c.ValueType = c.Value+"::JSON", "JSON"
	case c.fits():
		c.Value, c.ValueType = c.Value+"::"+c.Type, c.Type
	case c.target.Class == Other || c.target.Class == Boolean:
		c.Value = "(" + trimmed(c.Value) + ")"
	}
}

// readerType is the type that DuckDB's reader is to give the column. It says how the values come from that.
func (c *Column) readerType() string {
	c.readText()
	// The readers know no local zone, and that of JSON would round a DOUBLE to make a DECIMAL.
	needsCast := c.target.Zoned || (c.isFromJSON() && c.target.Class == Number && strings.HasPrefix(c.Type, "DECIMAL"))
	if c.ValueType == "" || needsCast {
		return "VARCHAR"
	}
	c.Value = fmt.Sprint("c", c.index)
	return c.Type
}

func (t *Table) readInPlace(parallel bool) string {
	first := t.sources[0]
	var paths, columns, aliases []string
	for _, s := range t.sources {
		paths = append(paths, engine.Literal(engine.NoGlob(s.Path)))
	}
	for _, c := range t.Columns {
		alias := fmt.Sprint("c", c.index)
		aliases = append(aliases, alias)
		if first.layout == nil {
			alias = c.fields[0].key
		}
		columns = append(columns, engine.Literal(alias)+": "+engine.Literal(c.readerType()))
	}
	arguments := "[" + strings.Join(paths, ", ") + "], columns = {" + strings.Join(columns, ", ") + "}"
	scan := "read_json(" + arguments + ", format = 'newline_delimited', records = true, " +
		"hive_partitioning = false, compression = 'uncompressed')"
	if first.layout != nil {
		quote := `"`
		if first.layout.literalQuotes {
			quote = ""
		}
		scan = fmt.Sprintf("read_csv(%s, %s, %s, header = %t, delim = %s, quote = '%s', escape = '%[6]s', nullstr = [%s], parallel = %t)",
			arguments, exactCSV, smallBuffers, first.layout.header != nil, engine.Literal(string(first.layout.delimiter)), quote,
			engine.Literals(append([]string{""}, t.options.Nulls...)), parallel)
	}
	return "(SELECT NULL::INTEGER AS file, NULL::BIGINT AS line, NULL::VARCHAR AS fault, NULL::VARCHAR AS text, * FROM " +
		scan + " AS plain(" + strings.Join(aliases, ", ") + "))"
}
