package maintenance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// Report says what maintenance did, or in a dry run would do. A step that was not run is nil.
type Report struct {
	DryRun bool `json:"dry_run"`
	// Retention is also nil if no table has a rule for its rows.
	Retention *RetentionReport `json:"retention,omitempty"`
	Flush     *TablesReport    `json:"flush,omitempty"`
	Expire    *ExpireReport    `json:"expire,omitempty"`
	Compact   *TablesReport    `json:"compact,omitempty"`
	Cleanup   *CleanupReport   `json:"cleanup,omitempty"`
	// Tasks is set if the compaction was done as tasks.
	Tasks    *TaskCounts `json:"tasks,omitempty"`
	Failures []Failure   `json:"failures"`
	// Notes are for people, and their wording may change.
	Notes []string `json:"notes"`
}

// Failure is a table, or without one a whole step, that could not be done.
type Failure struct {
	Step  Step   `json:"step"`
	Table string `json:"table,omitempty"`
	Error string `json:"error"`
	Hint  string `json:"hint,omitempty"`

	cause error
}

// Cause is the error itself. It is nil in a report that was read from JSON.
func (f Failure) Cause() error { return f.cause }

// TablesReport is the outcome of a flush or a compaction: the totals, and each table that had work or files left.
type TablesReport struct {
	Work
	Tables []TableReport `json:"tables"`
}

// Work counts what was moved. A plan cannot know what will be written, and
// gives one file for each task and no bytes.
type Work struct {
	// Rows and Deletes are the inlined rows and deletes that a flush took out of the catalog.
	Rows    int64 `json:"rows"`
	Deletes int64 `json:"deletes"`
	// FilesReplaced are the data files that a compaction took in.
	FilesReplaced int64 `json:"files_replaced"`
	BytesReplaced int64 `json:"bytes_replaced"`
	// FilesWritten make up the present table. HistoryFiles hold deleted rows until their snapshots expire.
	FilesWritten int64 `json:"files_written"`
	HistoryFiles int64 `json:"history_files"`
	BytesWritten int64 `json:"bytes_written"`
	// Snapshots is the number of commits. Small tasks share one, so a plan gives the most that there can be.
	Snapshots int64 `json:"snapshots"`
}

// Status is what became of a table's work.
type Status string

// The statuses. Only Failed is a failure.
const (
	Planned  Status = "planned"
	Done     Status = "done"
	Skipped  Status = "skipped"  // there was nothing that could be done
	Deferred Status = "deferred" // writers kept changing it, or time ran out
	Busy     Status = "busy"     // another run is working on it
	Failed   Status = "failed"
)

// TableReport is the outcome for one table.
type TableReport struct {
	Table  string `json:"table"`
	Status Status `json:"status"`
	Work
	// Reasons say why files or rows were left.
	Reasons []string `json:"reasons"`
}

// RetentionReport is the outcome of deleting old rows: the totals, and each table that has a rule for them.
type RetentionReport struct {
	Rows       int64       `json:"rows"`
	FilesEnded int64       `json:"files_ended"`
	Tables     []TableRows `json:"tables"`
}

// TableRows is the rows of one table whose Column is before Cutoff.
type TableRows struct {
	Table  string    `json:"table"`
	Status Status    `json:"status"`
	Column string    `json:"column"`
	Cutoff time.Time `json:"cutoff"`
	Rows   int64     `json:"rows"`
	// FilesEnded had no other rows.
	FilesEnded int64    `json:"files_ended"`
	Reasons    []string `json:"reasons"`
}

// ExpireReport is the outcome of an expiry.
type ExpireReport struct {
	// Cutoff is the earliest time to which one can still travel, if there is a retention.
	Cutoff           *time.Time `json:"cutoff"`
	SnapshotsExpired int64      `json:"snapshots_expired"`
	// Ranges holds the first and last id of each run of expired snapshots.
	Ranges        [][2]int64 `json:"ranges"`
	SnapshotsKept int64      `json:"snapshots_kept"`
	// SnapshotsPinned and SnapshotsRecent were kept only for a tag or a hold, or for having been in use within the hour.
	SnapshotsPinned int64 `json:"snapshots_pinned"`
	SnapshotsRecent int64 `json:"snapshots_recent"`
	// FilesQueued wait for cleanup. FilesReleased lie outside the data path, and were only forgotten.
	FilesQueued   int64 `json:"files_queued"`
	BytesQueued   int64 `json:"bytes_queued"`
	FilesReleased int64 `json:"files_released"`
	// TablesRemoved had been dropped, and are now gone from the history too.
	TablesRemoved int64 `json:"tables_removed"`
	// SnapshotsForTables were kept only for a table whose own retention is longer.
	SnapshotsForTables int64 `json:"snapshots_for_tables"`
	// Tables gave up history that the lake keeps for others.
	Tables []TableExpiry `json:"tables"`
}

