package main

import (
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/migrate"
)

var plannedStatus = map[migrate.Status]string{
	migrate.Imported: "to import", migrate.CaughtUp: "to catch up", migrate.UpToDate: "up to date", migrate.Failed: "refused",
}

var finalStatus = map[migrate.Status]string{
	migrate.Imported: "imported", migrate.CaughtUp: "caught up", migrate.UpToDate: "up to date", migrate.Failed: "failed",
}

func writeMigration(t *ui.Text, report *migrate.Report, dryRun bool) {
	status := finalStatus
	if dryRun {
		status = plannedStatus
	}
	t.Table([]string{"table", "status", "snapshots", "files", "bytes", "copied", "rows", "verified"}, func(l *ui.Listing) {
		for _, table := range report.Tables {
			verified := string(table.Verified)
			if table.Verified == migrate.NotVerified {
				verified = "not verified"
			}
			name := table.Name
			if table.Kind != "table" {
				name += " (" + table.Kind + ")"
			}
			l.Add(name, status[table.Status], ui.Count(table.Snapshots), ui.Count(table.Files), ui.Bytes(table.Bytes),
				ui.Count(table.CopiedFiles), ui.Count(table.Rows), verified)
		}
	})
	following := false
	for _, table := range report.Tables {
		following = following || table.Following
		// The failure of an only table is the command's own error, which follows.
		if len(table.Notes)+len(table.Tags) == 0 && (table.Error == "" || len(report.Tables) == 1) {
			continue
		}
		t.Heading("%s", table.Name)
		if table.Error != "" {
			t.Bad("  %s", table.Error)
		}
		if table.Hint != "" {
			t.Line("  %s", table.Hint)
		}
		for _, tag := range table.Tags {
			t.Line("  - tag %s", tag)
		}
		for _, note := range table.Notes {
			t.Line("  - %s", note)
		}
	}
	if len(report.Notes) > 0 || following {
		t.Heading("Notes")
	}
	for _, note := range report.Notes {
		t.Line("  - %s", note)
	}
	if following {
		t.Line("  - A later run brings what is new, and one with --finish cuts over. " +
			"Until then, write only to the source; compaction leaves these tables alone.")
	}
}
