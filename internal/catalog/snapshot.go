package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Optional is an integer column that may be NULL, as its zero value is.
type Optional = sql.Null[int64]

// Some is an Optional that holds n.
func Some(n int64) Optional { return Optional{V: n, Valid: true} }

// Span is the snapshots in which a catalog row is visible: from Begin up to, but not including, End.
type Span struct {
	Begin int64
	End   Optional
}

// Covers reports whether the row is visible at a snapshot.
func (s Span) Covers(snapshot int64) bool {
	return s.Begin <= snapshot && (!s.End.Valid || snapshot < s.End.V)
}

// Present stands for the newest snapshot wherever visibility is asked.
const Present = math.MaxInt64 - 1

// VisibleAt is [Span.Covers] in SQL, for the row with the given alias.
func VisibleAt(alias string, snapshot int64) string {
	if snapshot == Present {
		return alias + ".end_snapshot IS NULL"
	}
	return fmt.Sprintf("(%[1]s.begin_snapshot <= %[2]d AND (%[1]s.end_snapshot IS NULL OR %[1]s.end_snapshot > %[2]d))", alias, snapshot)
}

// Snapshot is a row of ducklake_snapshot.
type Snapshot struct {
	ID            int64
	Time          time.Time
	SchemaVersion int64
	NextCatalogID int64
	NextFileID    int64
}

// Latest returns the newest snapshot.
func (s Snapshots) Latest(ctx context.Context) (Snapshot, error) {
	newest, err := s.newest(ctx, 1)
	if err != nil {
		return Snapshot{}, err
	}
	return newest[0], nil
}

// Count is the number of retained snapshots.
func (s Snapshots) Count(ctx context.Context) (count int64, err error) {
	return s.countWhere(ctx, "1 = 1")
}

// Exists reports whether a snapshot is retained.
func (s Snapshots) Exists(ctx context.Context, id int64) (bool, error) {
	count, err := s.countWhere(ctx, fmt.Sprint("snapshot_id = ", id))
	return count > 0, err
}

// TimeOf returns when a snapshot was committed, or the zero time if it is not retained.
func (s Snapshots) TimeOf(ctx context.Context, id int64) (time.Time, error) {
	points, err := s.WithIDs(ctx, []int64{id})
	if len(points) == 0 {
		return time.Time{}, err
	}
	return points[0].Time, err
}

func (s Snapshots) countWhere(ctx context.Context, condition string) (count int64, err error) {
	query := "SELECT count(*) AS n FROM " + s.sql.NativeTable("ducklake_snapshot") + " WHERE " + condition
	err = s.sql.Get(ctx, "FROM "+s.sql.Native(query), &count)
	return count, problem.During("count the snapshots", err)
}

// SnapshotTime is when a snapshot was committed, in microseconds since 1970, so that a million take little memory.
type SnapshotTime struct{ ID, Micros int64 }

// Times returns every retained snapshot, in order.
func (s Snapshots) Times(ctx context.Context) ([]SnapshotTime, error) {
	count, err := s.Count(ctx)
	if err != nil {
		return nil, err
	}
	times := make([]SnapshotTime, 0, count)
	var next SnapshotTime
	const query = "SELECT snapshot_id, epoch_us(snapshot_time::TIMESTAMPTZ) FROM ducklake_snapshot"
	err = s.sql.Select(ctx, query, func(row engine.Row) error {
		err := row.Scan(&next.ID, &next.Micros)
		times = append(times, next)
		return err
	})
	// Here it takes no memory, and they mostly come in order.
	slices.SortFunc(times, func(a, b SnapshotTime) int { return cmp.Compare(a.ID, b.ID) })
	return times, problem.During("read the snapshots", err)
}

// LastUserCommit returns the time of the newest retained commit that was not maintenance, or the zero time.
func (s Snapshots) LastUserCommit(ctx context.Context) (time.Time, error) {
	// The extension lists maintenance last among a commit's changes, so the first one tells.
	const shortest = len(InlineFlush)
	var starts []string
	for _, kind := range maintenanceChanges {
		starts = append(starts, kind[:shortest])
	}
	query := fmt.Sprintf(`
		SELECT snapshot_time FROM %s WHERE snapshot_id =
			(SELECT snapshot_id FROM %s WHERE substr(changes_made, 1, %d) NOT IN (%s) ORDER BY snapshot_id DESC LIMIT 1)`,
		s.sql.NativeTable("ducklake_snapshot"), s.sql.NativeTable("ducklake_snapshot_changes"), shortest, engine.Literals(starts))
	times, err := engine.Column[time.Time](ctx, s.sql.Conn, "SELECT snapshot_time::TIMESTAMPTZ FROM "+s.sql.Native(query))
	if err != nil || len(times) == 0 {
		return time.Time{}, err
	}
	return times[0], nil
}

// newest returns exactly n snapshots, newest first.
func (s Snapshots) newest(ctx context.Context, n int) ([]Snapshot, error) {
	query := fmt.Sprintf("SELECT * FROM %s ORDER BY snapshot_id DESC LIMIT %d", s.sql.NativeTable("ducklake_snapshot"), n)
	snapshots, err := engine.Collect(ctx, s.sql.Conn, `
		SELECT snapshot_id::BIGINT AS id, snapshot_time::TIMESTAMPTZ, schema_version, next_catalog_id, next_file_id
		FROM `+s.sql.Native(query)+" ORDER BY id DESC",
		func(s *Snapshot) []any {
			return []any{&s.ID, &s.Time, &s.SchemaVersion, &s.NextCatalogID, &s.NextFileID}
		})
	if err == nil && len(snapshots) < n {
		err = fmt.Errorf("the catalog %s has no snapshot", s.sql.Location())
	}
	return snapshots, err
}
