package history

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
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
	// Where, if set, is a condition on the rows. An update is kept whole if either of its images meets it.
	Where string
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
	columns []resultset.Column
	commits map[int64]Commit
}

const (
	snapshot = "_lakectl_snapshot"
	// owner is the id of the table, within which row ids are unique.
	owner = "_lakectl_table"
	// sameChange is what the two images of an update share.
	sameChange = snapshot + ", " + owner + ", " + rowID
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
	w, err := newWorkspaceAt(ctx, lake, r.From, r.To)
	if err != nil {
		return nil, err
	}
	f := &Feed{From: r.From, To: r.To, Net: r.Net, w: w}
	if err := f.prepare(ctx, r); err != nil {
		w.close()
		return nil, err
	}
	return f, nil
}

// Close frees what the feed has staged.
func (f *Feed) Close() { f.w.close() }

// Commit returns the commit of one of the feed's rows, by its snapshot_id.
func (f *Feed) Commit(id int64) Commit { return f.commits[id] }

func (f *Feed) prepare(ctx context.Context, r Range) error {
	during := span{f.From, f.To}
	tables, err := f.w.tenures(r.Table, during)
	if err != nil {
		return err
	}
	f.Table, f.SchemaChanges = tables[0].String(), f.w.schemaChanges(tables, during)
	if f.Net {
		err = f.readNet(ctx, tables)
	} else {
		err = f.readSteps(ctx, tables)
	}
	if err != nil || r.Where == "" {
		return err
	}
	return f.keepMatching(ctx, condition{text: r.Where, table: tables[0].Table.Table, columns: f.columns})
}

func (f *Feed) readNet(ctx context.Context, tables []tenure) error {
	during := span{f.From, f.To}
	touched, err := f.w.unite(ctx, f.w.atEnds(tables, during), during, netRows)
	if err != nil {
		return err
	}
	f.columns = touched.columns
	net, err := f.w.stageNet(ctx, endpoints(touched.from, during), exactValues(f.columns))
	f.events = fmt.Sprintf("(SELECT *, %d AS %s FROM %s)", f.To, snapshot, net)
	return err
}

func (f *Feed) readSteps(ctx context.Context, tables []tenure) error {
	during := span{f.From, f.To}
	touched, err := f.w.unite(ctx, tables, during, changedRows)
	if err != nil {
		return err
	}
	if f.commits, err = f.w.userCommits(ctx, during); err != nil {
		return err
	}
	// Each row gives two events, its coming and its going, of which those in the range are kept.
	both := "SELECT *, unnest([true, false]) AS " + added + " FROM " + touched.from
	dated := fmt.Sprintf("SELECT *, if(%s, %s, %s) AS %s FROM (%s)", added, insertedAt, deletedAt, snapshot, both)
	f.events = "(FROM (" + dated + ") WHERE " + engine.Among(snapshot, slices.Sorted(maps.Keys(f.commits))) + ")"
	f.columns = touched.columns
	return nil
}

func (f *Feed) keepMatching(ctx context.Context, c condition) error {
	matching, err := f.w.stageMatching(ctx, c, f.events, sameChange)
	f.events = "(FROM " + f.events + " SEMI JOIN " + matching + " USING (" + sameChange + "))"
	return err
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

// userCommits returns those of a span that are not maintenance, by id. It fails if any snapshot has expired.
func (w *workspace) userCommits(ctx context.Context, during span) (map[int64]Commit, error) {
	commits := map[int64]Commit{}
	var afterGap int64
	err := w.readLog(ctx, during, func(entry catalog.LogEntry) {
		if entry.ExpiredBefore > 0 {
			afterGap = max(afterGap, entry.ID)
		}
		if !entry.Maintenance {
			commits[entry.ID] = commitOf(entry)
		}
	})
	if err == nil && afterGap > 0 {
		err = problem.New("snapshot %d has expired, so not every change after snapshot %d can be told", afterGap-1, during.after).
			Hint("use --net for the difference between the two ends, or --from %d", afterGap).Kind(problem.ErrNotFound)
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
	query := `
		SELECT ` + first + rowID + ` AS rowid,
		       CASE WHEN count(*) OVER (PARTITION BY ` + sameChange + `) > 1
		            THEN if(` + added + `, 'update_postimage', 'update_preimage')
		            ELSE if(` + added + `, 'insert', 'delete') END AS change_type,
		       ` + namesOf(f.columns) + `
		FROM ` + f.events + `
		ORDER BY ` + sameChange + `, ` + added
	return guard.JoinAsWritten(ctx, f.w.session.Engine, func() error { return resultset.Stream(ctx, f.w.conn, query, sink) })
}

// Count sums up the changes.
func (f *Feed) Count(ctx context.Context) (c Counts, err error) {
	query := fmt.Sprintf(`
		SELECT count(*) FILTER (NOT went), count(*) FILTER (came AND went), count(*) FILTER (NOT came)
		FROM (SELECT bool_or(%[1]s) AS came, bool_or(NOT %[1]s) AS went FROM %[2]s GROUP BY %[3]s, %[4]s, %[5]s)`,
		added, f.events, snapshot, owner, rowID)
	err = guard.JoinAsWritten(ctx, f.w.session.Engine, func() error {
		return f.w.conn.Get(ctx, query, &c.Inserted, &c.Updated, &c.Deleted)
	})
	return c, err
}
