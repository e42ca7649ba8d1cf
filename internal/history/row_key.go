package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
)

const (
	// identity is the same for all versions of one row.
	identity = "_lakectl_identity"
	// attributed is whether a version came or went by the commit of its snapshot itself.
	attributed = "_lakectl_attributed"
)

// describe says which table the changes are of, in the columns that it has last.
func (r *RowChanges) describe(tables []tenure, rows united, key []string) error {
	newest := tables[0]
	r.Table, r.Columns = newest.String(), rows.columns[:len(newest.Columns)]
	r.Replaced = slices.ContainsFunc(tables, func(t tenure) bool { return t.ID != newest.ID })
	for _, name := range key {
		i := slices.IndexFunc(r.Columns, func(c resultset.Column) bool { return engine.SameName(c.Name, name) })
		if i < 0 {
			return problem.Usage("%s has no column %s", r.Table, catalog.DisplayName(name)).
				Hint("its columns are %s", displayNames(r.Columns))
		}
		if !slices.Contains(r.Key, i) {
			r.Key = append(r.Key, i)
		}
	}
	return nil
}

// identify is SQL for a digest of what a row goes by: its key, or its row id if it has none or that is NULL.
func (r *RowChanges) identify(digest func(values string) string) string {
	byID := digest(owner + ", " + rowID)
	if len(r.Key) == 0 {
		return byID
	}
	key := make([]resultset.Column, len(r.Key))
	for i, place := range r.Key {
		key[i] = r.Columns[place]
	}
	isSet := each(key, func(c resultset.Column) string { return engine.Ident(c.Name) + " IS NOT NULL" })
	return fmt.Sprintf("if(true IN (%s), %s, %s)", isSet, digest("'key', "+exactValues(key)), byID)
}

func (r *RowChanges) countRepeatedKeys(ctx context.Context) error {
	if len(r.Key) == 0 {
		return nil
	}
	return r.w.conn.Get(ctx, fmt.Sprintf(`
		SELECT count(DISTINCT %[1]s)
		FROM (SELECT %[1]s FROM %[2]s GROUP BY %[1]s, %[3]s HAVING count(*) > 2 AND count(DISTINCT %[4]s) = 2)`,
		identity, r.versions, snapshot, added), &r.RepeatedKeys)
}
