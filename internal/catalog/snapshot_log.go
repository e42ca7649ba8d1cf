package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
)

// Point is a retained snapshot and its time.
type Point struct {
	ID   int64
	Time time.Time
}

func (p Point) String() string {
	return fmt.Sprintf("snapshot %d (%s)", p.ID, p.Time.UTC().Format(time.RFC3339Nano))
}

// IDs returns those of the retained snapshots, in order.
func (s Snapshots) IDs(ctx context.Context) ([]int64, error) {
	return engine.Column[int64](ctx, s.sql.Conn, "SELECT snapshot_id FROM ducklake_snapshot ORDER BY snapshot_id")
}

// AroundID returns the last retained snapshot up to an id, and the one after it. Either may be nil.
func (s Snapshots) AroundID(ctx context.Context, id int64) (before, after *Point, err error) {
	return s.around(ctx, fmt.Sprint("id <= ", id))
}

// AroundTime returns the last retained snapshot up to a time, and the one after it. Either may be nil.
func (s Snapshots) AroundTime(ctx context.Context, t time.Time) (before, after *Point, err error) {
	return s.around(ctx, "time <= "+engine.Time(t))
}

func (s Snapshots) around(ctx context.Context, condition string) (before, after *Point, err error) {
	// Inlined twice, a scan of SQLite fails with an internal error.
	err = s.sql.Select(ctx, `
		WITH s AS MATERIALIZED (SELECT snapshot_id AS id, snapshot_time::TIMESTAMPTZ AS time FROM ducklake_snapshot),
		     last AS (SELECT coalesce(max(id), -1) AS id FROM s WHERE `+condition+`)
		SELECT s.id, s.time, s.id > last.id
		FROM s, last
		WHERE s.id >= last.id
		ORDER BY s.id LIMIT 2`,
		func(row engine.Row) error {
			var p Point
			var isAfter bool
			err := row.Scan(&p.ID, &p.Time, &isAfter)
			if !isAfter {
				before = &p
			} else if after == nil {
				after = &p
			}
			return err
		})
	return before, after, err
}

// LogEntry is what a snapshot records of itself.
type LogEntry struct {
	Point
	// ExtraInfo is empty where it holds Info.
	Author, Message, ExtraInfo string
	Info                       CommitInfo
	Changes                    []Change
	// Maintenance means that its changes only moved rows.
	Maintenance bool
	// ExpiredBefore counts the snapshots between this one and the previous that remains.
	ExpiredBefore int64
}

// LogFilter chooses entries of the log. All bounds are inclusive.
type LogFilter struct {
	Oldest, Newest int64
	// Since and Until may be nil.
	Since, Until *time.Time
	// Author, if set, is matched in any case.
	Author          string
	HideMaintenance bool
}

func (f LogFilter) conditions() (conditions []string) {
	if f.Since != nil {
		conditions = append(conditions, "time >= "+engine.Time(*f.Since))
	}
	if f.Until != nil {
		conditions = append(conditions, "time <= "+engine.Time(*f.Until))
	}
	if f.Author != "" {
		conditions = append(conditions, "lower(author) = lower("+engine.Literal(f.Author)+")")
	}
	if f.HideMaintenance {
		conditions = append(conditions, "(NOT "+IsMaintenance("c")+" OR commit_extra_info = '"+StepInfo(EraseStep)+"')")
	}
	return conditions
}

// PageStart returns the id of the oldest among the newest so many snapshots up to an id, or 0 if there are fewer.
func (s Snapshots) PageStart(ctx context.Context, newest int64, size int) (id int64, err error) {
	db := s.sql
	oldest := db.Native(fmt.Sprintf("SELECT snapshot_id FROM %s WHERE snapshot_id <= %d ORDER BY snapshot_id DESC LIMIT 1 OFFSET %d",
		db.NativeTable("ducklake_snapshot"), newest, size-1))
	err = db.Get(ctx, "SELECT coalesce(max(snapshot_id::BIGINT), 0) FROM "+oldest, &id)
	return id, err
}

