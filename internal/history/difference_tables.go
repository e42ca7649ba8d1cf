package history

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// counterparts are a table at the end of a comparison, and what it is compared with. Either may be nil.
type counterparts struct{ old, table *definition.Table }

// pairTables follows a table through a rename, and has one that took another's name replace it.
func (c *comparison) pairTables() []counterparts {
	unpaired := c.w.tablesAt(c.after)
	var pairs []counterparts
	for _, table := range c.w.tablesAt(c.upTo) {
		pairs = append(pairs, counterparts{table: &table})
	}
	rules := []func(a, b catalog.Table) bool{func(a, b catalog.Table) bool { return a.ID == b.ID }, catalog.Table.HasNameOf}
	if c.namesFirst {
		slices.Reverse(rules)
	}
	for _, belongTogether := range rules {
		for i, p := range pairs {
			if p.old != nil {
				continue
			}
			at := slices.IndexFunc(unpaired, func(old definition.Table) bool { return belongTogether(old.Table, p.table.Table) })
			if at >= 0 {
				pairs[i].old = new(unpaired[at])
				unpaired = slices.Delete(unpaired, at, at+1)
			}
		}
	}
	for _, old := range unpaired {
		pairs = append(pairs, counterparts{old: &old})
	}
	return pairs
}

func (c *comparison) addTables(ctx context.Context) error {
	for _, p := range c.pairTables() {
		d := p.difference()
		if c.mayDiffer(p) {
			d.Unread = c.refusal(p)
		}
		if d.Unread != nil {
			d.Details = append(d.Details, "rows not compared, as they are past its retention")
		} else if err := c.countRows(ctx, p, &d); err != nil {
			return err
		}
		if d.Action != "update" || len(d.Details) > 0 || d.RowsAdded+d.RowsRemoved > 0 {
			c.found = append(c.found, d)
		}
	}
	return nil
}

// difference is all but the rows.
func (p counterparts) difference() Difference {
	step := Step{Type: "table"}
	switch {
	case p.old == nil:
		step.Object, step.Action = p.table.String(), "create"
	case p.table == nil:
		step.Object, step.Action = p.old.String(), "drop"
	case p.old.ID == p.table.ID:
		step.Object, step.Action, step.Details = p.table.String(), "update", definition.Diff(*p.old, *p.table)
	default:
		step.Object, step.Action, step.Details = p.table.String(), "replace", definition.Diff(*p.old, *p.table)
	}
	return Difference{Step: step}
}

// mayDiffer reports false for a table to which no commit in between has written.
func (c *comparison) mayDiffer(p counterparts) bool {
	isSame := p.old != nil && p.table != nil && p.old.ID == p.table.ID
	return !isSame || c.written == nil || c.written[p.table.ID]
}

// refusal is the error for a table that has given up either end.
func (c *comparison) refusal(p counterparts) (err error) {
	if p.old != nil {
		err = c.w.horizons[p.old.ID].Refusal(c.after)
	}
	if err == nil && p.table != nil {
		err = c.w.horizons[p.table.ID].Refusal(c.upTo)
	}
	return err
}

func (c *comparison) countRows(ctx context.Context, p counterparts, d *Difference) (err error) {
	switch {
	case !c.mayDiffer(p):
		return nil
	case d.Action == "update":
		return c.compareRows(ctx, d, tenure{Table: *p.table, until: alive})
	case d.Action == "replace" && each(p.old.Columns, nameAndType) == each(p.table.Columns, nameAndType):
		return c.compareRows(ctx, d, tenure{Table: *p.table, from: c.upTo, until: alive}, tenure{Table: *p.old, until: c.after + 1})
	}
	if p.old != nil {
		if d.RowsRemoved, d.Removed, err = c.whole(ctx, *p.old, c.after); err != nil {
			return err
		}
	}
	if p.table != nil {
		d.RowsAdded, d.Added, err = c.whole(ctx, *p.table, c.upTo)
	}
	return err
}

func (c *comparison) compareRows(ctx context.Context, d *Difference, tenures ...tenure) error {
	defer c.w.dropStaged() // A lake may have thousands of tables.
	feed := &Feed{From: c.after, To: c.upTo, Net: true, w: c.w}
	if err := feed.readNet(ctx, tenures); err != nil {
		return err
	}
	counts, err := feed.Count(ctx)
	if err != nil {
		return err
	}
	d.RowsAdded, d.RowsRemoved, d.RowsUpdated = counts.Inserted+counts.Updated, counts.Deleted+counts.Updated, counts.Updated
	if !c.sampled {
		return nil
	}
	rows := "SELECT " + namesOf(feed.columns) + " FROM " + feed.events + " WHERE " + added
	if d.Added, err = resultset.SampleOf(ctx, c.w.conn, rows+" ORDER BY "+rowID, sampledRows); err != nil {
		return err
	}
	d.Removed, err = resultset.SampleOf(ctx, c.w.conn, rows+" IS FALSE ORDER BY "+rowID, sampledRows)
	return err
}

// whole is for a table that has nothing to be compared with.
// It counts from the catalog, so that the drop of a large table does not read it.
func (c *comparison) whole(ctx context.Context, table definition.Table, at int64) (rows int64, first resultset.Sample, err error) {
	described, err := c.w.lake.Describe(ctx, table.String(), &ducklake.Point{ID: at})
	if err != nil {
		return 0, first, err
	}
	if !c.sampled {
		return described.Rows, first, nil
	}
	conn, err := c.w.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return 0, first, err
	}
	defer conn.Close()
	first, err = resultset.SampleOf(ctx, conn, "FROM "+table.SQL()+atVersion(at), sampledRows)
	return described.Rows, first, err
}

func nameAndType(column catalog.Column) string { return byName(column) + " " + column.SQLType() }