// TableExpiry is a table that can no longer be read before the snapshot Oldest, except where a tag or a hold keeps one.
type TableExpiry struct {
	Table   string `json:"table"`
	Dropped bool   `json:"dropped"`
	Oldest  int64  `json:"oldest_snapshot_id"`
}

// CleanupReport is the outcome of a cleanup.
type CleanupReport struct {
	// FilesDeleted and BytesDeleted include the orphans.
	FilesDeleted   int64 `json:"files_deleted"`
	BytesDeleted   int64 `json:"bytes_deleted"`
	OrphansDeleted int64 `json:"orphans_deleted"`
	// FilesWaiting are too young to delete. FilesHeld are needed by a backup or an export.
	FilesWaiting int64 `json:"files_waiting"`
	FilesHeld    int64 `json:"files_held"`
	// FilesReleased left the queue and were not deleted: they are not the lake's, or it uses them again.
	FilesReleased int64 `json:"files_released"`
	// FilesUnknown lie in the data path, are not the lake's, and were left. Unknown names the first few.
	FilesUnknown int64    `json:"files_unknown"`
	Unknown      []string `json:"unknown"`
	// Paths lists, in a dry run, the files that would be deleted.
	Paths []string `json:"paths,omitempty"`
}

func newReport(s *session.Session) *Report {
	report := &Report{Failures: []Failure{}, Notes: []string{}}
	if storage.IsRelative(s.DataPath()) {
		report.note("The data path %s is relative, so each client resolves it against its own working directory.", s.DataPath())
	}
	return report
}

func (r *Report) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

func (r *Report) fail(step Step, table string, err error) {
	r.Failures = append(r.Failures, Failure{Step: step, Table: table, Error: err.Error(), Hint: problem.HintOf(err), cause: err})
}

// partial is the error for the report's failures, if it has any.
func (r *Report) partial() error {
	if len(r.Failures) == 0 {
		return nil
	}
	first := r.Failures[0]
	what := string(first.Step)
	if first.Table != "" {
		what += " of " + first.Table
	}
	if more := int64(len(r.Failures) - 1); more > 0 {
		what += " and " + units.Plural(more, "other part")
	}
	return problem.New("%s failed", what).Hint("the report says why; the rest is not affected").Kind(problem.ErrPartial)
}

// tables returns the outcomes of the flush and of the compaction.
func (r *Report) tables() (tables []TableReport) {
	for _, step := range []*TablesReport{r.Flush, r.Compact} {
		if step != nil {
			tables = append(tables, step.Tables...)
		}
	}
	return tables
}

// Summary is one line on what changed, or "" if nothing did.
func (r *Report) Summary() string {
	var parts []string
	if old := r.Retention; old != nil && old.Rows+old.FilesEnded > 0 {
		parts = append(parts, "deleted "+units.Plural(old.Rows, "old row"))
	}
	if f := r.Flush; f != nil && f.Snapshots > 0 {
		parts = append(parts, "flushed "+units.Plural(f.Rows, "row")+" and "+units.Plural(f.Deletes, "delete"))
	}
	if e := r.Expire; e != nil && e.SnapshotsExpired > 0 {
		parts = append(parts, "expired "+units.Plural(e.SnapshotsExpired, "snapshot"))
	}
	if e := r.Expire; e != nil && len(e.Tables) > 0 {
		parts = append(parts, "expired the history of "+units.Plural(len(e.Tables), "table"))
	}
	if c := r.Compact; c != nil && c.Snapshots > 0 {
		parts = append(parts, fmt.Sprintf("compacted %s into %d", units.Plural(c.FilesReplaced, "file"), c.FilesWritten))
	}
	if c := r.Cleanup; c != nil && c.FilesDeleted > 0 {
		parts = append(parts, "deleted "+units.Plural(c.FilesDeleted, "file"))
	}
	return strings.Join(parts, ", ")
}
