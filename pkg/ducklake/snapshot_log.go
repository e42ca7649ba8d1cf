package ducklake

import (
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/reference"
)

// pageGrowth is how many times further each page reaches back than the one before.
const pageGrowth = 16

// auditLog reads the snapshots that meet a filter, newest first, and fetches little more than the limit needs.
type auditLog struct {
	tx     *catalog.Tx
	filter SnapshotFilter
	names  *names
	kinds  []string
	tables map[int64]bool

	// unread is what is still to be read, pageSize snapshots at a time.
	unread   catalog.LogFilter
	pageSize int
	// waiting have been fetched, and meet the filter as far as their changes tell.
	waiting []Snapshot
}

func openLog(ctx context.Context, tx *catalog.Tx, filter SnapshotFilter, kinds []string) (*auditLog, error) {
	unread := catalog.LogFilter{Author: filter.Author, HideMaintenance: filter.HideMaintenance}
	var err error
	if unread.Oldest, unread.Since, err = parseBound(ctx, tx, filter.Since, 0); err != nil {
		return nil, err
	}
	if unread.Newest, unread.Until, err = parseBound(ctx, tx, filter.Until, catalog.Present); err != nil {
		return nil, err
	}
	if filter.After != nil {
		unread.Oldest = max(unread.Oldest, min(*filter.After, catalog.Present)+1)
	}
	log := &auditLog{tx: tx, filter: filter, kinds: kinds, unread: unread, pageSize: filter.Limit}
	if log.names, err = loadNames(ctx, tx); err != nil {
		return nil, err
	}
	log.tables, err = log.names.match(filter.Tables)
	return log, err
}

// parseBound returns the id or the time that a reference names. Without an id of its own, it gives the open one.
func parseBound(ctx context.Context, tx *catalog.Tx, ref string, open int64) (int64, *time.Time, error) {
	if ref == "" {
		return open, nil, nil
	}
	bound, err := reference.Parse(ctx, tx, ref)
	if err != nil || bound.ID.Valid {
		return bound.ID.V, nil, err
	}
	return open, &bound.Time, nil
}

func (l *auditLog) read(ctx context.Context) (snapshots []Snapshot, err error) {
	for l.hasMore(len(snapshots)) {
		page, err := l.next(ctx, l.filter.Limit-len(snapshots))
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, page...)
	}
	return snapshots, nil
}

func (l *auditLog) hasMore(found int) bool {
	wanted := l.filter.Limit <= 0 || found < l.filter.Limit
	return wanted && (l.unread.Oldest <= l.unread.Newest || len(l.waiting) > 0)
}

func (l *auditLog) wants(c Change) bool {
	ofKind := len(l.kinds) == 0 || slices.Contains(l.kinds, c.Kind) || c.Updated > 0 && slices.Contains(l.kinds, updated)
	return ofKind && (len(l.tables) == 0 || c.Matches)
}

// mayWant admits too what only its files can show to be an update.
func (l *auditLog) mayWant(s Snapshot) bool {
	chosen := func(table int64) bool { return len(l.tables) == 0 || l.tables[table] }
	mayUpdate := slices.Contains(l.kinds, updated) && slices.ContainsFunc(s.replacing(), chosen)
	return len(l.kinds)+len(l.tables) == 0 || mayUpdate || slices.ContainsFunc(s.Changes, l.wants)
}

// next returns the next snapshots: no more than most, if that is positive, and perhaps none.
func (l *auditLog) next(ctx context.Context, most int) ([]Snapshot, error) {
	if len(l.waiting) == 0 {
		if err := l.fetch(ctx); err != nil {
			return nil, err
		}
	}
	if most <= 0 || most > len(l.waiting) {
		most = len(l.waiting)
	}
	page := l.waiting[:most]
	l.waiting = l.waiting[most:]
	err := addRowCounts(ctx, l.tx, page)
	// Counting shows some of the extension's flushes for what they are.
	return slices.DeleteFunc(page, func(s Snapshot) bool {
		return s.Maintenance && (l.filter.HideMaintenance || len(l.kinds) > 0 && !slices.ContainsFunc(s.Changes, l.wants))
	}), err
}

func (l *auditLog) fetch(ctx context.Context) error {
	page := l.unread
	if l.pageSize > 0 {
		start, err := l.tx.Snapshots().PageStart(ctx, page.Newest, l.pageSize)
		if err != nil {
			return err
		}
		page.Oldest = max(page.Oldest, start)
	}
	l.unread.Newest = page.Oldest - 1
	l.pageSize *= pageGrowth
	return l.tx.Snapshots().Log(ctx, page, func(entry catalog.LogEntry) {
		s := Snapshot{
			Point: Point(entry.Point), Author: entry.Author, Message: entry.Message, ExtraInfo: entry.ExtraInfo,
			Changes: l.names.changes(entry), Maintenance: entry.Maintenance, ExpiredBefore: entry.ExpiredBefore,
			Reverts: entry.Info.Reverts, PartialRevert: entry.Info.Partial, Loaded: loadedFiles(entry.Info.Load),
			mayBeFlush: entry.MayBeFlush(), neverUpdates: entry.NeverUpdates(),
		}
		for i, c := range s.Changes {
			s.Changes[i].Matches = c.table.Valid && l.tables[c.table.V]
		}
		s.addRecordedUpdates(entry.Info, l.names)
		if l.mayWant(s) {
			l.waiting = append(l.waiting, s)
		}
	})
}