// Log calls each for the entries that meet a filter, newest first. It fetches only the filter's range of ids.
func (s Snapshots) Log(ctx context.Context, filter LogFilter, each func(LogEntry)) error {
	db := s.sql
	inRange := fmt.Sprintf("snapshot_id BETWEEN %d AND %d", filter.Oldest, filter.Newest)
	// The snapshot before the range tells how many have expired in between.
	times := db.Native(fmt.Sprintf(`
		SELECT snapshot_id, snapshot_time FROM %s
		WHERE snapshot_id <= %d AND snapshot_id >= coalesce((SELECT max(snapshot_id) FROM %[1]s WHERE snapshot_id < %[3]d), 0)`,
		db.NativeTable("ducklake_snapshot"), filter.Newest, filter.Oldest))
	changes := db.Native("SELECT * FROM " + db.NativeTable("ducklake_snapshot_changes") + " WHERE " + inRange)
	return db.Select(ctx, `
		SELECT snapshot_id, time, expired, coalesce(author, ''), coalesce(commit_message, ''), coalesce(commit_extra_info, ''),
		       coalesce(changes_made, ''), `+IsMaintenance("c")+`
		FROM (SELECT *, snapshot_id - 1 - lag(snapshot_id, 1, -1) OVER (ORDER BY snapshot_id) AS expired
		      FROM (SELECT snapshot_id::BIGINT AS snapshot_id, snapshot_time::TIMESTAMPTZ AS time FROM `+times+`))
		LEFT JOIN (SELECT * REPLACE (snapshot_id::BIGINT AS snapshot_id) FROM `+changes+`) c USING (snapshot_id)
		WHERE `+strings.Join(append(filter.conditions(), inRange), " AND ")+`
		ORDER BY snapshot_id DESC`,
		func(row engine.Row) error {
			var e LogEntry
			var recorded string
			err := row.Scan(&e.ID, &e.Time, &e.ExpiredBefore, &e.Author, &e.Message, &e.ExtraInfo, &recorded, &e.Maintenance)
			if err != nil {
				return err
			}
			if info, ok := ParseCommitInfo(e.ExtraInfo); ok {
				e.Info, e.ExtraInfo = info, ""
			}
			e.Changes = ParseChanges(recorded)
			each(e)
			return nil
		})
}

// plainKinds has the word for each kind of change that does not keep its own.
var plainKinds = map[string]string{
	InsertedInto:           "inserted",
	"inlined_insert":       "inserted",
	DeletedFrom:            "deleted",
	"inlined_delete":       "deleted",
	InlineFlush:            "flushed",
	"flushed_inlined":      "flushed",
	MergeAdjacent:          "compacted",
	"rewrite_delete":       "compacted",
	"compacted_table":      "compacted",
	"created_scalar_macro": "created_macro",
	"created_table_macro":  "created_macro",
	"dropped_scalar_macro": "dropped_macro",
	"dropped_table_macro":  "dropped_macro",
}

// KindOf says what one of the entry's changes did, with one word for all that the format has for the same thing.
func (e LogEntry) KindOf(change Change) string {
	kind := cmp.Or(plainKinds[change.Kind], change.Kind)
	// lakectl records both kinds for either step, and says which it was.
	step := StepOf(e.ExtraInfo)
	switch {
	case step == "repair" && kind != "deleted":
		return "repaired"
	case step == RetentionStep:
		return "deleted"
	case step == EraseStep:
		return "erased"
	case step == "flush" && e.Maintenance:
		return "flushed"
	case step != "" && e.Maintenance:
		return "compacted"
	}
	return kind
}

// RowsChanged returns the table that one of the entry's changes inserted into or deleted from, if it did either.
func (e LogEntry) RowsChanged(change Change) (table int64, ok bool) {
	kind := e.KindOf(change)
	table, err := strconv.ParseInt(change.Object, 10, 64)
	return table, err == nil && (kind == "inserted" || kind == "deleted")
}

// NeverUpdates reports whether lakectl has made the snapshot in a way in which a row's id says nothing of an update.
func (e LogEntry) NeverUpdates() bool {
	return StepOf(e.ExtraInfo) != "" || len(e.Info.Reverts)+len(e.Info.Restored) > 0
}

// MayBeFlush reports whether the entry could be the extension's flush of inlined deletes,
// which it records as a delete, with nothing else but flushes beside it.
func (e LogEntry) MayBeFlush() bool {
	isOther := func(c Change) bool { return c.Kind != DeletedFrom && c.Kind != InlineFlush }
	return e.ExtraInfo == "" && !slices.ContainsFunc(e.Changes, isOther)
}
