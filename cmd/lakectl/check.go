package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// findingsOnScreen bounds how many of one kind a terminal shows.
const findingsOnScreen = 10

func newCheckCommand(a *app) *cobra.Command {
	var options check.Options
	var repair, dryRun bool
	var message string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the catalog against itself and against storage",
		Long: `Check the catalog against itself and against storage, at every retained snapshot.
It works on a lake that DuckDB cannot open.

--repair mends what has exactly one right answer, and saves the catalog rows
that it changes. The exit code is 0 when all is sound or was mended, else 4.

--deep reads every file, and notices a changed byte. For that it records the
checksum of each sound file that has none, if it may write to the catalog.`,
		Example: `  lakectl check
  lakectl check --deep --json
  lakectl check --repair --dry-run`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.DropLostRows && !repair {
				return problem.Usage("--drop-lost-rows is part of a repair").
					Hint("add --repair, and --dry-run to see what would be given up")
			}
			if options.AcceptChangedFiles && (!repair || !options.Deep) {
				return problem.Usage("--accept-changed-files is part of a deep repair").
					Hint("add --deep --repair, and --dry-run to see what would be accepted")
			}
			lake, err := a.open(cmd, repair && !dryRun)
			if err != nil {
				return err
			}
			options.Progress = a.console.Progress
			report, err := check.Run(cmd.Context(), lake, options)
			if err != nil {
				return err
			}
			if !dryRun {
				err = a.applyCheck(cmd, lake, report, repair, message)
			}
			return a.report(cmd, report, cmp.Or(err, report.Err()), func(t *ui.Text) { writeCheck(t, a.console, report) })
		},
	}
	cmd.Flags().BoolVar(&options.Deep, "deep", false, "also read every file, and hold it against its checksum and statistics")
	cmd.Flags().BoolVar(&repair, "repair", false, "mend what has exactly one right answer")
	cmd.Flags().BoolVar(&options.DropLostRows, "drop-lost-rows", false,
		"with --repair, give up the rows of data files that are missing or unreadable")
	cmd.Flags().BoolVar(&options.AcceptChangedFiles, "accept-changed-files", false,
		"with --deep --repair, take files as they are that differ from their checksum or statistics")
	a.addCommitFlags(cmd, &message)
	addDryRun(cmd, &dryRun)
	return cmd
}

// applyCheck does the writing that follows a check.
func (a *app) applyCheck(cmd *cobra.Command, lake *ducklake.Lake, report *check.Report, repair bool, message string) error {
	if repair {
		if err := report.Repair(cmd.Context(), a.author(), message); err != nil {
			return err
		}
	}
	if !report.HasNewChecksums() {
		return nil
	}
	return a.recordChecksums(cmd, lake, report)
}

// recordChecksums opens the lake for writing only now, so that a long check locks no reader out and needs no right to write.
func (a *app) recordChecksums(cmd *cobra.Command, checked *ducklake.Lake, report *check.Report) error {
	if err := checked.Close(); err != nil {
		return err
	}
	lake, err := a.open(cmd, true)
	if err == nil {
		err = errors.Join(report.RecordChecksums(cmd.Context(), lake), lake.Close())
	}
	if err != nil && !errors.Is(err, lifecycle.ErrReadOnly) && cmd.Context().Err() == nil {
		report.ChecksumsRecorded = 0
		a.console.Note("The checksums of new files could not be recorded: %v.", err)
	}
	return context.Cause(cmd.Context())
}

func writeCheck(t *ui.Text, console *ui.Console, report *check.Report) {
	if console.Format != ui.Table {
		writeFindingsTable(t, report.Findings)
		return
	}
	shown, hidden := map[string]int{}, 0
	for _, f := range report.Findings {
		shown[f.Code]++
		if console.ForPerson() && shown[f.Code] > findingsOnScreen {
			hidden++
			continue
		}
		if f.Repaired {
			t.Good("repaired: %s", f.Code)
		} else {
			t.Bad("%s: %s", f.Severity, f.Code)
		}
		t.Fields("  table", f.Table, "  path", f.Path, "  problem", f.Problem, "  affects", f.Affects, "  to do", f.Advice)
		t.Line("")
	}
	if hidden > 0 {
		t.Line("And %s of these kinds; --json lists them all.", ui.Plural(hidden, "more finding"))
	}
	if report.SavedIn != "" {
		t.Line("The rows as they were are in the catalog's table %s, with repair_id %s.", report.SavedIn, report.RepairID)
	}
	if report.ChecksumsRecorded > 0 {
		t.Line("Recorded the first checksum of %s.", ui.Plural(report.ChecksumsRecorded, "file"))
	}
	if report.Sound {
		how := "checked"
		if report.Deep {
			how = "read in full"
		}
		t.Good("The lake is sound: %s %s.", ui.Plural(report.FilesChecked, "file"), how)
	}
}

func writeFindingsTable(t *ui.Text, findings []check.Finding) {
	columns := []string{"code", "severity", "table", "path", "problem", "affects", "advice", "repairable", "repaired"}
	t.Table(columns, func(list *ui.Listing) {
		for _, f := range findings {
			table, path := ui.Optional(f.Table), ui.Optional(f.Path)
			list.Add(f.Code, f.Severity, table, path, f.Problem, f.Affects, f.Advice, f.Repairable, f.Repaired)
		}
	})
}
