package read

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/layout"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// TableState is a table that may have work, with what could be rewritten.
type TableState struct {
	Table   *plan.Table
	Files   []catalog.FileState
	Inlined []catalog.InlinedRows
	// The rest is for a compaction. Followed means that the table still catches up with the source of its import.
	Policy   catalog.CompactionPolicy
	Goal     plan.Goal
	Followed bool
}

// ForFlush returns the tables that have inlined rows from up to a snapshot, or files that need a new delete file.
func ForFlush(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64) ([]TableState, error) {
	ids := catalog.TableIDs(tables)
	inlined, err := tx.Inlined().Rows(ctx, ids, upTo, plan.MostVersions)
	if err != nil {
		return nil, err
	}
	files, err := tx.Files().ToFlush(ctx, ids)
	if err != nil {
		return nil, err
	}
	var states []TableState
	for _, t := range tables {
		if len(inlined[t.ID])+len(files[t.ID]) > 0 {
			states = append(states, TableState{Table: &plan.Table{Table: t}, Files: files[t.ID], Inlined: inlined[t.ID]})
		}
	}
	return states, describe(ctx, tx, states)
}

// ForFlushOfDeletes is [ForFlush] without the inlined rows.
func ForFlushOfDeletes(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, _ int64) ([]TableState, error) {
	return ForFlush(ctx, tx, tables, -1)
}

// Whole returns a table with all its files at a snapshot, or with those of all snapshots.
func Whole(ctx context.Context, tx *catalog.Tx, table catalog.Table, at catalog.Optional) (TableState, error) {
	files, err := tx.Files().States(ctx, table.ID, at)
	if err != nil {
		return TableState{}, err
	}
	whole := TableState{Table: &plan.Table{Table: table}, Files: files}
	return whole, describe(ctx, tx, []TableState{whole})
}

// ForCompaction returns the tables that have, from up to a snapshot, several small files, or one with deletes or the wrong buckets.
// For a goal that changes the layout it returns them all, with all their files.
func ForCompaction(
	ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64, policy catalog.Policy, goal plan.Goal,
) ([]TableState, error) {
	policies := map[int64]catalog.CompactionPolicy{}
	var largest int64
	for _, t := range tables {
		own, err := policy.Compaction(t)
		if err != nil {
			return nil, err
		}
		policies[t.ID] = own
		largest = max(largest, plan.LargestSmall(own))
	}
	if goal.ChangesLayout() {
		largest = math.MaxInt64
	}
	ids := catalog.TableIDs(tables)
	misbucketed, err := tx.Files().Misbucketed(ctx, catalog.Present, ids...)
	if err != nil {
		return nil, err
	}
	files, err := tx.Files().ToCompact(ctx, ids, upTo, largest, slices.Concat(slices.Collect(maps.Values(misbucketed))...))
	if err != nil {
		return nil, err
	}
	var states []TableState
	for _, t := range tables {
		hasDeletes := slices.ContainsFunc(files[t.ID], func(f catalog.FileState) bool { return f.DeletedRows() > 0 })
		if len(files[t.ID]) > 1 || hasDeletes || len(misbucketed[t.ID]) > 0 || goal.ChangesLayout() {
			states = append(states, TableState{Table: &plan.Table{Table: t}, Files: files[t.ID], Policy: policies[t.ID], Goal: goal})
		}
	}
	if len(states) == 0 {
		return nil, nil
	}
	if err := describeForCompaction(ctx, tx, states); err != nil {
		return nil, err
	}
	return states, addLayouts(ctx, tx, states, policy)
}

// ForTasks returns the tables with just the files that tasks name, in as far as those are still there. files has their ids by table.
// A file of another table keeps its own TableID.
func ForTasks(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, files map[int64][]int64) ([]TableState, error) {
	states := make([]TableState, len(tables))
	for i, t := range tables {
		found, err := tx.Files().LookUp(ctx, t, files[t.ID])
		if err != nil {
			return nil, err
		}
		states[i] = TableState{Table: &plan.Table{Table: t}, Files: found}
	}
	if !slices.ContainsFunc(states, func(s TableState) bool { return len(s.Files) > 0 }) {
		return states, nil
	}
	return states, describeForCompaction(ctx, tx, states)
}

func describeForCompaction(ctx context.Context, tx *catalog.Tx, states []TableState) error {
	followed, err := state.FollowedTables(ctx, tx)
	if err != nil {
		return err
	}
	for i := range states {
		states[i].Followed = followed[states[i].Table.ID]
	}
	return describe(ctx, tx, states)
}

// addLayouts gives their layout to the tables that are sorted, or whose layout is to change.
func addLayouts(ctx context.Context, tx *catalog.Tx, states []TableState, policy catalog.Policy) error {
	var tables []catalog.Table
	for _, s := range states {
		if s.Goal.ChangesLayout() || len(s.Table.SortOrder) > 0 {
			tables = append(tables, s.Table.Table)
		}
	}
	layouts, err := layout.Read(ctx, tx, tables, policy)
	for i := range states {
		states[i].Goal.Layout = layouts[states[i].Table.ID]
	}
	return err
}

// describe fills in all that writing the tables' files takes, and gives their inputs their checksums.
func describe(ctx context.Context, tx *catalog.Tx, states []TableState) error {
	if len(states) == 0 {
		return nil
	}
	var ids []int64
	var files []*catalog.File
	usedMappings := map[int64]bool{}
	for _, s := range states {
		ids = append(ids, s.Table.ID)
		for i := range s.Files {
			file := &s.Files[i]
			files = append(files, &file.File)
			for j := range file.Deletes {
				files = append(files, &file.Deletes[j].File)
			}
			if file.MappingID.Valid {
				usedMappings[file.MappingID.V] = true
			}
		}
	}
	if err := tx.Checksums().Fill(ctx, files); err != nil {
		return err
	}
	columns, err := tx.Tables().Columns(ctx, ids...)
	if err != nil {
		return err
	}
	partitionings, err := tx.Tables().Partitionings(ctx, ids...)
	if err != nil {
		return err
	}
	sortOrders, err := tx.Tables().SortOrders(ctx, catalog.Present, ids...)
	if err != nil {
		return err
	}
	mappings, err := tx.Files().NameMappings(ctx, slices.Collect(maps.Keys(usedMappings)))
	if err != nil {
		return err
	}
	history, err := tx.Snapshots().History(ctx)
	if err != nil {
		return err
	}
	horizons, err := tx.Snapshots().Horizons(ctx)
	if err != nil {
		return err
	}
	for _, s := range states {
		t := s.Table
		t.Layouts = catalog.Layouts{Partitionings: partitionings[t.ID], Columns: columns[t.ID]}
		t.SortOrder = sortOrders[t.ID]
		t.Mappings = mappings
		t.History = history.Without(horizons[t.ID].Gaps)
		t.Writing = tx.Settings().Policy().Writing(t.Table)
	}
	return nil
}
