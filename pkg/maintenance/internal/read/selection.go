// Package read gets from the catalog what the planners need, all from one transaction.
package read

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/tablename"
)

// Selection is the tables that a run covers.
type Selection struct {
	// Names are names or globs. Without any, it is every table whose auto_compact is on.
	Names []string
	// Shard and Shards split the tables among workers. Shard counts modulo Shards, unless that is 0.
	Shard, Shards int
	// Only, unless it is nil, narrows the selection to these tables.
	Only []int64
	// Manual takes in the tables whose auto_compact is off too.
	Manual bool
}

// InShard reports whether a table is this worker's.
func (s Selection) InShard(table int64) bool {
	return s.Shards == 0 || table%int64(s.Shards) == int64(s.Shard%s.Shards)
}

// Tables returns the selected tables. One that is named outright is covered whatever its auto_compact says.
func (s Selection) Tables(ctx context.Context, tx *catalog.Tx) ([]catalog.Table, error) {
	tables, _, err := s.Named(ctx, tx)
	return tables, err
}

// Named is [Selection.Tables], and says which of them are named outright.
func (s Selection) Named(ctx context.Context, tx *catalog.Tx) (_ []catalog.Table, named map[int64]bool, _ error) {
	all, err := tx.Tables().At(ctx, catalog.Present)
	if err != nil {
		return nil, nil, err
	}
	named, matched := map[int64]bool{}, map[int64]bool{}
	for _, name := range s.Names {
		found, byGlob, err := tablename.Match(all, name)
		if err != nil {
			return nil, nil, err
		}
		for _, table := range found {
			matched[table.ID] = true
			named[table.ID] = named[table.ID] || !byGlob
		}
	}
	policy := tx.Settings().Policy()
	return slices.DeleteFunc(all, func(t catalog.Table) bool {
		automatic := (len(s.Names) == 0 || matched[t.ID]) && (s.Manual || policy.AutoCompacts(t))
		covered := named[t.ID] || automatic
		return !covered || !s.InShard(t.ID) || (s.Only != nil && !slices.Contains(s.Only, t.ID))
	}), named, nil
}

// Part returns the selected tables of all shards, if the lake has any other in any snapshot. For the whole lake, whole is true.
func (s Selection) Part(ctx context.Context, tx *catalog.Tx) (tables []catalog.Table, whole bool, err error) {
	if len(s.Names) == 0 {
		return nil, true, nil
	}
	// One shard expires and cleans up for all.
	if tables, err = (Selection{Names: s.Names}).Tables(ctx, tx); err != nil {
		return nil, false, err
	}
	all, err := tx.Tables().Versions(ctx)
	if err != nil {
		return nil, false, err
	}
	selected := catalog.TableIDs(tables)
	others := slices.ContainsFunc(all, func(t catalog.Table) bool { return !slices.Contains(selected, t.ID) })
	return tables, !others, nil
}
