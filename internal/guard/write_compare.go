package guard

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/resultset"
)

// comparison tells whether a write to a table has changed a value of its fragile leaves.
type comparison struct {
	conn    *engine.Conn
	table   string
	columns []resultset.Column
	leaves  []fragile
}

// term is a FROM item whose rows are added to a digest, or with a sign of -1 taken from it.
type term struct {
	rows string
	sign int
}

type digest struct{ count, sum string }

// around refuses unless the rows with values at risk are the same in the terms before a write as in those after it.
func (c comparison) around(ctx context.Context, before, after []term, write func() error) error {
	want, err := c.digests(ctx, before)
	if err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	got, err := c.digests(ctx, after)
	if err != nil {
		return err
	}
	// One changed value spoils the sum of every leaf that its row has at risk, but changes the count of only its own.
	for i, leaf := range c.leaves {
		if got[i].count != want[i].count {
			return leaf.refusal(c.table)
		}
	}
	for i, leaf := range c.leaves {
		if got[i].sum != want[i].sum {
			return leaf.refusal(c.table)
		}
	}
	return nil
}

// digests sums up, for each leaf, the rows in which it is at risk.
func (c comparison) digests(ctx context.Context, terms []term) ([]digest, error) {
	var values, risks, totals, selects []string
	for _, column := range c.columns {
		values = append(values, engine.Exact(engine.Ident(column.Name), column.Type))
	}
	for i, leaf := range c.leaves {
		total := func(of string) string {
			return fmt.Sprintf("coalesce(sum(%s) FILTER (risks[%d]), 0)::VARCHAR", of, i+1)
		}
		risks = append(risks, leaf.atRisk())
		totals = append(totals, "{n: "+total("sign")+", s: "+total("sign * hash")+"}")
	}
	for _, t := range terms {
		selects = append(selects, fmt.Sprintf("SELECT %d AS sign, %s::HUGEINT AS hash, [%s] AS risks FROM %s WHERE %s",
			t.sign, engine.RowHash(values...), strings.Join(risks, ", "), t.rows, strings.Join(risks, " OR ")))
	}
	return engine.Collect(ctx, c.conn, `
		SELECT unnest(totals, recursive := true)
		FROM (SELECT [`+strings.Join(totals, ", ")+`] AS totals FROM (`+strings.Join(selects, " UNION ALL ")+`))`,
		func(d *digest) []any { return []any{&d.count, &d.sum} })
}
