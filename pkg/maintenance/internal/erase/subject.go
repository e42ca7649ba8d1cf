// Package erase takes rows out of every snapshot of a table, and their values out of all that the lake owns.
package erase

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// Subject is one table, dropped or not, with all its rows of all snapshots.
type Subject struct {
	*plan.Table
	// Misfit says why the condition does not apply to it, or is "".
	Misfit string
	Counts

	files []catalog.FileState
	// inlined names its inlined tables, which have been copied to the temporary table inlinedRows.
	inlined []catalog.InlinedTable
	// present are its last columns, and dropped the last version of each other that it has had, the latest first.
	present, dropped []catalog.Column
}

// Counts are of the rows that are erased, and of all that a table has.
type Counts struct {
	// Rows each have one id. Versions are the forms that they have had, and Live those that the table has now.
	Rows, Versions, Live int64
	AllVersions, AllLive int64
	// Shared are the ids that several rows have at once. Only their matching versions are erased.
	Shared int64
	// Changed are the rows that the table has now, and that match only as they were before.
	Changed int64
}

// HasRows reports whether any snapshot has a row of it.
func (s *Subject) HasRows() bool { return s.AllVersions > 0 }

// The temporary tables of a subject.
func (s *Subject) inlinedRows() string { return fmt.Sprint("lakectl_erase_inlined_", s.ID) }
func (s *Subject) versions() string    { return fmt.Sprint("lakectl_erase_versions_", s.ID) }

// exceptFound is a join that leaves out the versions which have been found.
func (s *Subject) exceptFound() string {
	return fmt.Sprintf("ANTI JOIN %s USING (%s, %s)", s.versions(), datafile.FileID, datafile.Position)
}

// refuseFollowing spares a table an erasure that the next import would undo.
func refuseFollowing(ctx context.Context, tx *catalog.Tx, table catalog.Table) error {
	followed, err := state.FollowedTables(ctx, tx)
	if err != nil || !followed[table.ID] || table.End.Valid {
		return err
	}
	return problem.New("%s still follows the table that it was migrated from, which would bring the rows back", table).
		Hint("end that with %s", remedy.FinishImport)
}

