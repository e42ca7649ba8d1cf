package maintenance

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// scope is the canonical folders of the tables that [Options.Tables] names, by id. It is nil if they are all that the lake has in any snapshot.
type scope map[int64]string

func readScope(ctx context.Context, tx *catalog.Tx, options Options) (scope, error) {
	if len(options.Tables) == 0 {
		return nil, nil
	}
	options.Shards = 0 // one shard expires and cleans up for all
	chosen, err := chooseTables(ctx, tx, options)
	if err != nil {
		return nil, err
	}
	named := scope{}
	for _, t := range chosen {
		named[t.ID] = storage.Canonical(t.Dir)
	}
	all, err := tx.Tables().Versions(ctx)
	if err != nil || !slices.ContainsFunc(all, func(t catalog.Table) bool { return !named.has(t.ID) }) {
		return nil, err
	}
	return named, nil
}

func (s scope) has(table int64) bool {
	_, named := s[table]
	return named || s == nil
}

// holds reports whether a canonical path lies in the folder of one of the tables.
func (s scope) holds(entry string) bool {
	for _, dir := range s {
		if storage.Within(dir, entry) {
			return true
		}
	}
	return s == nil
}

// checkExpiry refuses a request to expire snapshots for some tables only.
func (s scope) checkExpiry(options Options) error {
	requested := options.Retain != nil || options.KeepLast > 0 || len(options.Snapshots) > 0
	if s == nil || !requested {
		return nil
	}
	return problem.Usage("a snapshot spans the whole lake, so expiring one would take history from tables that were not named").
		Hint("leave out --table, or run `lakectl expire` on its own")
}
