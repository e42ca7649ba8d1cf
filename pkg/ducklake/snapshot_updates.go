package ducklake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// The format records an update as a delete and an insert. What sets it apart is that the new row keeps the old one's id.

const (
	// A listing reads no more footers than these, for no longer than this.
	maxFooters    = 1000
	maxFooterWait = 5 * time.Second

	footersAtOnce = 16
	// snapshotsAtOnce are searched for updates before the limit is looked at again.
	snapshotsAtOnce = 200
)

// replacing returns the tables that a snapshot both deleted from and inserted into, and whose updates are not known yet.
func (s *Snapshot) replacing() (tables []int64) {
	for _, c := range s.Changes {
		inserts := func(other Change) bool { return other.Kind == "inserted" && other.table == c.table }
		if c.Kind == "deleted" && c.Updated == 0 && c.table.Valid && !s.neverUpdates && slices.ContainsFunc(s.Changes, inserts) {
			tables = append(tables, c.table.V)
		}
	}
	return tables
}

// changesOfRows returns a table's delete and insert.
func (s *Snapshot) changesOfRows(table int64) (changes []*Change) {
	for i, c := range s.Changes {
		if c.table == catalog.Some(table) && (c.Kind == "deleted" || c.Kind == "inserted") {
			changes = append(changes, &s.Changes[i])
		}
	}
	return changes
}

// addRecordedUpdates takes the counts that the commit has recorded, which outlast the files that could tell.
func (s *Snapshot) addRecordedUpdates(recorded catalog.CommitInfo, n *names) {
	load := cmp.Or(recorded.Load, &catalog.Load{})
	others := map[string]int64{"inserted": load.Inserted, "deleted": load.Deleted}
	for _, table := range s.replacing() {
		then, _ := n.history.At(table, s.ID)
		rows := cmp.Or(load.Updated, recorded.Updated[engine.FoldName(then.Name)])
		if rows == 0 {
			continue
		}
		for _, c := range s.changesOfRows(table) {
			c.Rows, c.Updated = new(rows+others[c.Kind]), rows
		}
	}
}

func (s *Snapshot) setUpdated(table, rows int64) {
	changes := s.changesOfRows(table)
	if slices.ContainsFunc(changes, func(c *Change) bool { return c.Rows != nil && *c.Rows < rows }) {
		return
	}
	for _, c := range changes {
		c.Updated = rows
	}
}

// addUpdates does what it can within the limits of a listing. The log must not depend on the store.
func (l *Lake) addUpdates(ctx context.Context, snapshots []Snapshot) error {
	found, err := l.findNewRows(ctx, snapshots)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, maxFooterWait)
	defer cancel()
	if err := l.countUpdates(limited, snapshots, found, maxFooters); err != nil && ctx.Err() == nil {
		session.Of(l).Engine.Notify(fmt.Sprintf("Some updates may show as a delete and an insert: %v.", err))
	}
	return ctx.Err()
}

// keepWanted reads as many footers as it takes to find the snapshots that have a wanted change, up to a limit.
func (l *Lake) keepWanted(ctx context.Context, snapshots []Snapshot, wants func(Change) bool, limit int) (kept []Snapshot, err error) {
	for some := range slices.Chunk(snapshots, snapshotsAtOnce) {
		found, err := l.findNewRows(ctx, some)
		if err != nil {
			return nil, err
		}
		if err := l.countUpdates(ctx, some, found, -1); err != nil {
			return nil, err
		}
		for _, s := range some {
			if slices.ContainsFunc(s.Changes, wants) {
				kept = append(kept, s)
			}
		}
		if limit > 0 && len(kept) >= limit {
			return kept[:limit], nil
		}
	}
	return kept, nil
}

type newRows = map[inventory.TableCommit]*inventory.NewRows

