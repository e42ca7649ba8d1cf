package migrate

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// describe works out how the lake is to read the file, and its statistics.
func (f *sourceFile) describe(b *binding.Binder, meta *footer.Footer, spelled spellings) error {
	f.binding = b.Bind(meta.Fields, f.overridden(b, meta, spelled)...)
	f.columns = b.Columns
	if err := f.binding.Err; err != nil {
		return problem.New("%s cannot be imported: %v", f.Path, err).Hint("rewrite the file in the source").Because(err)
	}
	f.rewrite = f.binding.Rewrite
	var fromPath catalog.NameMapping
	for _, c := range b.Columns {
		if i, stored := f.binding.Fields[c.ID]; stored {
			f.addStats(c, meta.Fields[i])
			continue
		}
		constant, isConstant := f.Constants[c.ID]
		if !isConstant {
			continue
		}
		spelling := spelled.of(c, constant)
		if constant.Valid && !spelling.Valid {
			return problem.New("%s has the partition value %q for %q, which is not of type %s", f.Path, constant.String, c.Name, c.Type).
				Hint("correct it in the source")
		}
		f.addConstantStats(c, spelling)
		if folder, ok := folderWith(f.Path, c, constant); ok {
			id := int64(len(f.binding.Mapping) + len(fromPath))
			fromPath = append(fromPath, catalog.MappedField{ID: id, Source: folder, ColumnID: c.ID, FromPath: true})
		} else if constant != c.InitialDefault {
			const unreadable = "the value of %q is neither in them nor in a folder name that DuckDB reads rightly"
			f.rewrite = cmp.Or(f.rewrite, fmt.Sprintf(unreadable, c.Name))
		}
	}
	for id, constant := range f.Constants {
		if path := foreign.PathTo(b.Columns, id); len(path) > 1 && constant.Valid && !f.binding.Present[id] {
			return problem.New("%s lacks the nested field %q that it is partitioned by", f.Path, path[len(path)-1].Name).
				Hint("rewrite the file in the source")
		}
	}
	f.fromPath = fromPath != nil
	switch {
	case f.fromPath:
		f.mapping = slices.Concat(f.binding.Mapping, fromPath)
	case !f.binding.ByID:
		f.mapping = f.binding.Mapping
	}
	if len(f.binding.Fields) == 0 || f.fromPath && f.binding.NamesClash {
		f.rewrite = cmp.Or(f.rewrite, "DuckDB cannot match their columns with the table's")
	}
	return nil
}

// overridden returns the stored columns over which a partition value counts, unless they are known to hold just that.
func (f *sourceFile) overridden(b *binding.Binder, meta *footer.Footer, spelled spellings) []int64 {
	if len(f.Constants) == 0 {
		return nil
	}
	var ids []int64
	stored := b.Bind(meta.Fields).Fields
	for _, c := range b.Columns {
		constant, isConstant := f.Constants[c.ID]
		i, isStored := stored[c.ID]
		if !isConstant || !isStored {
			continue
		}
		foundByName := b.ByName || !meta.Fields[i].ID.Valid
		if foundByName && !holdsOnly(meta.Fields[i], f.rows, c, spelled.of(c, constant)) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func (f *sourceFile) statsOf(column int64) *catalog.ColumnStats {
	at := slices.IndexFunc(f.stats, func(s catalog.ColumnStats) bool { return s.ColumnID == column })
	if at < 0 {
		return nil
	}
	return &f.stats[at]
}

const hiddenNaN = "they hold NaN in %q, which their bounds leave out and DuckDB's filters would then miss"

// setNaN records whether a column holds NaN, which DuckDB takes for the greatest value.
func (f *sourceFile) setNaN(c foreign.Column, has bool) {
	if stats := f.statsOf(c.ID); stats != nil {
		stats.HasNaN = sql.NullBool{Bool: has, Valid: true}
		if has {
			stats.Max = sql.NullString{}
		}
	}
	if has && !slices.Contains(f.unbounded, c.ID) {
		f.rewrite = cmp.Or(f.rewrite, fmt.Sprintf(hiddenNaN, c.Name))
	}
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
		stats.MinExact, stats.MaxExact = field.Stats.MinExact, field.Stats.MaxExact
	}
	hasNaN, nanKnown := f.HasNaN[c.ID]
	isFloat := footer.Family(c.Type) == "float"
	if isFloat && !nanKnown && stats.Min == stats.Max { // x <> min would skip the file
		stats.Max = sql.NullString{}
	}
	f.stats = append(f.stats, stats)
	if isFloat && !field.Stats.Prunes {
		f.unbounded = append(f.unbounded, c.ID)
	}
	if isFloat && nanKnown {
		f.setNaN(c, hasNaN)
	}
}

func (f *sourceFile) addConstantStats(c foreign.Column, value sql.NullString) {
	stats := catalog.ColumnStats{ColumnID: c.ID, Size: catalog.Some(0), Values: catalog.Some(0), Nulls: catalog.Some(f.rows)}
	if value.Valid {
		stats.Values, stats.Nulls = stats.Nulls, stats.Values
	}
	if slices.Contains([]string{"integer", "decimal", "varchar", "date", "timestamp", "boolean"}, footer.Family(c.Type)) {
		stats.Min, stats.Max = value, value
		stats.MinExact = sql.NullBool{Bool: true, Valid: value.Valid}
		stats.MaxExact = stats.MinExact
	}
	f.stats = append(f.stats, stats)
}

// dropLooseBounds keeps a bound that is no value of the file only for text. Any other counts as exact, whatever its flag says.
func (f *sourceFile) dropLooseBounds() {
	for _, c := range f.columns {
		stats := f.statsOf(c.ID)
		if stats == nil || c.Type == "varchar" || c.Type == "json" {
			continue
		}
		if !stats.MinExact.Bool {
			stats.Min = sql.NullString{}
		}
		if !stats.MaxExact.Bool {
			stats.Max = sql.NullString{}
		}
	}
}

// storesAny reports whether the file holds values of any of the columns or fields.
func (f *sourceFile) storesAny(ids []int64) bool {
	return f.binding != nil && slices.ContainsFunc(ids, func(id int64) bool { return f.binding.Present[id] })
}
