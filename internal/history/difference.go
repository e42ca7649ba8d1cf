package history

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// sampledRows is how many of the rows that a table gained, and of those that it lost, a [Difference] carries.
const sampledRows = 5

// Difference is how one object differs between two snapshots. Rows go by their content.
type Difference struct {
	Step
	// RowsUpdated of the rows added and removed are the two versions of one row.
	RowsUpdated int64
	// Added and Removed are the first of those rows.
	Added, Removed resultset.Sample
}

// comparison holds the present against an earlier snapshot.
type comparison struct {
	w *workspace
	span
	// written has the tables, under any of their names, that a snapshot of the span has inserted into or deleted from.
	written map[int64]bool
	found   []Difference
}

// differences returns what has changed in a lake since a snapshot.
func differences(ctx context.Context, lake *ducklake.Lake, since int64) ([]Difference, error) {
	w, err := newWorkspace(ctx, lake)
	if err != nil {
		return nil, err
	}
	defer w.close()
	c := &comparison{w: w, span: span{since, w.latest}, written: map[int64]bool{}}
	if err := c.findWritten(ctx); err != nil {
		return nil, err
	}
	objects, err := w.loadObjects(ctx)
	if err != nil {
		return nil, err
	}
	c.addSchemas(objects)
	if err := c.addTables(ctx); err != nil {
		return nil, err
	}
	c.addRoutines(objects)
	return c.found, nil
}

func (c *comparison) findWritten(ctx context.Context) error {
	return c.w.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		return tx.Snapshots().Log(ctx, catalog.LogFilter{Oldest: c.after + 1, Newest: c.upTo}, func(entry catalog.LogEntry) {
			for _, change := range entry.Changes {
				if table, ok := entry.RowsChanged(change); ok {
					c.written[table] = true
				}
			}
		})
	})
}

func (c *comparison) addSchemas(o objects) {
	for _, schema := range o.schemas {
		step := Step{Object: schema.Name.String(), Type: "schema"}
		switch {
		case schema.Covers(c.upTo) && !o.hasSchema(schema.Name, c.after):
			step.Action = "create"
		case schema.Covers(c.after) && !o.hasSchema(schema.Name, c.upTo):
			step.Action = "drop"
		default:
			continue
		}
		c.found = append(c.found, Difference{Step: step})
	}
}

func (c *comparison) addRoutines(o objects) {
	for _, object := range o.routines {
		kind, _, _ := strings.Cut(object.kind, " ")
		step := Step{Object: object.String(), Type: strings.ToLower(kind)}
		old, existed := o.find(object, c.after)
		_, exists := o.find(object, c.upTo)
		switch {
		case object.Covers(c.after) && !exists:
			step.Action = "drop"
		case !object.Covers(c.upTo):
			continue
		case !existed:
			step.Action = "create"
		case old.body != object.body:
			step.Action = "replace"
		case c.w.history.Comment(old.ID, c.after) != c.w.history.Comment(object.ID, c.upTo):
			step.Action, step.Details = "update", []string{"changed the comment"}
		default:
			continue
		}
		c.found = append(c.found, Difference{Step: step})
	}
}

// addTables follows a table through a rename. A new one under the name of a dropped one replaces it.
func (c *comparison) addTables(ctx context.Context) error {
	dropped := slices.DeleteFunc(c.w.tablesAt(c.after), func(t definition.Table) bool { return c.w.droppedAt(t.ID) == alive })
	for _, table := range c.w.tablesAt(c.upTo) {
		old, existed := c.w.history.At(table.ID, c.after)
		replaced := slices.IndexFunc(dropped, func(t definition.Table) bool { return sameName(t.Table, table.Table) })
		var err error
		switch {
		case existed:
			err = c.addChanged(ctx, "update", old, table)
		case replaced < 0:
			err = c.addWhole(ctx, nil, &table)
		case each(dropped[replaced].Columns, nameAndType) == each(table.Columns, nameAndType):
			err = c.addChanged(ctx, "replace", dropped[replaced], table)
		default:
			err = c.addWhole(ctx, &dropped[replaced], &table)
		}
		if err != nil {
			return err
		}
		if !existed && replaced >= 0 {
			dropped = slices.Delete(dropped, replaced, replaced+1)
		}
	}
	for _, table := range dropped {
		if err := c.addWhole(ctx, &table, nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) addChanged(ctx context.Context, action string, old, table definition.Table) error {
	d := Difference{Step: Step{Object: table.String(), Type: "table", Action: action, Details: definition.Diff(old, table)}}
	tenures := []tenure{{Table: table, until: alive}}
	if old.ID != table.ID {
		tenures = append(tenures, tenure{Table: old, until: alive})
	}
	if old.ID != table.ID || c.written[table.ID] {
		if err := c.compareRows(ctx, tenures, &d); err != nil {
			return err
		}
	}
	if old.ID != table.ID || len(d.Details) > 0 || d.RowsAdded+d.RowsRemoved > 0 {
		c.found = append(c.found, d)
	}
	return nil
}

func (c *comparison) compareRows(ctx context.Context, tenures []tenure, d *Difference) error {
	feed := &Feed{From: c.after, To: c.upTo, Net: true, w: c.w}
	if err := feed.read(ctx, tenures); err != nil {
		return err
	}
	counts, err := feed.Count(ctx)
	if err != nil {
		return err
	}
	d.RowsAdded, d.RowsRemoved, d.RowsUpdated = counts.Inserted+counts.Updated, counts.Deleted+counts.Updated, counts.Updated
	rows := "SELECT " + strings.Join(feed.columns, ", ") + " FROM " + feed.events + " WHERE " + added
	if d.Added, err = resultset.SampleOf(ctx, c.w.conn, rows+" ORDER BY "+rowID, sampledRows); err != nil {
		return err
	}
	d.Removed, err = resultset.SampleOf(ctx, c.w.conn, rows+" IS FALSE ORDER BY "+rowID, sampledRows)
	return err
}

// addWhole is for a table that has nothing to be compared with. Either may be nil.
func (c *comparison) addWhole(ctx context.Context, old, table *definition.Table) (err error) {
	d := Difference{Step: Step{Type: "table"}}
	if old != nil {
		d.Object, d.Action = old.String(), "drop"
		if d.RowsRemoved, d.Removed, err = c.sample(ctx, *old, c.after); err != nil {
			return err
		}
	}
	if table != nil {
		d.Object, d.Action = table.String(), "create"
		if d.RowsAdded, d.Added, err = c.sample(ctx, *table, c.upTo); err != nil {
			return err
		}
	}
	if old != nil && table != nil {
		d.Action, d.Details = "replace", definition.Diff(*old, *table)
	}
	c.found = append(c.found, d)
	return nil
}

// sample counts from the catalog, so that the drop of a large table does not read it.
func (c *comparison) sample(ctx context.Context, table definition.Table, at int64) (rows int64, first resultset.Sample, err error) {
	described, err := c.w.lake.Describe(ctx, table.String(), &ducklake.Point{ID: at})
	if err != nil {
		return 0, first, err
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
