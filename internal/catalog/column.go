package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
)

// Column is one version of a column or of a nested field. Its id is its Parquet field id.
type Column struct {
	Span
	ID, Order      int64
	Parent         Optional
	Name           string
	Type           string // DuckLake's name: int64, decimal(9,2), struct
	InitialDefault sql.NullString
	Default        sql.NullString // the extension spells "no default" as the text NULL
	DefaultType    string         // literal or expression
	Nullable       bool
	Children       []Column
}

var sqlTypes = map[string]string{
	"int8": "TINYINT", "int16": "SMALLINT", "int32": "INTEGER", "int64": "BIGINT", "int128": "HUGEINT",
	"uint8": "UTINYINT", "uint16": "USMALLINT", "uint32": "UINTEGER", "uint64": "UBIGINT", "uint128": "UHUGEINT",
	"float32": "FLOAT", "float64": "DOUBLE", "timestamp_us": "TIMESTAMP",
}

var typeName = regexp.MustCompile(`^[a-z_]+(\(\d+, ?\d+\))?$`)

// TypeForExtension is Type, with a stand-in for that of a column which holds nothing but NULL. Only DuckDB 2.0 has such a type.
func (c Column) TypeForExtension() string {
	if strings.EqualFold(c.Type, "null") {
		return "int32"
	}
	return c.Type
}

// SQLType is the column's type as the embedded DuckDB spells it.
func (c Column) SQLType() string { return c.spell(Column.TypeForExtension) }

// DeclaredType is [Column.SQLType] for users to read, without stand-ins.
func (c Column) DeclaredType() string { return c.spell(func(c Column) string { return c.Type }) }

func (c Column) spell(typeOf func(Column) string) string {
	kind := strings.ToLower(typeOf(c))
	switch {
	case kind == "null":
		return `"NULL"`
	case kind == "list" && len(c.Children) == 1:
		return c.Children[0].spell(typeOf) + "[]"
	case kind == "map" && len(c.Children) == 2:
		return "MAP(" + c.Children[0].spell(typeOf) + ", " + c.Children[1].spell(typeOf) + ")"
	case kind == "struct":
		fields := make([]string, len(c.Children))
		for i, child := range c.Children {
			fields[i] = engine.Ident(child.Name) + " " + child.spell(typeOf)
		}
		return "STRUCT(" + strings.Join(fields, ", ") + ")"
	case sqlTypes[kind] != "":
		return sqlTypes[kind]
	case typeName.MatchString(kind):
		return strings.ToUpper(kind)
	}
	return engine.Ident(c.Type)
}

// Contains reports whether the column is of one of the types, or has a field of one.
func (c Column) Contains(types ...string) bool {
	return slices.ContainsFunc(types, func(kind string) bool { return strings.EqualFold(c.Type, kind) }) ||
		slices.ContainsFunc(c.Children, func(field Column) bool { return field.Contains(types...) })
}

// NeedsNewerDuckDB reports whether the column holds a type that the embedded DuckDB lacks, and would cut to microseconds.
func (c Column) NeedsNewerDuckDB() bool { return c.Contains(format.Created.Unreadable...) }

// Flatten lists columns and all their fields, each before its children and with Parent set.
func Flatten(columns []Column) []Column {
	flat := slices.Grow([]Column(nil), len(columns))
	var walk func(columns []Column, parent Optional)
	walk = func(columns []Column, parent Optional) {
		for _, column := range columns {
			column.Parent = parent
			flat = append(flat, column)
			walk(column.Children, Some(column.ID))
		}
	}
	walk(columns, Optional{})
	return flat
}

// ColumnHistory is all of a table's rows in ducklake_column, without Children.
type ColumnHistory []Column

// Columns returns the history of each of the tables, or of all if none is named.
func (t Tables) Columns(ctx context.Context, tables ...int64) (map[int64]ColumnHistory, error) {
	histories := map[int64]ColumnHistory{}
	err := t.sql.Select(ctx, `
		SELECT table_id, column_id, begin_snapshot, end_snapshot, column_order, parent_column, column_name, column_type,
		       initial_default, default_value, coalesce(default_value_type, ''), coalesce(nulls_allowed::BOOLEAN, true)
		FROM ducklake_column c WHERE `+OfTables("c", tables)+` ORDER BY column_order, begin_snapshot`,
		func(row engine.Row) error {
			var table int64
			var c Column
			err := row.Scan(&table, &c.ID, &c.Begin, &c.End, &c.Order, &c.Parent, &c.Name, &c.Type,
				&c.InitialDefault, &c.Default, &c.DefaultType, &c.Nullable)
			histories[table] = append(histories[table], c)
			return err
		})
	return histories, err
}

// OfTables is a SQL condition that keeps the rows of the tables, or all rows if none is named.
func OfTables(alias string, tables []int64) string {
	if len(tables) == 0 {
		return "true"
	}
	return engine.Among(alias+".table_id", tables)
}

// At returns the table's columns at a snapshot, with their Children.
func (h ColumnHistory) At(snapshot int64) []Column {
	present := slices.DeleteFunc(slices.Clone(h), func(c Column) bool { return !c.Covers(snapshot) })
	if len(present) > 0 && !slices.ContainsFunc(present, func(c Column) bool { return c.Parent.Valid }) {
		return slices.Clip(present)
	}
	children := map[Optional][]Column{}
	for _, column := range present {
		children[column.Parent] = append(children[column.Parent], column)
	}
	var build func(parent Optional) []Column
	build = func(parent Optional) []Column {
		columns := children[parent]
		delete(children, parent) // a damaged catalog may hold a cycle
		for i := range columns {
			columns[i].Children = build(Some(columns[i].ID))
		}
		return columns
	}
	return build(Optional{})
}

// ChangedAt returns the last snapshot, up to the given one, that changed the columns.
func (h ColumnHistory) ChangedAt(snapshot int64) int64 {
	var last int64
	for _, column := range h {
		if column.Begin <= snapshot {
			last = max(last, column.Begin)
		}
		if column.End.Valid && column.End.V <= snapshot {
			last = max(last, column.End.V)
		}
	}
	return last
}

// NamesOf returns every name that a column has had.
func (h ColumnHistory) NamesOf(id int64) (names []string) {
	for _, column := range h {
		if column.ID == id {
			names = append(names, column.Name)
		}
	}
	return names
}

// RoundsFilters reports whether filters may go wrong on a file that stores a column as one type while the table has
// it as another. DuckDB casts a filter's constant to the file's type, so that x > 1.5 becomes x > 2 for whole numbers.
func RoundsFilters(stored, declared string) bool {
	grain := func(kind string) string {
		kind = strings.ToLower(kind)
		var precision, scale int
		if _, err := fmt.Sscanf(kind, "decimal(%d,%d)", &precision, &scale); err == nil || exactNumber.MatchString(kind) {
			return fmt.Sprint("scale ", scale)
		}
		switch kind {
		case "timestamp_us", "timestamptz":
			return "timestamp"
		case "json":
			return "varchar"
		}
		return kind
	}
	return grain(stored) != grain(declared) && grain(stored) != "null"
}

// Promoted returns the fields at a snapshot whose filters go wrong on a file that has the columns of an earlier one.
func (h ColumnHistory) Promoted(written, read int64) (promoted []Column) {
	for _, now := range h {
		rounds := func(then Column) bool {
			return then.ID == now.ID && then.Covers(written) && RoundsFilters(then.Type, now.Type)
		}
		if now.Begin > written && now.Covers(read) && slices.ContainsFunc(h, rounds) {
			promoted = append(promoted, now)
		}
	}
	return promoted
}
