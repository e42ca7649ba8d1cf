package main

import (
	"strings"

	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// writeErasure is a receipt for people. deletedRecent means that files which were in use may just have been deleted.
func writeErasure(t *ui.Text, e *maintenance.Erasure, deletedRecent bool) {
	for _, sample := range e.Sample {
		writeErasedRows(t, sample)
	}
	rows := ui.Plural(e.Rows, "row")
	if e.Versions > e.Rows {
		rows += " in " + ui.Plural(e.Versions, "version")
	}
	switch {
	case e.DryRun && e.Resumed:
		t.Good("No row matches now. Would go on with the erasure %s, which took %s from %s.", e.ID, rows, e.Table)
	case e.Resumed && e.Rows > 0:
		t.Good("Went on with the erasure that took %s from every snapshot of %s.", rows, e.Table)
	case e.Rows == 0:
		t.Line("No row of %s matches in any snapshot.", e.Table)
	default:
		t.Good("%s %s from every snapshot of %s.", tense(e.DryRun, "Would erase", "Erased"), rows, e.Table)
	}
	if e.DryRun {
		t.Fields("files to write again", ui.Count(len(e.Files)), "files read", ui.Count(e.FilesRead))
	} else {
		writeReceiptFields(t, e)
	}
	for _, note := range e.Notes {
		t.Line("%s", note)
	}
	if deletedRecent && e.FilesDeleted > 0 {
		t.Line("A query that was reading the old files may fail, and can be run again.")
	}
	writeRemains(t, e, true, tense(e.DryRun, "Would be left to clean", "Left to clean"))
	writeRemains(t, e, false, "Beyond lakectl's reach")
	if e.Finished != nil && e.Rows > 0 {
		t.Good("The erased rows are in no file that the lake owns, and nowhere in its catalog.")
	}
}

func writeReceiptFields(t *ui.Text, e *maintenance.Erasure) {
	t.Fields(
		"erasure", e.ID,
		"time", (*ui.Exact)(e.Time),
		"author", ui.Optional(e.Author),
		"message", ui.Optional(e.Message),
		"snapshot", e.SnapshotID,
		"files replaced", ui.Count(len(e.Files)),
		"files deleted", ui.Count(e.FilesDeleted),
		"old versions deleted", ui.Optional(e.ObjectVersionsDeleted),
	)
}

func writeErasedRows(t *ui.Text, sample maintenance.ErasedRows) {
	t.Table(sample.Columns, func(list *ui.Listing) {
		list.Null = "NULL"
		for _, row := range sample.Rows {
			values := make([]any, len(row))
			for i, cell := range row {
				values[i] = cell
			}
			list.Add(values...)
		}
	})
	if sample.More > 0 {
		t.Line("... and %v more", ui.Count(sample.More))
	}
	t.Line("")
}

func writeRemains(t *ui.Text, e *maintenance.Erasure, unfinished bool, heading string) {
	for _, remain := range e.Remains {
		if remain.Unfinished != unfinished {
			continue
		}
		if heading != "" {
			t.Heading("%s", heading)
			heading = ""
		}
		t.Line("- %s: %s", strings.ReplaceAll(remain.Kind, "_", " "), remain.Place)
		t.Line("  %s", remain.Why)
		t.Line("  Next: %s", remain.Step)
	}
}
