package fleet

import (
	"cmp"
	"slices"

	"github.com/lakectl/lakectl/pkg/maintenance"
)

// A report is one payload, of which Temporal takes up to 2 MB. So its lists are cut, while its totals stay whole.
const (
	mostTables  = 500
	mostRemarks = 50
	mostRanges  = 2000
)

func trim(report *maintenance.Report) {
	for _, section := range sectionsOf(report) {
		if len(section.Tables) <= mostTables {
			continue
		}
		slices.SortStableFunc(section.Tables, func(a, b maintenance.TableReport) int { return urgency[b.Status] - urgency[a.Status] })
		section.Tables = section.Tables[:mostTables]
		note(report, "Not every table is listed. The totals count them all.")
	}
	if len(report.Failures) > mostRemarks {
		report.Failures = report.Failures[:mostRemarks]
		note(report, "Not every failure is listed.")
	}
	if e := report.Expire; e != nil && len(e.Ranges) > mostRanges {
		e.Ranges = e.Ranges[:mostRanges]
		note(report, "Not every range of expired snapshots is listed.")
	}
	report.Notes = report.Notes[max(len(report.Notes)-mostRemarks, 0):]
}

// urgency orders the statuses. A table has the most urgent one of its tasks.
var urgency = map[maintenance.Status]int{maintenance.Done: 1, maintenance.Deferred: 2, maintenance.Busy: 3, maintenance.Failed: 4}

// isLeft reports whether a table with that status waits for the next checkpoint.
func isLeft(status maintenance.Status) bool { return urgency[status] > urgency[maintenance.Done] }

func sectionsOf(report *maintenance.Report) []*maintenance.TablesReport {
	return slices.DeleteFunc([]*maintenance.TablesReport{report.Flush, report.Compact}, func(r *maintenance.TablesReport) bool {
		return r == nil
	})
}

func note(report *maintenance.Report, text string) {
	if !slices.Contains(report.Notes, text) {
		report.Notes = append(report.Notes, text)
	}
}

// fail keeps the first failure of each table in a step.
func fail(report *maintenance.Report, failure maintenance.Failure) {
	same := func(f maintenance.Failure) bool { return f.Step == failure.Step && f.Table == failure.Table }
	if !slices.ContainsFunc(report.Failures, same) {
		report.Failures = append(report.Failures, failure)
	}
}

// merge adds the report of a step or of a task to the checkpoint's.
func merge(whole, part *maintenance.Report) {
	whole.Flush = cmp.Or(part.Flush, whole.Flush)
	whole.Expire = cmp.Or(part.Expire, whole.Expire)
	for _, text := range part.Notes {
		note(whole, text)
	}
	for _, failure := range part.Failures {
		fail(whole, failure)
	}
	if part.Tasks == nil {
		return
	}
	whole.Tasks.Done += part.Tasks.Done
	whole.Tasks.Stale += part.Tasks.Stale
	whole.Tasks.Busy += part.Tasks.Busy
	whole.Tasks.Left += part.Tasks.Left
	addWork(&whole.Compact.Work, part.Compact.Work)
	for _, table := range part.Compact.Tables {
		addWork(&tableOf(whole.Compact, table.Table).Work, table.Work)
		mark(whole.Compact, table.Table, table.Status, table.Reasons...)
	}
}

// mark gives a table a status, unless it has one that is as urgent.
func mark(section *maintenance.TablesReport, name string, status maintenance.Status, reasons ...string) {
	if table := tableOf(section, name); urgency[status] > urgency[table.Status] {
		table.Status = status
		table.Reasons = append([]string{}, reasons...)
	}
}

// tableOf adds the table if it is not listed. The pointer holds until the next one is added.
func tableOf(section *maintenance.TablesReport, name string) *maintenance.TableReport {
	at := slices.IndexFunc(section.Tables, func(t maintenance.TableReport) bool { return t.Table == name })
	if at < 0 {
		at = len(section.Tables)
		section.Tables = append(section.Tables, maintenance.TableReport{Table: name, Status: maintenance.Skipped, Reasons: []string{}})
	}
	return &section.Tables[at]
}

// addWork stops at zero, since a task takes back the files of earlier ones, whose answers may have been lost.
func addWork(total *maintenance.Work, more maintenance.Work) {
	total.FilesReplaced += more.FilesReplaced
	total.BytesReplaced += more.BytesReplaced
	total.FilesWritten = max(total.FilesWritten+more.FilesWritten, 0)
	total.BytesWritten = max(total.BytesWritten+more.BytesWritten, 0)
	total.HistoryFiles += more.HistoryFiles
	total.Snapshots += more.Snapshots
}
