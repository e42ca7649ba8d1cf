package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// maintenanceText is a maintenance report for people: a line for each step, and below it the details.
type maintenanceText struct {
	*ui.Text
	report *maintenance.Report
}

func (t maintenanceText) write() {
	if t.report.Retention != nil {
		t.retention(t.report.Retention)
	}
	if t.report.Flush != nil {
		t.flush(t.report.Flush)
	}
	if t.report.Expire != nil {
		t.expire(t.report.Expire)
	}
	if t.report.Compact != nil {
		t.compact(t.report.Compact)
	}
	if t.report.Tasks != nil {
		t.tasks(t.report.Tasks)
	}
	if t.report.Cleanup != nil {
		t.cleanup(t.report.Cleanup)
	}
	for _, note := range t.report.Notes {
		t.Line("%s", note)
	}
	for _, failure := range t.report.Failures {
		t.Bad("%s failed: %s", strings.TrimSpace(fmt.Sprint(failure.Step, " ", failure.Table)), failure.Error)
		if failure.Hint != "" {
			t.Line("  Next: %s", failure.Hint)
		}
	}
}

func (t maintenanceText) retention(r *maintenance.RetentionReport) {
	if r.Rows == 0 {
		t.Line("No old rows %s.", Tense(t.report.DryRun, "to delete", "were deleted"))
	} else {
		t.Good("%s %s past their retention.", Tense(t.report.DryRun, "Would delete", "Deleted"), ui.Plural(r.Rows, "row"))
	}
	for _, table := range r.Tables {
		var parts []string
		switch table.Status {
		case maintenance.Done, maintenance.Planned:
			parts = append(parts, t.Sprintf("%s with %s before %v", ui.Plural(table.Rows, "row"), table.Column, ui.Exact(table.Cutoff)))
		case maintenance.Skipped:
		default:
			parts = append(parts, string(table.Status))
		}
		parts = append(parts, table.Reasons...)
		if len(parts) > 0 {
			t.Line("  %s: %s", table.Table, strings.Join(parts, "; "))
		}
	}
}

func (t maintenanceText) flush(r *maintenance.TablesReport) {
	switch rows, deletes := ui.Plural(r.Rows, "inlined row"), ui.Plural(r.Deletes, "delete"); {
	case r.Snapshots == 0:
		t.Line("%s.", t.nothing("flush", "flushed", r))
	case t.report.DryRun:
		t.Good("Would flush %s and %s.", rows, deletes)
	default:
		t.Good("Flushed %s and %s into %s (%v).", rows, deletes, ui.Plural(r.FilesWritten+r.HistoryFiles, "file"), ui.Bytes(r.BytesWritten))
	}
	t.tables(r, func(w maintenance.Work) string {
		return ui.Plural(w.Rows, "row") + ", " + ui.Plural(w.Deletes, "delete")
	})
}

func (t maintenanceText) compact(r *maintenance.TablesReport) {
	switch files := ui.Plural(r.FilesReplaced, "file"); {
	case r.Snapshots == 0:
		t.Line("%s.", t.nothing("compact", "compacted", r))
	case t.report.DryRun:
		t.Good("Would compact %s (%v) into %v.", files, ui.Bytes(r.BytesReplaced), ui.Count(r.FilesWritten))
	case r.HistoryFiles > 0:
		t.Good("Compacted %s (%v) into %v, and %v more for deleted rows that history needs (%v).",
			files, ui.Bytes(r.BytesReplaced), ui.Count(r.FilesWritten), ui.Count(r.HistoryFiles), ui.Bytes(r.BytesWritten))
	default:
		t.Good("Compacted %s (%v) into %v (%v).", files, ui.Bytes(r.BytesReplaced), ui.Count(r.FilesWritten), ui.Bytes(r.BytesWritten))
	}
	t.tables(r, func(w maintenance.Work) string {
		return fmt.Sprintf("%s into %d", ui.Plural(w.FilesReplaced, "file"), w.FilesWritten)
	})
}

func (t maintenanceText) tasks(c *maintenance.TaskCounts) {
	var parts []string
	add := func(n int64, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprint(ui.Count(n), " ", what))
		}
	}
	add(c.Done, Tense(t.report.DryRun, "to do", "done"))
	add(c.Stale, "stale")
	add(c.Busy, "busy")
	add(c.Left, "left")
	if len(parts) > 0 {
		t.Line("  tasks: %s", strings.Join(parts, ", "))
	}
}

