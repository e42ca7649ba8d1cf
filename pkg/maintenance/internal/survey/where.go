package survey

import (
	"cmp"
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/where"
)

// checkTables goes by the tables of all shards, so that every worker gives the same answer.
func (v *Surveyor) checkTables(ctx context.Context, selection read.Selection) error {
	var tables []catalog.Table
	var named map[int64]bool
	var columns map[int64]catalog.ColumnHistory
	err := v.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if tables, named, err = (read.Selection{Names: selection.Names}).Named(ctx, tx); err != nil || len(tables) == 0 {
			return err
		}
		columns, err = tx.Tables().Columns(ctx, catalog.TableIDs(tables)...)
		return err
	})
	if err != nil {
		return err
	}
	var first error
	var applies bool
	for _, t := range tables {
		if applies && !named[t.ID] {
			continue
		}
		misfit, err := v.where.Misfit(ctx, v.session.Conn(), t, columns[t.ID].At(catalog.Present))
		switch {
		case err != nil:
			return err
		case misfit == "":
			applies = true
		case named[t.ID]:
			return where.ErrMisfit(t, misfit)
		default:
			first = cmp.Or(first, where.ErrMisfit(t, misfit))
		}
	}
	if applies {
		return nil
	}
	return first
}

// excludeUnmatched leaves out the files that cannot hold a row which meets the condition.
func (v *Surveyor) excludeUnmatched(ctx context.Context, tables []*read.TableState) error {
	needed := map[int64][]int64{}
	for _, s := range tables {
		needed[s.Table.ID] = v.where.Columns(whereTable(s))
	}
	stats, err := catalog.Get(ctx, v.session.Catalog, func(tx *catalog.Tx) (map[int64][]catalog.ColumnStats, error) {
		return tx.Stats().OfColumns(ctx, needed)
	})
	if err != nil {
		return err
	}
	for _, s := range tables {
		if err := v.excludeUnmatchedOf(ctx, s, stats); err != nil {
			return err
		}
	}
	return nil
}

func (v *Surveyor) excludeUnmatchedOf(ctx context.Context, s *read.TableState, stats map[int64][]catalog.ColumnStats) error {
	conn := v.session.Conn()
	misfit, err := v.where.Misfit(ctx, conn, s.Table.Table, s.Table.Columns.At(catalog.Present))
	if err != nil {
		return err
	}
	files := catalog.DataFilesOf(s.Files)
	for i, file := range files {
		files[i].Stats = stats[file.ID]
		if misfit != "" {
			s.Goal.Excluded[file.ID] = "since the condition does not apply to the table: " + misfit
		}
	}
	if misfit != "" {
		return nil
	}
	unmatched, err := v.where.RulesOut(ctx, conn, whereTable(s), files)
	for id := range unmatched {
		s.Goal.Excluded[id] = "with no row that can meet the condition"
	}
	return err
}

func whereTable(s *read.TableState) where.Table {
	return where.Table{Table: s.Table.Table, Layouts: s.Table.Layouts}
}