func (l *Lake) findNewRows(ctx context.Context, snapshots []Snapshot) (found newRows, err error) {
	var commits []inventory.TableCommit
	for _, s := range snapshots {
		for _, table := range s.replacing() {
			commits = append(commits, inventory.TableCommit{Table: table, Snapshot: s.ID})
		}
	}
	if len(commits) == 0 {
		return found, nil
	}
	err = l.read(ctx, func(tx *catalog.Tx) (err error) {
		found, err = inventory.FindNewRows(ctx, tx, commits)
		return err
	})
	return found, err
}

// countUpdates reads up to so many footers, or any number for -1. After an error it has counted by those that it got.
func (l *Lake) countUpdates(ctx context.Context, snapshots []Snapshot, found newRows, most int) error {
	var files []catalog.DataFile
	var tooMany error
	ranges := map[int64]*idRange{}
	for _, s := range snapshots {
		for _, table := range s.replacing() {
			rows := found[inventory.TableCommit{Table: table, Snapshot: s.ID}]
			if most >= 0 && len(files)+len(rows.Files)+len(rows.Sources) > most {
				tooMany = problem.New("a listing reads no more than %d files to tell them apart", most)
				continue
			}
			for _, file := range slices.Concat(rows.Files, rows.Sources) {
				if ranges[file.ID] == nil {
					ranges[file.ID] = &idRange{}
					files = append(files, file)
				}
			}
		}
	}
	err := l.readRanges(ctx, files, ranges)
	for i := range snapshots {
		s := &snapshots[i]
		for _, table := range s.replacing() {
			s.setUpdated(table, keptIDs(found[inventory.TableCommit{Table: table, Snapshot: s.ID}], ranges))
		}
	}
	if err != nil {
		return problem.During("read the files that tell updates", err)
	}
	return tooMany
}

// idRange holds the ids of a file's rows, if it is known.
type idRange struct {
	known bool
	// stored means that the file has a column of them.
	stored    bool
	low, high int64
}

// keptIDs counts the new rows whose ids were given out before.
func keptIDs(rows *inventory.NewRows, ranges map[int64]*idRange) int64 {
	kept := rows.Updated
	for _, file := range rows.Files {
		ids := ranges[file.ID]
		if ids != nil && ids.known && ids.stored && (!file.RowIDStart.Valid || ids.high < file.RowIDStart.V) {
			kept += file.Rows
		}
	}
	for _, id := range rows.InlinedIDs {
		had := func(file catalog.DataFile) bool {
			ids := ranges[file.ID]
			return ids != nil && ids.known && ids.low <= id && id <= ids.high
		}
		if slices.ContainsFunc(rows.Sources, had) {
			kept++
		}
	}
	return kept
}

func (l *Lake) readRanges(ctx context.Context, files []catalog.DataFile, ranges map[int64]*idRange) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(footersAtOnce)
	for _, file := range files {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			read, err := footer.ReadWithKey(ctx, session.Of(l).Storage, file.Path, file.Key)
			if failure.Of(err) == failure.NotFound { // Maintenance may have just replaced it.
				return nil
			}
			if err == nil {
				*ranges[file.ID] = rangeOf(file, read)
			}
			return err
		})
	}
	return group.Wait()
}

func rangeOf(file catalog.DataFile, f *footer.Footer) idRange {
	column := slices.IndexFunc(f.Fields, func(field footer.Field) bool { return field.ID.V == native.RowIDField })
	if column < 0 {
		return idRange{known: file.RowIDStart.Valid, low: file.RowIDStart.V, high: file.RowIDStart.V + file.Rows - 1}
	}
	stats := f.Fields[column].Stats
	if stats == nil || !stats.Nulls.Valid || stats.Nulls.V > 0 {
		return idRange{}
	}
	low, lowErr := strconv.ParseInt(stats.Min.String, 10, 64)
	high, highErr := strconv.ParseInt(stats.Max.String, 10, 64)
	return idRange{known: lowErr == nil && highErr == nil && high < catalog.FirstUncommittedRowID, stored: true, low: low, high: high}
}
