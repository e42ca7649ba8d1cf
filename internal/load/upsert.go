package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
)

// latestRows is the temporary table that has one row of the input for each key.
const latestRows = "temp.main.lakectl_latest"

func (p *Plan) upsert(ctx context.Context, conn *engine.Conn, w *guard.Writer, result *Result) (err error) {
	changes := p.rows()
	if p.request.LatestBy != "" {
		changes = latestRows
		if result.Stale, err = p.keepLatest(ctx, conn); err != nil {
			return err
		}
	}
	kept := changes
	if p.request.DeleteWhen != "" {
		kept = "(FROM " + changes + " WHERE " + isNotTrue(p.request.DeleteWhen) + ")"
	}
	if p.CreatesTable {
		result.Inserted, err = p.insert(ctx, conn, w, kept)
	} else {
		if result.Deleted, err = p.deleteKeys(ctx, conn, changes); err != nil {
			return err
		}
		err = p.merge(ctx, conn, w, p.stored(kept), result)
	}
	if err != nil {
		return err
	}
	return conn.Exec(ctx, "DROP TABLE IF EXISTS "+latestRows)
}

// sameKey is a condition on a row of the table, which is called old, and one of the input, called new.
func (p *Plan) sameKey() string {
	return join(p.keys, " AND ", func(c Column) string { return "old." + c.ident() + " = new." + c.ident() })
}

// keepLatest fills [latestRows]. It leaves out and counts the rows of which the table has a later version, as files may come out of order.
func (p *Plan) keepLatest(ctx context.Context, conn *engine.Conn) (stale int64, err error) {
	// Rows are chosen by a number, since a sort or an aggregate may change a zero's sign.
	const number = `"lakectl:number"`
	err = conn.ExecAll(ctx,
		"CREATE OR REPLACE TEMP TABLE "+latestRows+" AS SELECT row_number() OVER () AS "+number+", * FROM "+p.rows(),
		fmt.Sprintf("DELETE FROM %s WHERE %s NOT IN (SELECT arg_max(%[2]s, %s) FROM %[1]s GROUP BY %[4]s)",
			latestRows, number, p.latestBy.ident(), join(p.keys, ", ", Column.ident)))
	if err != nil || p.latestBy.New || p.latestBy.unstored {
		return 0, err
	}
	return p.delete(ctx, conn, fmt.Sprintf("DELETE FROM %s AS new WHERE EXISTS (FROM %s AS old WHERE %s AND old.%s > new.%[4]s)",
		latestRows, p.target.SQL(), p.sameKey(), p.latestBy.ident()))
}

func (p *Plan) deleteKeys(ctx context.Context, conn *engine.Conn, changes string) (deleted int64, err error) {
	var conditions []string
	if p.request.DeleteWhen != "" {
		marked := "(FROM " + changes + " WHERE " + isTrue(p.request.DeleteWhen) + ")"
		conditions = append(conditions, "EXISTS (FROM "+marked+" AS new WHERE "+p.sameKey()+")")
	}
	if p.request.DeleteMissing {
		conditions = append(conditions, "NOT EXISTS (FROM "+p.rows()+" AS new WHERE "+p.sameKey()+")")
	}
	if len(conditions) == 0 {
		return 0, nil
	}
	return p.delete(ctx, conn, "DELETE FROM "+p.target.SQL()+" AS old WHERE "+anyOf(conditions...))
}

func (p *Plan) merge(ctx context.Context, conn *engine.Conn, w *guard.Writer, rows string, result *Result) error {
	table, sameKey := p.target.SQL()+" AS old", p.sameKey()
	differs := func(c Column) string {
		return engine.Exact("old."+c.ident(), c.Type) + " IS DISTINCT FROM " + engine.Exact("new."+c.ident(), c.Type)
	}
	count := "SELECT count(*) FROM " + rows + " AS new ANTI JOIN " + table + " ON " + sameKey
	err := guard.Filters(ctx, p.session, conn, p.filtering(count), func() error { return conn.Get(ctx, count, &result.Inserted) })
	if err != nil {
		return err
	}
	merge := " AS old USING " + rows + " AS new ON " + sameKey
	others := slices.DeleteFunc(slices.Clone(p.Columns), func(c Column) bool { return slices.Contains(p.keys, c) })
	if len(others) > 0 {
		merge += " WHEN MATCHED AND (" + join(others, " OR ", differs) + ") THEN UPDATE SET " +
			join(others, ", ", func(c Column) string { return c.ident() + " = new." + c.ident() })
	}
	merge += " WHEN NOT MATCHED THEN INSERT BY NAME"
	change := guard.Change{
		Table: p.target.SQL(), SQL: "MERGE INTO " + p.target.SQL() + merge, Trial: "MERGE INTO " + guard.Scratch + merge,
		Rows: "SELECT old.* FROM " + table + " SEMI JOIN " + rows + " AS new ON " + sameKey,
	}
	return guard.Filters(ctx, p.session, conn, p.filtering(change.SQL), func() error {
		run := func(ctx context.Context, sql string) (int64, error) { return conn.Affected(ctx, sql) }
		affected, err := w.ChangeExactly(ctx, change, run)
		result.Updated = affected - result.Inserted
		return err
	})
}
