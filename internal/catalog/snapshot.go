package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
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
func (tx *Tx) Latest(ctx context.Context) (Snapshot, error) {
	newest, err := tx.newest(ctx, 1)
	if err != nil {
		return Snapshot{}, err
	}
	return newest[0], nil
}

// newest returns exactly n snapshots, newest first.
func (tx *Tx) newest(ctx context.Context, n int) ([]Snapshot, error) {
	query := fmt.Sprintf("SELECT * FROM %s ORDER BY snapshot_id DESC LIMIT %d", tx.NativeTable("ducklake_snapshot"), n)
	snapshots, err := engine.Collect(ctx, tx.Conn, `
		SELECT snapshot_id::BIGINT AS id, snapshot_time::TIMESTAMPTZ, schema_version, next_catalog_id, next_file_id
		FROM `+tx.Native(query)+" ORDER BY id DESC",
		func(s *Snapshot) []any {
			return []any{&s.ID, &s.Time, &s.SchemaVersion, &s.NextCatalogID, &s.NextFileID}
		})
	if err == nil && len(snapshots) < n {
		err = fmt.Errorf("the catalog %s has no snapshot", tx.catalog.Location)
	}
	return snapshots, err
}
