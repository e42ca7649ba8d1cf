package maintenance

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/backlog"
)

// Pace says how closely a [Watcher] follows a lake.
type Pace struct {
	// Every is how often the caller looks. A table counts as quiet after 5 times as long without a write, or a minute if
	// that is sooner. A single commit makes it due after 150 times as long, or five minutes.
	Every time.Duration
	// FullEvery is the time between two full checkpoints.
	FullEvery time.Duration
}

// Watcher follows a lake's log of snapshots, and does the maintenance that is due. It holds no lake,
// so the caller may close one between calls and open it again. It is not safe for concurrent use.
type Watcher struct {
	options Options
	pace    Pace
	backlog *backlog.Backlog
	// seen is the newest snapshot that it knows of, since lookedAt.
	seen     catalog.Snapshot
	lookedAt time.Time
	// names has the tables that the options select.
	names        map[int64]string
	nextFull     time.Time
	fullFailures int
}

// NewWatcher returns one whose first round is a full checkpoint.
func NewWatcher(options Options, pace Pace) (*Watcher, error) {
	if pace.Every <= 0 || pace.FullEvery <= 0 {
		return nil, problem.Usage("the time between two rounds must be more than zero").Hint("give one such as 2s")
	}
	if err := options.validate(nil); err != nil {
		return nil, err
	}
	rules := backlog.Rules{
		Pause: min(5*pace.Every, time.Minute), LongestWait: min(150*pace.Every, 5*time.Minute), QuietFor: options.QuietFor,
		Retry: pace.Every,
	}
	return &Watcher{options: options.clone(), pace: pace, backlog: backlog.New(rules)}, nil
}

// Backlog is what awaits maintenance, as of the last look or round.
type Backlog struct {
	Tables int
	// Commits counts one for each table that a commit wrote to. Since is the time of the oldest, if there are tables.
	Commits int64
	Since   time.Time
	// Failures is the most attempts that have failed in a row, at any table or at the full checkpoint.
	Failures int
}

// Backlog sums it up.
func (w *Watcher) Backlog() Backlog {
	sum := Backlog{Failures: w.fullFailures}
	for _, t := range w.backlog.Tables() {
		sum.Tables++
		sum.Commits += t.Commits
		sum.Failures = max(sum.Failures, t.Failures)
		if sum.Since.IsZero() || t.Since.Before(sum.Since) {
			sum.Since = t.Since
		}
	}
	return sum
}

// Due reports whether [Watcher.Work] has something to do.
func (w *Watcher) Due() bool {
	now := time.Now()
	return !now.Before(w.nextFull) || len(w.backlog.Due(now)) > 0
}

// Look adds the commits since the last look to the backlog. If there are none, it takes one query.
func (w *Watcher) Look(ctx context.Context, lake *ducklake.Lake) error {
	var latest catalog.Snapshot
	var entries []tableWrite
	var missed bool
	now, c := time.Now(), session.Of(lake).Catalog
	// A file has one writer at a time, and a plain DuckDB does not try again when it has lost.
	w.backlog.AllWritesCollide = c.Location.IsFile()
	err := c.Read(ctx, func(tx *catalog.Tx) (err error) {
		if latest, err = tx.Snapshots().Latest(ctx); err != nil {
			return err
		}
		if w.names != nil && latest.ID == w.seen.ID && latest.Time.Equal(w.seen.Time) {
			return nil
		}
		// The first look, or a catalog that was restored, or more commits than a full checkpoint takes to catch up with.
		const mostFollowed = 100_000
		missed = w.names == nil || latest.ID <= w.seen.ID || latest.ID-w.seen.ID > mostFollowed
		if missed || latest.SchemaVersion != w.seen.SchemaVersion {
			if err := w.selectTables(ctx, tx); err != nil || missed {
				return err
			}
		}
		entries, missed, err = readWrites(ctx, tx, w.seen.ID+1, latest.ID)
		return err
	})
	if err != nil {
		return err
	}
	if missed {
		w.nextFull = now
	}
	for _, write := range slices.Backward(entries) {
		w.count(write, now)
	}
	w.seen, w.lookedAt = latest, now
	return nil
}

func (w *Watcher) count(write tableWrite, now time.Time) {
	if w.names[write.table] == "" {
		return
	}
	// The writer's clock may be wrong, but its commit came between two looks.
	at := now.Add(-min(max(now.Sub(write.at), 0), now.Sub(w.lookedAt)))
	if write.isMaintenance {
		w.backlog.Maintained(write.table, at)
	} else {
		w.backlog.Written(write.table, write.deletes, at)
	}
}

func (w *Watcher) selectTables(ctx context.Context, tx *catalog.Tx) error {
	tables, err := w.options.selection().Tables(ctx, tx)
	if err != nil {
		return err
	}
	w.names = make(map[int64]string, len(tables))
	for _, table := range tables {
		w.names[table.ID] = table.String()
	}
	w.backlog.Keep(func(id int64) bool { return w.names[id] != "" })
	return nil
}

// tableWrite is what one commit did to the rows of one table.
type tableWrite struct {
	table                  int64
	at                     time.Time
	deletes, isMaintenance bool
}

// readWrites returns them newest first, and reports whether some of the snapshots have expired unread.
func readWrites(ctx context.Context, tx *catalog.Tx, oldest, newest int64) (writes []tableWrite, missed bool, err error) {
	unread := newest - oldest + 1
	err = tx.Snapshots().Log(ctx, catalog.LogFilter{Oldest: oldest, Newest: newest}, func(entry catalog.LogEntry) {
		unread--
		byTable := map[int64]bool{}
		for _, change := range entry.Changes {
			kind := entry.KindOf(change)
			id, err := strconv.ParseInt(change.Object, 10, 64)
			if err == nil && (entry.Maintenance || kind == "inserted" || kind == "deleted") {
				byTable[id] = cmp.Or(byTable[id], kind == "deleted")
			}
		}
		for id, deletes := range byTable {
			writes = append(writes, tableWrite{id, entry.Time, deletes, entry.Maintenance})
		}
	})
	return writes, unread > 0, err
}
