package migrate

import (
	"cmp"
	"database/sql"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
)

// describe works out how the lake is to read the file, and its statistics.
func (f *sourceFile) describe(b *binder, meta *footer.Footer) error {
	f.binding, f.columns = b.bind(meta.Fields), b.columns
	if err := f.binding.err; err != nil {
		return problem.New("%s cannot be imported: %v", f.Path, err).Hint("rewrite the file in the source")
	}
	f.rewrite = f.binding.rewrite
	var fromPath catalog.NameMapping
	for _, c := range b.columns {
		constant, isConstant := f.Constants[c.ID]
		if i, stored := f.binding.fields[c.ID]; stored {
			f.addStats(c, meta.Fields[i])
		} else if isConstant {
			f.addConstantStats(c, constant)
			if folder, ok := folderWith(f.Path, c, constant); ok {
				fromPath = append(fromPath, catalog.MappedField{ID: int64(len(f.binding.mapping) + len(fromPath)), Source: folder, ColumnID: c.ID, FromPath: true})
			} else if constant != c.InitialDefault {
				f.rewrite = cmp.Or(f.rewrite, fmt.Sprintf("the value of %q is neither in them nor in a folder name that DuckDB reads rightly", c.Name))
			}
		}
	}
	for id, constant := range f.Constants {
		if trail := foreign.Trail(b.columns, id); len(trail) > 1 && constant.Valid && !f.binding.present[id] {
			return problem.New("%s lacks the nested field %q that it is partitioned by", f.Path, trail[len(trail)-1].Name).Hint("rewrite the file in the source")
		}
	}
	switch f.fromPath = fromPath != nil; {
	case f.fromPath:
		f.mapping = slices.Concat(f.binding.mapping, fromPath)
	case !f.binding.byID:
		f.mapping = f.binding.mapping
	}
	if len(f.binding.fields) == 0 || f.fromPath && f.binding.clashes {
		f.rewrite = cmp.Or(f.rewrite, "DuckDB cannot match their columns with the table's")
	}
	return nil
}

// folderWith finds the key of a key=value folder from which DuckDB reads exactly the value.
func folderWith(path string, c foreign.Column, value sql.NullString) (string, bool) {
	// DuckDB would read a time in each client's own zone, and takes backslashes for separators.
	if c.Type == "timestamptz" || c.Type == "blob" || strings.ContainsAny(path, "\\?\n") {
		return "", false
	}
	folders := strings.Split(path, "/")
	seen := map[string]bool{}
	for _, folder := range folders[:len(folders)-1] {
		key, escaped, ok := strings.Cut(folder, "=")
		if !ok || strings.Contains(escaped, "=") {
			continue
		}
		first := !seen[strings.ToLower(key)]
		seen[strings.ToLower(key)] = true
		if !first || key != c.Name && !slices.Contains(c.Aliases, key) {
			continue
		}
		if escaped == "__HIVE_DEFAULT_PARTITION__" {
			return key, !value.Valid
		}
		text, err := url.PathUnescape(escaped)
		return key, err == nil && value.Valid && text == value.String && text != "" && !strings.EqualFold(text, "null")
	}
	return "", false
}

func (f *sourceFile) addStats(c foreign.Column, field footer.Field) {
	if field.Stats == nil || len(c.Children) > 0 {
		return
	}
	stats := catalog.ColumnStats{ColumnID: c.ID, Size: catalog.Some(field.Stats.Size), Nulls: field.Stats.Nulls}
	if stats.Nulls.Valid {
		stats.Values = catalog.Some(f.rows - stats.Nulls.V)
	}
	if footer.Family(field.Type) == footer.Family(c.Type) {
		stats.Min, stats.Max = field.Stats.Min, field.Stats.Max
	}
	if footer.Family(c.Type) == "float" {
		stats.HasNaN.Bool, stats.HasNaN.Valid = f.HasNaN[c.ID]
		// Parquet's bounds leave NaN out, which DuckDB holds to be the greatest value.
		if stats.HasNaN.Bool || !stats.HasNaN.Valid && stats.Min == stats.Max {
			stats.Max = sql.NullString{}
		}
	}
	f.stats = append(f.stats, stats)
}

func (f *sourceFile) addConstantStats(c foreign.Column, value sql.NullString) {
	stats := catalog.ColumnStats{ColumnID: c.ID, Size: catalog.Some(0), Values: catalog.Some(0), Nulls: catalog.Some(f.rows)}
	if value.Valid {
		stats.Values, stats.Nulls = stats.Nulls, stats.Values
	}
	if slices.Contains([]string{"integer", "decimal", "varchar", "date", "timestamp", "boolean"}, footer.Family(c.Type)) {
		stats.Min, stats.Max = value, value
	}
	f.stats = append(f.stats, stats)
}
