package erase

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/where"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// matcher holds a user's condition against a subject's rows.
type matcher struct {
	*Subject
	predicate *where.Predicate
	// named is what each name means: a present column, or else the one that was dropped last.
	named []catalog.Column
	// shadowed are the dropped columns whose name another has taken. It means them too, in the rows that were written with them.
	shadowed []catalog.Column
	// misfit says why the condition does not apply, or is "".
	misfit string
}

func newMatcher(ctx context.Context, conn *engine.Conn, s *Subject, predicate *where.Predicate) (m matcher, err error) {
	m = matcher{Subject: s, predicate: predicate, named: slices.Clone(s.present)}
	var others []catalog.Column
	for _, column := range s.dropped {
		if indexOfName(m.named, column.Name) < 0 {
			m.named = append(m.named, column)
		} else {
			others = append(others, column)
		}
	}
	m.misfit, err = predicate.Misfit(ctx, conn, s.Table.Table, m.named)
	if err != nil || m.misfit != "" {
		return m, err
	}
	for _, column := range others {
		misfit, err := predicate.Misfit(ctx, conn, s.Table.Table, m.meaning(column))
		if err != nil {
			return m, err
		}
		if misfit == "" && predicate.Names(column.Name) {
			m.shadowed = append(m.shadowed, column)
		}
	}
	return m, nil
}

// meaning is named, with a shadowed column in the place of the one that has its name.
func (m matcher) meaning(shadowed catalog.Column) []catalog.Column {
	columns := slices.Clone(m.named)
	columns[indexOfName(columns, shadowed.Name)] = shadowed
	return columns
}

func (m matcher) shadowedAt(version int64) []catalog.Column {
	if len(m.shadowed) == 0 {
		return nil
	}
	had := m.Columns.At(version)
	return slices.DeleteFunc(slices.Clone(m.shadowed), func(c catalog.Column) bool { return !hasID(had, c.ID) })
}

// mayMatch returns the files that neither their statistics nor their partition rule out.
func (m matcher) mayMatch(ctx context.Context, c *catalog.Catalog, conn *engine.Conn) ([]catalog.FileState, error) {
	table := where.Table{Table: m.Table.Table, Layouts: m.Layouts}
	stats, err := catalog.Get(ctx, c, func(tx *catalog.Tx) (map[int64][]catalog.ColumnStats, error) {
		return tx.Stats().OfColumns(ctx, map[int64][]int64{m.ID: m.predicate.Columns(table)})
	})
	if err != nil {
		return nil, err
	}
	files := catalog.DataFilesOf(m.files)
	for i, file := range files {
		files[i].Stats = stats[file.ID]
	}
	ruledOut, err := m.predicate.RulesOut(ctx, conn, table, files)
	return slices.DeleteFunc(slices.Clone(m.files), func(file catalog.FileState) bool {
		return ruledOut[file.ID] && len(m.shadowedAt(file.Begin)) == 0
	}), err
}

// rowColumns tell a version of a row from all others.
var rowColumns = strings.Join([]string{datafile.FileID, datafile.Position, datafile.RowID, datafile.Inserted}, ", ")

// matching is a query for rowColumns of the matching rows in a scan of rows that were written with the columns of a snapshot.
func (m matcher) matching(scan string, version int64) string {
	meanings := [][]catalog.Column{m.named}
	for _, column := range m.shadowedAt(version) {
		meanings = append(meanings, m.meaning(column))
	}
	stored := m.storedSince(version)
	queries := make([]string, len(meanings))
	for i, columns := range meanings {
		values := []string{rowColumns}
		for _, column := range columns {
			value := datafile.Name(column)
			if !hasID(stored, column.ID) {
				value = "NULL::" + column.SQLType()
			}
			values = append(values, value+" AS "+engine.Ident(column.Name))
		}
		queries[i] = fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s) AS %s WHERE %s",
			rowColumns, strings.Join(values, ", "), scan, engine.Ident(m.Name), write.OnEveryRow(m.predicate.SQL()))
	}
	return strings.Join(queries, " UNION ")
}
