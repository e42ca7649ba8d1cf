package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
)

// SnapshotInfo is what the audit log says of a snapshot.
type SnapshotInfo struct {
	Changes                    []Change
	Author, Message, ExtraInfo string
	// Time defaults to now. It is moved to just after the previous snapshot's if need be, since times must rise with ids.
	Time time.Time
	// NewSchemaVersion has clients read all definitions again. [Commit.Definitions] sees to it for its own changes.
	NewSchemaVersion bool
}

// Commit is a transaction that adds snapshots. While it is open no other client can commit.
type Commit struct {
	*Tx
	// Base is the snapshot that the commit follows.
	Base Snapshot

	now       time.Time
	skipTo    int64
	snapshots []Snapshot
	infos     []SnapshotInfo
	// definitions is nil until [Commit.Definitions] is called.
	definitions *Definitions
}

// ErrNothingToCommit ends a commit without an error and without a snapshot.
var ErrNothingToCommit = errors.New("nothing to commit")

// Commit is the one way to add snapshots. work checks that what it planned on
// still holds, calls [Commit.Begin] for each snapshot and writes its rows. As
// in [Catalog.Write] it may run more than once. Commit returns the last
// snapshot added, or the zero one after [ErrNothingToCommit].
func (c *Catalog) Commit(ctx context.Context, work func(*Commit) error) (Snapshot, error) {
	var last Snapshot
	if err := c.Location.CheckCommits(); err != nil {
		return last, err
	}
	err := c.Write(ctx, func(tx *Tx) error {
		commit, err := reserve(ctx, tx)
		if err != nil {
			return err
		}
		if err := tx.Lake().CheckUnchanged(ctx); err != nil {
			return err
		}
		if err := work(commit); err != nil {
			return err
		}
		if len(commit.snapshots) == 0 {
			return ErrNothingToCommit
		}
		last = *commit.current()
		return commit.finish(ctx)
	})
	if errors.Is(err, ErrNothingToCommit) {
		return Snapshot{}, nil
	}
	return last, err
}

// reserve takes the next snapshot id, whose primary key is the lock. Doing so
// first, and in one statement, keeps a busy writer from winning every time.
func reserve(ctx context.Context, tx *Tx) (*Commit, error) {
	err := tx.sql.NativeExec(ctx, fmt.Sprintf(`
		INSERT INTO %[1]s (snapshot_id, snapshot_time, schema_version, next_catalog_id, next_file_id)
		SELECT snapshot_id + 1, snapshot_time, schema_version, next_catalog_id, next_file_id
		FROM %[1]s ORDER BY snapshot_id DESC LIMIT 1`, tx.sql.NativeTable("ducklake_snapshot")))
	if err != nil {
		return nil, problem.During("take the next snapshot id", err)
	}
	newest, err := tx.Snapshots().newest(ctx, 2)
	if err != nil {
		return nil, err
	}
	now, err := tx.Now(ctx)
	return &Commit{Tx: tx, Base: newest[1], now: now}, err
}

// Begin starts the next snapshot. Ids taken from now on count toward it.
func (c *Commit) Begin(info SnapshotInfo) Snapshot {
	next := c.Base
	if len(c.snapshots) > 0 {
		next = *c.current()
	}
	earliest := next.Time.Add(time.Microsecond)
	next.Time = info.Time
	if next.Time.IsZero() {
		next.Time = c.now
	}
	if next.Time.Before(earliest) {
		next.Time = earliest
	}
	next.ID = max(next.ID+1, c.skipTo)
	// Attached clients cache statistics by this counter, and would write stale bounds back.
	next.NextFileID++
	if info.NewSchemaVersion {
		next.SchemaVersion++
	}
	info.Changes = slices.Clone(info.Changes)
	c.snapshots = append(c.snapshots, next)
	c.infos = append(c.infos, info)
	return next
}

// SkipTo leaves the ids below the given one unused. The first snapshot, whose id is the lock, must have begun.
func (c *Commit) SkipTo(id int64) { c.skipTo = id }

func (c *Commit) current() *Snapshot { return &c.snapshots[len(c.snapshots)-1] }

// Record adds changes to the current snapshot, each once.
func (c *Commit) Record(changes ...Change) {
	info := &c.infos[len(c.infos)-1]
	for _, change := range changes {
		if !slices.Contains(info.Changes, change) {
			info.Changes = append(info.Changes, change)
		}
	}
}

// NewFileID takes an id for a data file, a delete file or a name mapping.
func (c *Commit) NewFileID() int64 {
	c.current().NextFileID++
	return c.current().NextFileID - 1
}

// NewCatalogID takes an id for a schema, table, view, partitioning or sort order.
func (c *Commit) NewCatalogID() int64 {
	c.current().NextCatalogID++
	return c.current().NextCatalogID - 1
}

// Backdate sets the time of Base, so that snapshots with older times can follow. It is meant for a lake without history.
func (c *Commit) Backdate(ctx context.Context, to time.Time) error {
	c.Base.Time = to
	return c.update(ctx, c.Base)
}

// update rewrites a snapshot's row.
func (c *Commit) update(ctx context.Context, s Snapshot) error {
	return c.sql.NativeExec(ctx, fmt.Sprintf(
		"UPDATE %s SET snapshot_time = '%s', schema_version = %d, next_catalog_id = %d, next_file_id = %d WHERE snapshot_id = %d",
		c.sql.NativeTable("ducklake_snapshot"), engine.TimeText(s.Time), s.SchemaVersion, s.NextCatalogID, s.NextFileID, s.ID))
}

func (c *Commit) finish(ctx context.Context) error {
	if err := c.definitions.finish(ctx); err != nil {
		return err
	}
	snapshots := backend.NewRows("ducklake_snapshot", "snapshot_id", "snapshot_time", "schema_version", "next_catalog_id", "next_file_id")
	for _, s := range c.snapshots[1:] {
		snapshots.Add(s.ID, s.Time, s.SchemaVersion, s.NextCatalogID, s.NextFileID)
	}
	log := backend.NewRows("ducklake_snapshot_changes", "snapshot_id", "changes_made", "author", "commit_message", "commit_extra_info")
	for i, info := range c.infos {
		for _, change := range info.Changes {
			if !slices.Contains(c.format.Changes, change.Kind) {
				return errBrokenRule("the extension would not know the change %s", change.Kind)
			}
		}
		changes := NullIfEmpty(formatChanges(info.Changes))
		log.Add(c.snapshots[i].ID, changes, NullIfEmpty(info.Author), NullIfEmpty(info.Message), NullIfEmpty(info.ExtraInfo))
	}
	if err := c.update(ctx, c.snapshots[0]); err != nil {
		return err
	}
	if err := c.sql.InsertRows(ctx, snapshots, log); err != nil {
		return err
	}
	failpoint.Reach(ctx, failpoint.BeforeCommit)
	return nil
}

// NullIfEmpty is text as a column value, with NULL for "".
func NullIfEmpty(text string) sql.NullString { return sql.NullString{String: text, Valid: text != ""} }
