// Package format is what differs between versions of DuckLake's format, as data.
package format

import (
	"fmt"
	"slices"
	"strings"
)

// Format is one version.
type Format struct {
	Version string
	// Tables has the columns of each table that every catalog has.
	Tables map[string][]string
	// Changes are the kinds of change that the extension knows. Any other in a snapshot would fail other clients' commits.
	Changes []string
	Inlined Inlined
}

// Inlined names the tables that hold small inserts and deletes.
type Inlined struct {
	// DataPrefix is followed by the table's id and a schema version, and DeletePrefix by the id alone.
	DataPrefix, DeletePrefix string
	// RowID, Begin and End are the columns before an inlined row's own.
	RowID, Begin, End string
	// ReservedPrefix starts the names of columns that the extension adds to files.
	ReservedPrefix string
}

// Prefix starts the name of each of the format's tables.
const Prefix = "ducklake_"

// Newest is the format that lakectl creates, and upgrades to.
var Newest = &v1_0

var known = []*Format{&v1_0}

// Find returns a version, or nil if lakectl cannot work on it.
func Find(version string) *Format {
	for _, format := range known {
		if format.Version == version {
			return format
		}
	}
	return nil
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
