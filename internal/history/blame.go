package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Blamed says whose history is wanted.
type Blamed struct {
	Table string
	// Where chooses the rows of which any retained version meets it.
	Where string
	// Key names the columns by which a row is followed. Without any, it is followed by its row id.
	Key []string
}

// Blame finds every retained version of some rows, with the commit that made it. A version that equals the one before it is left out.
func Blame(ctx context.Context, lake *ducklake.Lake, b Blamed) (*RowChanges, error) {
	w, err := newWorkspace(ctx, lake)
	if err != nil {
		return nil, err
	}
	blame := &blamer{RowChanges: &RowChanges{To: w.latest, w: w}}
	if err := blame.prepare(ctx, b); err != nil {
		w.close()
		return nil, err
	}
	return blame.RowChanges, nil
}

type blamer struct {
	*RowChanges
	// gaps is a table of the runs of snapshots that cannot be read, and afterGaps has the snapshot that follows each.
	gaps      string
	afterGaps []int64
}

const (
	// shownFrom is the first retained snapshot that has a version, and shownUntil the first after it that does not.
	shownFrom  = "_lakectl_shown_from"
	shownUntil = "_lakectl_shown_until"
	// quickIdentity may be the same for different rows. It spares computing the identity of all.
	quickIdentity = "_lakectl_quick_identity"
)

func (b *blamer) prepare(ctx context.Context, request Blamed) error {
	tables, err := b.findReadable(ctx, request.Table)
	if err != nil {
		return err
	}
	rows, err := b.w.unite(ctx, tables, span{b.From - 1, b.To}, retainedRows)
	if err != nil {
		return err
	}
	if err := b.describe(tables, rows, request.Key); err != nil {
		return err
	}
	versions, err := b.stageVersions(ctx, rows, condition{text: request.Where, table: tables[0].Table.Table, columns: b.Columns})
	if err != nil {
		return err
	}
	if err := b.stageChanges(ctx, versions); err != nil {
		return err
	}
	if err := b.attribute(ctx); err != nil {
		return err
	}
	return b.countRepeatedKeys(ctx)
}

// findReadable sets From and the gaps, and returns what the name has meant since.
func (b *blamer) findReadable(ctx context.Context, name string) (tables []tenure, err error) {
	w := b.w
	w.retained, err = catalog.Get(ctx, w.session.Catalog, func(tx *catalog.Tx) (catalog.History, error) {
		return tx.Snapshots().History(ctx)
	})
	if err != nil {
		return nil, err
	}
	if tables, err = w.tenures(name, span{w.retained.Oldest(), b.To}); err != nil {
		return nil, err
	}
	readable := w.retained.Without(w.givenUp(tables))
	b.From, b.afterGaps = w.history.Versions()[tables[len(tables)-1].ID][0].Begin, readable.AfterGaps()
	gaps := [][]any{{int64(-1), int64(-1)}} // so that every snapshot has one before it
	for _, gap := range readable.Gaps {
		gaps = append(gaps, []any{gap.First, gap.Last})
		if gap.First <= b.From && b.From <= gap.Last+1 {
			b.From, b.truncated = gap.Last+1, true
		}
	}
	if b.gaps, err = w.create(ctx, bigints("gap_first", "gap_last")); err != nil {
		return nil, err
	}
	return tables, w.conn.Insert(ctx, b.gaps, gaps)
}

// retained keeps the versions that a retained snapshot has, and gives them shownFrom and shownUntil.
func (b *blamer) retained(versions string) string {
	return fmt.Sprintf(`(
		SELECT v.*, greatest(v.%[1]s, came.gap_last + 1) AS %[2]s, greatest(v.%[3]s, went.gap_last + 1) AS %[4]s
		FROM %[5]s v
		ASOF JOIN %[6]s came ON v.%[1]s >= came.gap_first
		ASOF JOIN %[6]s went ON v.%[3]s >= went.gap_first
		WHERE %[2]s < %[4]s)`, insertedAt, shownFrom, deletedAt, shownUntil, versions, b.gaps)
}

// stageVersions returns a FROM item with all retained versions of the rows that have one which meets the condition.
func (b *blamer) stageVersions(ctx context.Context, rows united, c condition) (string, error) {
	quick := b.identify(func(values string) string { return engine.RowHash(values) })
	identified := fmt.Sprintf("%s AS %s, %s, %s", b.identify(fingerprint), identity, insertedAt, deletedAt)
	matching, err := b.w.stageMatching(ctx, c, rows.from, identified+", "+quick+" AS "+quickIdentity)
	if err != nil {
		return "", err
	}
	related, err := b.w.stageUnordered(ctx, fmt.Sprintf("SELECT %s, %s, %s, %s FROM %s WHERE %s IN (SELECT %s FROM %s)",
		namesOf(b.Columns), owner, rowID, identified, rows.from, quick, quickIdentity, matching))
	return "(FROM " + b.retained(related) + " SEMI JOIN " + b.retained(matching) + " USING (" + identity + "))", err
}

// stageChanges has each version come and go, unless an equal one of the same row takes its place.
func (b *blamer) stageChanges(ctx context.Context, versions string) (err error) {
	events := fmt.Sprintf(`(
		SELECT *, if(%[1]s, %[2]s, %[3]s) AS %[4]s, if(%[1]s, %[5]s, %[6]s) = %[4]s AS %[7]s
		FROM (SELECT *, unnest([true, false]) AS %[1]s FROM %[8]s)
		WHERE %[4]s <= %[9]d)`,
		added, shownFrom, shownUntil, snapshot, insertedAt, deletedAt, attributed, versions, b.To)
	b.versions, err = b.w.stageNet(ctx, events, snapshot+", "+identity+", "+exactValues(b.Columns))
	return err
}

// attribute finds the commits, and sees to it that maintenance is the author of nothing.
func (b *blamer) attribute(ctx context.Context) error {
	ids, err := engine.Column[int64](ctx, b.w.conn, "SELECT DISTINCT "+snapshot+" FROM "+b.versions+" ORDER BY 1")
	if err != nil || len(ids) == 0 {
		return err
	}
	b.commits = map[int64]Commit{}
	var maintenance []int64
	err = b.w.readLog(ctx, span{ids[0] - 1, ids[len(ids)-1]}, func(entry catalog.LogEntry) {
		if _, wanted := slices.BinarySearch(ids, entry.ID); !wanted {
			return
		}
		b.commits[entry.ID] = commitOf(entry)
		if entry.Maintenance {
			maintenance = append(maintenance, entry.ID)
		}
	})
	if err != nil {
		return err
	}
	if len(b.commits) < len(ids) {
		return problem.New("snapshots expired while the history of %s was read", b.Table).Hint("run it again").Kind(problem.ErrConflict)
	}
	byMaintenance, afterGap := engine.Among(snapshot, maintenance), engine.Among(snapshot, b.afterGaps)
	if err := b.w.conn.Exec(ctx, "DELETE FROM "+b.versions+" WHERE "+byMaintenance+" AND NOT "+afterGap); err != nil {
		return err
	}
	// Once the file that dated a delete is gone, the delete seems to be the next commit's.
	doubtful := afterGap + " AND (" + byMaintenance + " OR NOT " + added + ")"
	return b.w.conn.Exec(ctx, "UPDATE "+b.versions+" SET "+attributed+" = false WHERE "+doubtful)
}
