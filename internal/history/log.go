package history

import (
	"context"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Commit says when a snapshot was made, by whom and why.
type Commit struct {
	ID              int64
	Time            time.Time
	Author, Message string
}

func commitOf(entry catalog.LogEntry) Commit {
	return Commit{ID: entry.ID, Time: entry.Time, Author: entry.Author, Message: entry.Message}
}

// readLog gives each the retained snapshots of a span, newest first.
func (w *workspace) readLog(ctx context.Context, during span, each func(catalog.LogEntry)) error {
	return w.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		return tx.Snapshots().Log(ctx, catalog.LogFilter{Oldest: during.after + 1, Newest: during.upTo}, each)
	})
}

// LatestUserCommit returns the newest snapshot that is neither maintenance nor another of lakectl's own
// steps but an import, such as row retention or an erasure. If that one may have expired, no older one stands in for it.
func LatestUserCommit(ctx context.Context, lake *ducklake.Lake) (ducklake.Point, error) {
	const pageSize = 20
	filter := ducklake.SnapshotFilter{Limit: pageSize}
	for {
		page, err := lake.Snapshots(ctx, filter)
		if err != nil {
			return ducklake.Point{}, err
		}
		if len(page) == 0 {
			return ducklake.Point{}, problem.New("the lake has no commit but maintenance").Kind(problem.ErrNotFound)
		}
		for _, s := range page {
			step := catalog.StepOf(s.ExtraInfo)
			if !s.Maintenance && (step == "" || step == catalog.ImportStep) {
				return s.Point, nil
			}
			if s.ExpiredBefore > 0 {
				return ducklake.Point{}, problem.New("snapshot %d has expired, and all that came after it is maintenance", s.ID-1).
					Hint("name the snapshot to undo; `lakectl snapshots --no-maintenance` lists them").Kind(problem.ErrNotFound)
			}
			filter.Until = fmt.Sprint(s.ID - 1)
		}
	}
}
