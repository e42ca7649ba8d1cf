package ducklake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
)

// Snapshot is an entry of the audit log.
type Snapshot struct {
	Point
	Author, Message, ExtraInfo string
	Tags                       []string
	Changes                    []Change
	// Maintenance means that rows only moved between files.
	Maintenance bool
	// ExpiredBefore counts the snapshots between this one and the previous that remains.
	ExpiredBefore int64
	// Reverts are the snapshots that this one undid. PartialRevert means that it skipped rows which later work had touched.
	Reverts       []int64
	PartialRevert bool
	// Loaded are the files that `lakectl load` brought in with it.
	Loaded []LoadedFile

	// mayBeFlush means that only its counts can tell whether its deletes are the extension's flush of earlier ones.
	mayBeFlush   bool
	neverUpdates bool
}

// LoadedFile is an input of a load. Size and SHA256 are of its bytes as they were stored.
type LoadedFile struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Sheet is the one that was chosen of a workbook.
	Sheet string `json:"sheet,omitempty"`
}

func loadedFiles(load *catalog.Load) (files []LoadedFile) {
	if load == nil {
		return nil
	}
	for _, f := range load.Files {
		files = append(files, LoadedFile{f.Path, f.Size, f.SHA256, f.Sheet})
	}
	return files
}

// RowsAdded sums the rows inserted, or is nil if the catalog cannot tell. An update counts as removed and added.
func (s Snapshot) RowsAdded() *int64 { return s.sum("inserted") }

// RowsRemoved sums the rows deleted, or is nil if the catalog cannot tell.
func (s Snapshot) RowsRemoved() *int64 { return s.sum("deleted") }

// RowsUpdated sums those of the rows added and removed that are known to be updates.
func (s Snapshot) RowsUpdated() (total int64) {
	for _, change := range s.Changes {
		if change.Kind == "inserted" {
			total += change.Updated
		}
	}
	return total
}

func (s Snapshot) sum(kind string) *int64 {
	var total int64
	for _, change := range s.Changes {
		if change.Kind == kind {
			if change.Rows == nil {
				return nil
			}
			total += *change.Rows
		}
	}
	return &total
}

// SnapshotFilter narrows the audit log. A snapshot must meet every field that is set.
type SnapshotFilter struct {
	// Tables are names or globs. They match every table that has had the name, under all of its names.
	Tables []string
	// Since and Until are references, and inclusive. A time compares with the snapshots' own.
	Since, Until string
	// Author is matched in any case.
	Author string
	// Kinds are among [ChangeKinds], or their verbs: insert, delete, create, drop, alter, rename, flush, compact.
	// The verb update chooses the changes that have [Change.Updated], and implies FindUpdates.
	Kinds           []string
	HideMaintenance bool
	// Limit keeps only the newest so many.
	Limit int
	// After keeps only the snapshots with a higher id.
	After *int64
	// FindUpdates reads inlined rows' ids and files' footers to tell updates. Without it, only those that a commit has recorded are told.
	FindUpdates bool
}

// Snapshots returns the audit log, newest first.
func (l *Lake) Snapshots(ctx context.Context, filter SnapshotFilter) (snapshots []Snapshot, err error) {
	kinds, err := expandKinds(filter.Kinds)
	if err != nil {
		return nil, err
	}
	limit, wantsUpdates := filter.Limit, slices.Contains(kinds, updated)
	if wantsUpdates { // Files are read after the transaction, so it cannot know how many snapshots will do.
		filter.Limit = 0
	}
	var log *auditLog
	err = l.read(ctx, func(tx *catalog.Tx) (err error) {
		if log, err = openLog(ctx, tx, filter, kinds); err != nil {
			return err
		}
		if snapshots, err = log.read(ctx); err != nil {
			return err
		}
		return addTags(ctx, tx, snapshots)
	})
	switch {
	case err != nil:
		return nil, err
	case wantsUpdates:
		return l.keepWanted(ctx, snapshots, log.wants, limit)
	case filter.FindUpdates:
		return snapshots, l.addUpdates(ctx, snapshots)
	}
	return snapshots, nil
}

// Snapshot returns the entry of the snapshot that a reference names.
func (l *Lake) Snapshot(ctx context.Context, ref string) (Snapshot, error) {
	point, err := l.Resolve(ctx, ref)
	if err != nil {
		return Snapshot{}, err
	}
	id := fmt.Sprint(point.ID)
	found, err := l.Snapshots(ctx, SnapshotFilter{Since: id, Until: id, FindUpdates: true})
	if err != nil {
		return Snapshot{}, err
	}
	if len(found) == 0 {
		_, err = l.Resolve(ctx, id) // It has just expired, and this says so.
		return Snapshot{}, err
	}
	return found[0], nil
}

func addTags(ctx context.Context, tx *catalog.Tx, snapshots []Snapshot) error {
	tags, err := state.Tags(ctx, tx)
	names := map[int64][]string{}
	for _, tag := range tags {
		names[tag.Snapshot] = append(names[tag.Snapshot], tag.Name)
	}
	for i := range snapshots {
		snapshots[i].Tags = names[snapshots[i].ID]
	}
	return err
}

// Follow gives each the snapshots that meet the filter, oldest first: at once
// those that exist, and then new ones, looking every interval, until ctx ends
// or each fails. It does not hold a DuckDB catalog file in between, which would lock writers out.
func (l *Lake) Follow(ctx context.Context, filter SnapshotFilter, interval time.Duration, each func([]Snapshot) error) error {
	if session.Of(l).Catalog.Location.URL != "" {
		return problem.New("a catalog in a bucket or on the web is read as one fixed copy, so it cannot be followed").
			Hint("run %s from time to time", remedy.LaterSnapshots)
	}
	seen := int64(-1)
	for {
		var latest catalog.Snapshot
		err := l.read(ctx, func(tx *catalog.Tx) (err error) {
			latest, err = tx.Snapshots().Latest(ctx)
			return err
		})
		if err != nil {
			return err
		}
		var snapshots []Snapshot
		if latest.ID > seen {
			if snapshots, err = l.Snapshots(ctx, filter); err != nil {
				return err
			}
			slices.Reverse(snapshots)
			seen = latest.ID
			if len(snapshots) > 0 {
				seen = max(seen, snapshots[len(snapshots)-1].ID)
			}
			filter.Limit, filter.After = 0, &seen
		}
		if len(snapshots) > 0 {
			if err := session.Of(l).Catalog.Released(ctx, func() error { return each(snapshots) }); err != nil {
				return err
			}
		}
		if err := session.Of(l).Catalog.Released(ctx, func() error { return pause(ctx, interval) }); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, interval time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(interval):
		return nil
	}
}