// readSubject leaves the inlined rows in the engine's memory, for [Subject.gatherInlined].
func readSubject(ctx context.Context, tx *catalog.Tx, table catalog.Table) (*Subject, error) {
	whole, err := read.Whole(ctx, tx, table, catalog.Optional{})
	if err != nil {
		return nil, err
	}
	s := &Subject{Table: whole.Table, files: whole.Files}
	s.sortColumns()
	if err := catalog.CreatedFormat.CheckTypes(s.present); err != nil {
		return nil, problem.New("rows of %s cannot be erased: %v", table, err).Hint("delete them with DuckDB 2.0, and expire that history")
	}
	if s.inlined, err = tx.Inlined().Tables(ctx, table.ID); err != nil {
		return nil, err
	}
	for _, inlined := range s.inlined {
		all := catalog.Window{Table: table.ID, After: -1, UpTo: catalog.Present}
		_, err := tx.Inlined().ExportRows(ctx, exportOf(inlined), inlined, all, func(read func(catalog.Column) string) string {
			var values []string
			for _, column := range s.Columns.At(inlined.Version) {
				values = append(values, "CAST("+read(column)+" AS "+column.SQLType()+") AS "+datafile.Name(column))
			}
			return strings.Join(values, ", ")
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func exportOf(inlined catalog.InlinedTable) string { return "lakectl_erase_" + inlined.Name }

func (s *Subject) sortColumns() {
	if s.End.Valid { // To all that follows, a dropped table still has its last columns.
		s.Columns = slices.Clone(s.Columns)
		for i, column := range s.Columns {
			if column.End == s.End {
				s.Columns[i].End = catalog.Optional{}
			}
		}
	}
	s.present = s.Columns.At(catalog.Present)
	lastSeen := map[int64]int64{}
	for _, column := range s.Columns {
		if !column.Parent.Valid && !hasID(s.present, column.ID) {
			lastSeen[column.ID] = max(lastSeen[column.ID], column.End.V-1)
		}
	}
	for id := range maps.Keys(lastSeen) {
		for _, column := range s.Columns.At(lastSeen[id]) {
			if column.ID == id && !column.NeedsNewerDuckDB() {
				s.dropped = append(s.dropped, column)
			}
		}
	}
	slices.SortFunc(s.dropped, func(a, b catalog.Column) int { return cmp.Or(cmp.Compare(b.End.V, a.End.V), cmp.Compare(a.ID, b.ID)) })
}

func hasID(columns []catalog.Column, id int64) bool {
	return slices.ContainsFunc(columns, func(c catalog.Column) bool { return c.ID == id })
}

func indexOfName(columns []catalog.Column, name string) int {
	return slices.IndexFunc(columns, func(c catalog.Column) bool { return engine.SameName(c.Name, name) })
}

// storedSince returns the columns of which rows that were written at a snapshot may hold values, in the table's order.
func (s *Subject) storedSince(snapshot int64) []catalog.Column {
	columns := slices.Clone(s.present)
	for _, column := range s.dropped {
		if column.End.V > snapshot {
			columns = append(columns, column)
		}
	}
	slices.SortStableFunc(columns, func(a, b catalog.Column) int { return cmp.Compare(a.Order, b.Order) })
	return columns
}

// gatherInlined puts all inlined rows in one table that looks like a scan. Their file is -1 less the index of their inlined table.
func (s *Subject) gatherInlined(ctx context.Context, conn *engine.Conn) error {
	columns := s.storedSince(-1)
	definitions := []string{datafile.FileID, datafile.Position, datafile.RowID, datafile.Inserted, datafile.Deleted}
	for i := range definitions {
		definitions[i] += " BIGINT"
	}
	for _, column := range columns {
		definitions = append(definitions, datafile.Name(column)+" "+column.SQLType())
	}
	statements := []string{"CREATE OR REPLACE TEMP TABLE " + s.inlinedRows() + " (" + strings.Join(definitions, ", ") + ")"}
	for i, inlined := range s.inlined {
		own := s.Columns.At(inlined.Version)
		var names, values []string
		for _, column := range own {
			names = append(names, datafile.Name(column))
		}
		for _, column := range columns {
			values = append(values, datafile.ValueAs(column, own))
		}
		export := engine.Ident("memory", "main", exportOf(inlined))
		statements = append(statements,
			fmt.Sprintf("INSERT INTO %s SELECT %d, row_number() OVER (), id, inserted, deleted, %s FROM %s e(%s, id, inserted, deleted)",
				s.inlinedRows(), -1-i, strings.Join(values, ", "), export, strings.Join(names, ", ")),
			"DROP TABLE "+export)
	}
	if err := conn.ExecAll(ctx, statements...); err != nil {
		return problem.During("read the inlined rows of "+s.String(), err)
	}
	return s.countAll(ctx, conn)
}

func (s *Subject) countAll(ctx context.Context, conn *engine.Conn) error {
	err := conn.Get(ctx, "SELECT count(*), count(*) - count("+datafile.Deleted+") FROM "+s.inlinedRows(), &s.AllVersions, &s.AllLive)
	for _, file := range s.files {
		s.AllVersions += file.Rows
		if !file.End.Valid {
			s.AllLive += file.Rows - file.DeletedRows()
		}
	}
	if s.End.Valid {
		s.AllLive = 0
	}
	return err
}

// eachScan calls use with FROM items that together have the rows of some files. All of one were written with the columns of version.
func (s *Subject) eachScan(
	ctx context.Context, open write.Opener, files []catalog.FileState, use func(scan string, version int64) error,
) error {
	byVersion := map[int64][]catalog.DataFile{}
	for _, file := range files {
		var version int64 // Without dropped columns, all are read alike.
		if len(s.dropped) > 0 {
			version = s.Columns.ChangedAt(file.Begin)
		}
		byVersion[version] = append(byVersion[version], file.DataFile)
	}
	tools, err := open(ctx, write.PathsOf(files)...)
	if err != nil {
		return err
	}
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		source := datafile.Source{Columns: s.storedSince(version), Files: byVersion[version], Mappings: s.Mappings}
		if err := tools.EachScan(ctx, source, func(scan string) error { return use(scan, version) }); err != nil {
			return err
		}
	}
	return nil
}
