package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Range is a table between two snapshots: after From, up to and including To.
type Range struct {
	Table    string
	From, To int64
	// Net asks for the difference between the two ends, and not for each step.
	Net bool
}

// Feed is a table's changes in a [Range]. Rows that maintenance only moved are not among them.
type Feed struct {
	Table string `json:"table"`
	From  int64  `json:"from"`
	To    int64  `json:"to"`
	Net   bool   `json:"net"`
	// SchemaChanges say how the table's definition differs between the two ends.
	SchemaChanges []string `json:"schema_changes"`

	w *workspace
	// events is a FROM item with the columns, and snapshot, owner, rowID and added.
	events  string
	columns []string
}

const (
	snapshot = "_lakectl_snapshot"
	// owner is the id of the table, within which row ids are unique.
	owner = "_lakectl_table"
)

// Counts are rows by what happened to them.
type Counts struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
}

// Changes prepares a feed, which must be closed. It follows the table through renames and replacements.
// Every step can be told only while no snapshot in the range has expired; the net difference needs just the two ends.
func Changes(ctx context.Context, lake *ducklake.Lake, r Range) (*Feed, error) {
	if r.From > r.To {
		return nil, problem.Usage("snapshot %d comes after snapshot %d", r.From, r.To).Hint("swap --from and --to")
	}
	for _, id := range []int64{r.From, r.To} {
		if _, err := lake.Resolve(ctx, fmt.Sprint(id)); err != nil {
			return nil, err
		}
	}
	w, err := newWorkspace(ctx, lake)
	if err != nil {
		return nil, err
	}
	f := &Feed{From: r.From, To: r.To, Net: r.Net, w: w}
	if err := f.prepare(ctx, r.Table); err != nil {
		w.close()
		return nil, err
	}
	return f, nil
}

// Close frees what the feed has staged.
func (f *Feed) Close() { f.w.close() }

func (f *Feed) prepare(ctx context.Context, name string) error {
	during := span{f.From, f.To}
	tables, err := f.w.tenures(name, during)
	if err != nil {
		return err
	}
	f.Table, f.SchemaChanges = tables[0].String(), f.w.schemaChanges(tables, during)
	return f.read(ctx, tables)
}

// read gathers the events of these tables.
func (f *Feed) read(ctx context.Context, tables []tenure) error {
	during := span{f.From, f.To}
	var parts []string
	for _, table := range tables {
		if err := f.w.session.Catalog.Settings.Format().CheckTypes(table.Columns); err != nil {
			return fmt.Errorf("%s: %w", table.String(), err)
		}
		touched, err := f.w.touchedWhile(ctx, table, during)
		if err != nil {
			return err
		}
		for _, column := range table.Columns {
			if !slices.ContainsFunc(f.columns, func(name string) bool { return engine.SameName(name, byName(column)) }) {
				f.columns = append(f.columns, byName(column))
			}
		}
		named := each(table.Columns, func(c catalog.Column) string { return datafile.Name(c) + " AS " + byName(c) })
		parts = append(parts, fmt.Sprintf("SELECT %s, %d AS %s, %s, %s, %s FROM %s",
			named, table.ID, owner, rowID, insertedAt, deletedAt, touched))
	}
	touched := "(" + strings.Join(parts, " UNION ALL BY NAME ") + ")"
	if f.Net {
		values, err := f.exactValues(ctx, touched)
		if err != nil {
			return err
		}
		net, err := f.w.stageNet(ctx, endpoints(touched, during), values)
		f.events = fmt.Sprintf("(SELECT *, %d AS %s FROM %s)", f.To, snapshot, net)
		return err
	}
	commits, err := f.w.userCommits(ctx, during)
	if err != nil {
		return err
	}
	// Each row gives two events, its coming and its going, of which those in the range are kept.
	both := "SELECT *, unnest([true, false]) AS " + added + " FROM " + touched
	dated := fmt.Sprintf("SELECT *, if(%s, %s, %s) AS %s FROM (%s)", added, insertedAt, deletedAt, snapshot, both)
	f.events = "(FROM (" + dated + ") WHERE " + engine.Among(snapshot, commits) + ")"
	return nil
}

func (w *workspace) schemaChanges(tenures []tenure, during span) []string {
	before, existed := w.history.At(tenures[len(tenures)-1].ID, during.after)
	after, exists := w.history.At(tenures[0].ID, during.upTo)
	switch {
	case !existed && !exists:
		return []string{"created and dropped the table"}
	case !existed:
		return []string{"created the table"}
	case !exists:
		return []string{"dropped the table"}
	case before.ID != after.ID:
		return append([]string{"replaced the table"}, definition.Diff(before, after)...)
	}
	return definition.Diff(before, after)
}

// exactValues goes by the types of the rows themselves, which may unite those of several tables.
func (f *Feed) exactValues(ctx context.Context, rows string) (string, error) {
	columns, err := resultset.Describe(ctx, f.w.conn, "SELECT "+strings.Join(f.columns, ", ")+" FROM "+rows)
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = engine.Exact(f.columns[i], column.Type)
	}
	return strings.Join(values, ", "), err
}

// userCommits returns the snapshots of a span that are not maintenance. It fails if any has expired.
func (w *workspace) userCommits(ctx context.Context, during span) ([]int64, error) {
	log, err := w.lake.Snapshots(ctx, ducklake.SnapshotFilter{After: &during.after, Until: fmt.Sprint(during.upTo)})
	var commits []int64
	for _, s := range log {
		if s.ExpiredBefore > 0 {
			return nil, problem.New("snapshot %d has expired, so not every change after snapshot %d can be told", s.ID-1, during.after).
				Hint("use --net for the difference between the two ends, or --from %d", s.ID).Kind(problem.ErrNotFound)
		}
		if !s.Maintenance {
			commits = append(commits, s.ID)
		}
	}
	return commits, err
}

// Rows streams the changes in order, as snapshot_id (unless Net), rowid, change_type and
// the table's columns. The type is insert, delete, update_preimage or update_postimage.
func (f *Feed) Rows(ctx context.Context, sink resultset.Sink) error {
	first := snapshot + " AS snapshot_id, "
	if f.Net {
		first = ""
	}
	sameRow := snapshot + ", " + owner + ", " + rowID
	return resultset.Stream(ctx, f.w.conn, `
		SELECT `+first+rowID+` AS rowid,
		       CASE WHEN count(*) OVER (PARTITION BY `+sameRow+`) > 1
		            THEN if(`+added+`, 'update_postimage', 'update_preimage')
		            ELSE if(`+added+`, 'insert', 'delete') END AS change_type,
		       `+strings.Join(f.columns, ", ")+`
		FROM `+f.events+`
		ORDER BY `+sameRow+`, `+added, sink)
}

// Count sums up the changes.
func (f *Feed) Count(ctx context.Context) (c Counts, err error) {
	err = f.w.conn.Get(ctx, fmt.Sprintf(`
		SELECT count(*) FILTER (NOT went), count(*) FILTER (came AND went), count(*) FILTER (NOT came)
		FROM (SELECT bool_or(%[1]s) AS came, bool_or(NOT %[1]s) AS went FROM %[2]s GROUP BY %[3]s, %[4]s, %[5]s)`,
		added, f.events, snapshot, owner, rowID), &c.Inserted, &c.Updated, &c.Deleted)
	return c, err
}
