package datafile

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
)

// writtenStats describes the columns of a file that DuckDB has written.
type writtenStats struct {
	// leaves is what COPY reports of each, by its quoted path.
	leaves map[string]leafStats
	footer *footer.Footer
}

type leafStats map[string]string

func parseStats(reported duckdb.OrderedMap) map[string]leafStats {
	stats := map[string]leafStats{}
	leaves := reported.Values()
	for i, path := range reported.Keys() {
		figures, _ := leaves[i].(duckdb.OrderedMap)
		leaf, values := leafStats{}, figures.Values()
		for j, name := range figures.Keys() {
			if value, ok := values[j].(string); ok {
				leaf[fmt.Sprint(name)] = value
			}
		}
		stats[fmt.Sprint(path)] = leaf
	}
	return stats
}

// ofColumns leaves out VARIANT columns, whose statistics are those of their shredded fields.
func (w writtenStats) ofColumns(columns []catalog.Column) []catalog.ColumnStats {
	var all []catalog.ColumnStats
	var walk func(column catalog.Column, path string)
	walk = func(column catalog.Column, path string) {
		for i, child := range column.Children {
			walk(child, path+"."+engine.Ident(fieldName(column, i)))
		}
		if leaf, ok := w.leaves[path]; ok {
			all = append(all, leaf.of(column, w.footer))
		}
	}
	for _, column := range columns {
		walk(column, engine.Ident(column.Name))
	}
	return all
}

func (l leafStats) of(column catalog.Column, described *footer.Footer) catalog.ColumnStats {
	stats := catalog.ColumnStats{ColumnID: column.ID, Size: l.number("column_size_bytes"), Min: l.text("min"), Max: l.text("max")}
	// Of an INTERVAL or a TIMETZ, DuckDB counts nothing.
	if all, nulls := l.number("num_values"), l.number("null_count"); all.V > 0 && nulls.Valid && nulls.V <= all.V {
		stats.Values, stats.Nulls = catalog.Some(all.V-nulls.V), nulls
	}
	nan := l.text("has_nan")
	// COPY reports only whether the last row group has one.
	stats.HasNaN = sql.NullBool{Bool: nan.String == "true" || described.MayHaveNaN[column.ID], Valid: nan.Valid}
	stats.MinExact = sql.NullBool{Bool: true, Valid: stats.Min.Valid}
	stats.MaxExact = sql.NullBool{Bool: true, Valid: stats.Max.Valid}
	if mayBeCutShort(column.Type) {
		exact := described.Exactness[column.ID]
		stats.MinExact, stats.MaxExact = exact.Min, exact.Max
	}
	switch strings.ToLower(column.Type) {
	case "float32":
		stats.Min, stats.Max = exactFloat(stats.Min), exactFloat(stats.Max)
	case "geometry":
		stats.Extra = l.geometry()
	}
	return stats
}

// exactFloat spells a FLOAT in full, so that the bound still holds if the column is promoted to DOUBLE.
func exactFloat(bound sql.NullString) sql.NullString {
	if value, err := strconv.ParseFloat(bound.String, 32); err == nil && !math.IsInf(value, 0) {
		bound.String = strconv.FormatFloat(value, 'g', -1, 64)
	}
	return bound
}

func (l leafStats) geometry() sql.NullString {
	box := map[string]*float64{}
	for _, edge := range []string{"xmin", "xmax", "ymin", "ymax", "zmin", "zmax", "mmin", "mmax"} {
		box[edge] = nil
		if value, err := strconv.ParseFloat(l["bbox_"+edge], 64); err == nil {
			box[edge] = &value
		}
	}
	types := append([]string{}, strings.FieldsFunc(l["geo_types"], func(r rune) bool { return strings.ContainsRune("[], '", r) })...)
	extra, err := json.Marshal(map[string]any{"bbox": box, "types": types})
	return sql.NullString{String: string(extra), Valid: err == nil}
}

func (l leafStats) text(name string) sql.NullString {
	value, ok := l[name]
	return sql.NullString{String: value, Valid: ok}
}

func (l leafStats) number(name string) catalog.Optional {
	n, err := strconv.ParseInt(l[name], 10, 64)
	return catalog.Optional{V: n, Valid: err == nil}
}