// nothing tells having had no work from having got none done.
func (t maintenanceText) nothing(plain, past string, r *maintenance.TablesReport) string {
	for _, table := range r.Tables {
		if table.Status != maintenance.Skipped {
			return "Nothing was " + past
		}
	}
	return "Nothing to " + plain
}

func (t maintenanceText) tables(r *maintenance.TablesReport, work func(maintenance.Work) string) {
	for _, table := range r.Tables {
		var parts []string
		if table.Snapshots > 0 {
			parts = append(parts, work(table.Work))
		}
		switch table.Status {
		case maintenance.Failed:
			parts = append(parts, "failed")
		case maintenance.Deferred, maintenance.Busy:
			parts = append(append(parts, string(table.Status)), table.Reasons...)
		default:
			parts = append(parts, table.Reasons...)
		}
		if len(parts) > 0 {
			t.Line("  %s: %s", table.Table, strings.Join(parts, "; "))
		}
	}
}

func (t maintenanceText) expire(r *maintenance.ExpireReport) {
	expired := Tense(t.report.DryRun, "Would expire", "Expired")
	switch {
	case r.SnapshotsExpired > 0:
		t.Good("%s %s (%s), keeping %v.", expired, ui.Plural(r.SnapshotsExpired, "snapshot"), idRanges(r.Ranges), ui.Count(r.SnapshotsKept))
	case len(r.Tables) > 0:
		kept := ui.Plural(r.SnapshotsKept, "snapshot")
		t.Good("%s history of %s, keeping the lake's %s.", expired, ui.Plural(len(r.Tables), "table"), kept)
	default:
		t.Line("Nothing to expire; keeping %s.", ui.Plural(r.SnapshotsKept, "snapshot"))
	}
	const mostTablesShown = 10
	for _, table := range r.Tables[:min(len(r.Tables), mostTablesShown)] {
		if table.Dropped {
			t.Line("  %s (dropped): the history before snapshot %d", table.Table, table.Oldest)
		} else {
			t.Line("  %s: the history before snapshot %d", table.Table, table.Oldest)
		}
	}
	t.detail("and that of", int64(len(r.Tables)-mostTablesShown), "more table")
	t.detail("kept for a table's own retention", r.SnapshotsForTables, "snapshot")
	if r.FilesQueued > 0 {
		t.Line("  queued for cleanup: %s (%v)", ui.Plural(r.FilesQueued, "file"), ui.Bytes(r.BytesQueued))
	}
	t.detail("outside the data path, so only forgotten", r.FilesReleased, "file")
	t.detail("dropped, and now gone for good", r.TablesRemoved, "table")
	t.detail("kept by a tag or a hold", r.SnapshotsPinned, "snapshot")
}

func idRanges(ranges [][2]int64) string {
	const mostShown = 5
	var shown []string
	for _, r := range ranges[:min(len(ranges), mostShown)] {
		if r[0] == r[1] {
			shown = append(shown, fmt.Sprint(r[0]))
		} else {
			shown = append(shown, fmt.Sprintf("%d to %d", r[0], r[1]))
		}
	}
	if len(ranges) > mostShown {
		shown = append(shown, "...")
	}
	return strings.Join(shown, ", ")
}

func (t maintenanceText) cleanup(r *maintenance.CleanupReport) {
	if r.FilesDeleted == 0 {
		t.Line("Nothing to delete.")
	} else {
		t.Good("%s %s (%v).", Tense(t.report.DryRun, "Would delete", "Deleted"),
			ui.Plural(r.FilesDeleted, "file"), ui.Bytes(r.BytesDeleted))
	}
	for _, path := range r.Paths {
		t.Line("    %s", path)
	}
	t.detail("orphans among them", r.OrphansDeleted, "file")
	t.detail("too young to delete", r.FilesWaiting, "file")
	t.detail("held for a backup, an export or a server", r.FilesHeld, "file")
	t.detail("in use or not the lake's, so taken off the queue", r.FilesReleased, "file")
	t.detail("not the lake's, so left alone", r.FilesUnknown, "file")
	for _, path := range r.Unknown {
		t.Line("    %s", path)
	}
}

func (t maintenanceText) detail(what string, n int64, noun string) {
	if n > 0 {
		t.Line("  %s: %s", what, ui.Plural(n, noun))
	}
}

func (a *App) ReportMaintenance(cmd *cobra.Command, report *maintenance.Report, failure error) error {
	return a.Report(cmd, report, nil, failure, func(text *ui.Text) { maintenanceText{text, report}.write() })
}
