package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// FormatVersion is the DuckLake format that lakectl creates.
var FormatVersion = format.Created.Version

// Formats lists the versions that lakectl works on.
func Formats() []string { return format.Versions() }

// Format is what a lake's version of the format allows. The zero value is [CreatedFormat].
type Format struct{ version string }

// CreatedFormat is that of [FormatVersion], the one in which the extension writes.
var CreatedFormat Format

// Format is the lake's.
func (s Settings) Format() Format { return Format{s.Version} }

func (f Format) of() *format.Format { return format.Of(f.version) }

// ExtensionAttaches reports whether the embedded DuckDB's extension can read and write such a lake.
func (f Format) ExtensionAttaches() bool { return f.of().Extension }

// HasTransform reports whether tables may be partitioned by a transform, named without its argument.
func (f Format) HasTransform(name string) bool { return slices.Contains(f.of().Transforms, name) }

// NestsSchemas reports whether a schema may lie in another.
func (f Format) NestsSchemas() bool { return f.of().Has("ducklake_schema", "parent_schema_id") }

// HasExactBounds reports whether statistics say which of their bounds are real values.
func (f Format) HasExactBounds() bool {
	return f.of().Has("ducklake_file_column_stats", "min_is_exact")
}

// DatesDeletionVectors reports whether a Puffin file can say which snapshot deleted each row.
func (f Format) DatesDeletionVectors() bool { return f.of().PuffinContainers }

// IsReserved reports whether inlined rows or files use a column's name for themselves.
func (f Format) IsReserved(column string) bool {
	return f.of().Inlined.IsReserved(engine.FoldName(column))
}

// IsInternalColumn reports whether a name is of the kind that the extension keeps for its own columns.
func (f Format) IsInternalColumn(column string) bool {
	return strings.HasPrefix(engine.FoldName(column), f.of().Inlined.ReservedPrefix)
}

// CheckTypes refuses columns whose values the embedded DuckDB cannot read from such a lake's files.
func (f Format) CheckTypes(columns []Column) error {
	return checkTypes(columns, f.of().Unreadable, "cannot read")
}

// CheckRewrite also refuses those whose values it would not write again as they are.
func (f Format) CheckRewrite(columns []Column) error {
	return cmp.Or(f.CheckTypes(columns), checkTypes(columns, f.of().Altered, "would not write back as it is"))
}

func checkTypes(columns []Column, types []string, fault string) error {
	for _, kind := range types {
		if at := slices.IndexFunc(columns, func(c Column) bool { return c.Contains(kind) }); at >= 0 {
			name := DisplayName(columns[at].Name)
			return problem.New("the column %s holds a %s, which lakectl's DuckDB %s", name, strings.ToUpper(kind), fault).
				Hint("use DuckDB 2.0 for this table")
		}
	}
	return nil
}

// fit leaves out of rows the columns that only later formats have.
func fit(f *format.Format, rows *backend.Rows) *backend.Rows { return rows.Drop(f.Lacks(rows.Table())) }
