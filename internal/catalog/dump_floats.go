package catalog

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
)

// A DuckDB file stores a column of nothing but zeros as one constant, whatever their signs.
// So the floats of inlined rows are read back from a dump once it has been closed.

// floatDigest is an aggregate over the columns of a table that hold floats, and what it gave at the source.
type floatDigest struct{ aggregate, want string }

var holdsFloats = regexp.MustCompile(`\b(FLOAT|DOUBLE)\b`).MatchString

// digestFloats digests the rows of a query that a table of the dump was filled from.
func digestFloats(ctx context.Context, conn *engine.Conn, table, query string) (d floatDigest, err error) {
	var values []string
	err = conn.Select(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+table+")", func(row engine.Row) error {
		var name, sqlType string
		err := row.Scan(&name, &sqlType)
		if holdsFloats(sqlType) {
			values = append(values, engine.Exact(engine.Ident(name), sqlType))
		}
		return err
	})
	if err != nil || len(values) == 0 {
		return d, err
	}
	d.aggregate = "coalesce(sum(" + engine.RowHash(values...) + "), 0)::VARCHAR"
	return d, conn.Get(ctx, "SELECT "+d.aggregate+" FROM ("+query+")", &d.want)
}

func (c *Catalog) checkFloats(ctx context.Context, path string, digests map[string]floatDigest) error {
	maps.DeleteFunc(digests, func(_ string, d floatDigest) bool { return d.aggregate == "" })
	if len(digests) == 0 {
		return nil
	}
	return c.withDump(ctx, path, "(READ_ONLY)", func([]dumpedTable) error {
		for _, name := range slices.Sorted(maps.Keys(digests)) {
			var got string
			if err := c.db.Local().Get(ctx, "SELECT "+digests[name].aggregate+" FROM "+inDump(name), &got); err != nil {
				return err
			}
			if got != digests[name].want {
				return explainCopy(ctx, name, errors.New("a DuckDB file would give both 0.0 and -0.0 the same sign"))
			}
		}
		return nil
	})
}
