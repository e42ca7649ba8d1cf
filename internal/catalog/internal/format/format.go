// Package format is what differs between versions of DuckLake's format, as data.
package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Format is one version.
type Format struct {
	Version string
	// Extension means that the embedded DuckDB's extension attaches such a lake.
	Extension bool
	// Tables has the columns of each table that every catalog has.
	Tables map[string][]string
	// Changes are the kinds of change that the extension knows. Any other in a snapshot would fail other clients' commits.
	Changes []string
	// Transforms are those of partition keys, without their arguments.
	Transforms []string
	Inlined    Inlined
	// PuffinContainers means that a delete file may hold a deletion vector for each of several snapshots.
	PuffinContainers bool
	// Unreadable are the column types that the embedded DuckDB cannot read as the lake's writers store them.
	// Altered are those that it reads, and would not write back as they were.
	Unreadable, Altered []string
	// Added is what Tables has beyond those of [Created]. Their order counts, since the extension inserts by position.
	Added []Column
}

// Column is one of a table of the format's, with its type in DuckDB.
type Column struct{ Table, Name, Type string }

// Inlined names the tables that hold small inserts and deletes.
type Inlined struct {
	// DataPrefix is followed by the table's id and a schema version, and DeletePrefix by the id alone.
	DataPrefix, DeletePrefix string
	// RowID, Begin and End are the columns before an inlined row's own.
	RowID, Begin, End string
	// ReservedPrefix starts the names of columns that the extension adds to files.
	ReservedPrefix string
	// VariantAsBytes means that a database other than DuckDB holds a VARIANT as a blob: Parquet's metadata, and then its value.
	VariantAsBytes bool
}

// Prefix starts the name of each of the format's tables.
const Prefix = "ducklake_"

// Created is the format that lakectl creates, and upgrades older ones to. Every client reads it.
var Created = &v1_0

// known is in order of age.
var known = []*Format{&v1_0, &v1_1}

// Versions lists those that lakectl works on.
func Versions() []string {
	versions := make([]string, len(known))
	for i, format := range known {
		versions[i] = format.Version
	}
	return versions
}

// Find returns a version, or nil if lakectl cannot work on it.
func Find(version string) *Format {
	for _, format := range known {
		if format.Version == version {
			return format
		}
	}
	return nil
}

// Of is [Find] with [Created] for an unknown version, of which only the settings are read.
func Of(version string) *Format { return cmp.Or(Find(version), Created) }

func withAdded(earlier map[string][]string, added []Column) map[string][]string {
	tables := maps.Clone(earlier)
	for _, column := range added {
		tables[column.Table] = append(slices.Clone(tables[column.Table]), column.Name)
	}
	return tables
}

// Has reports whether a table has a column.
func (f *Format) Has(table, column string) bool { return slices.Contains(f.Tables[table], column) }

// Lacks returns the columns of a table that only later versions have.
func (f *Format) Lacks(table string) []string {
	newest := known[len(known)-1]
	return slices.DeleteFunc(slices.Clone(newest.Tables[table]), func(column string) bool { return f.Has(table, column) })
}

// Fit removes [Format.Lacks] from the assignments of an update.
func (f *Format) Fit(table string, set map[string]string) map[string]string {
	for _, column := range f.Lacks(table) {
		delete(set, column)
	}
	return set
}

// Column is SQL for a column that may be one of [Format.Lacks], and is NULL then.
func (f *Format) Column(table, column string) string {
	if slices.Contains(f.Lacks(table), column) {
		return "NULL"
	}
	return column
}

// TablesWith returns the tables that have a column, in order.
func (f *Format) TablesWith(column string) []string {
	var tables []string
	for table, columns := range f.Tables {
		if slices.Contains(columns, column) {
			tables = append(tables, table)
		}
	}
	slices.Sort(tables)
	return tables
}

// DataTable names the inlined table for the columns that a table has at a schema version.
func (i Inlined) DataTable(table, schemaVersion int64) string {
	return fmt.Sprint(i.DataPrefix, table, "_", schemaVersion)
}

// DeleteTable names the table of a table's inlined deletes: file_id, row_id (a position) and begin_snapshot. It may not exist.
func (i Inlined) DeleteTable(table int64) string { return fmt.Sprint(i.DeletePrefix, table) }

// IsDataTable reports whether a name is one of [Inlined.DataTable].
func (i Inlined) IsDataTable(name string) bool {
	return strings.HasPrefix(name, i.DataPrefix) && name != i.DataPrefix+"tables"
}

// IsTable reports whether a table holds inlined rows or deletes.
func (i Inlined) IsTable(name string) bool {
	return i.IsDataTable(name) || strings.HasPrefix(name, i.DeletePrefix)
}

// IsReserved reports whether inlined rows or files use a name, in lower case, for a column of their own.
func (i Inlined) IsReserved(name string) bool {
	return name == i.RowID || name == i.Begin || name == i.End || strings.HasPrefix(name, i.ReservedPrefix)
}
