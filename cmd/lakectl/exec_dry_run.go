package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// differenceReport is a [history.Difference] in JSON.
type differenceReport struct {
	history.Step
	RowsUpdated int64 `json:"rows_updated"`
	Added       []any `json:"added_sample"`
	Removed     []any `json:"removed_sample"`
}

func dryRunExec(cmd *cobra.Command, a *app, lake *ducklake.Lake, sql string, options ducklake.ExecOptions) error {
	run, err := history.DryRunSQL(cmd.Context(), lake, sql, options)
	if run == nil {
		return err
	}
	report := struct {
		ducklake.ExecResult
		Changes []differenceReport `json:"changes"`
	}{ExecResult: run.ExecResult}
	for _, d := range run.Changes {
		report.Changes = append(report.Changes, differenceReport{d.Step, d.RowsUpdated, sampleObjects(d.Added), sampleObjects(d.Removed)})
	}
	return a.report(cmd, report, err, func(t *ui.Text) {
		if len(run.Changes) == 0 {
			if err == nil {
				t.Line("The script would leave the lake as it is.")
			}
			return
		}
		t.Table(headers(a.console, stepColumns...), func(list *ui.Listing) {
			for _, d := range run.Changes {
				addDifference(list, d)
			}
		})
		// Rows of other columns would spoil a CSV.
		if a.console.Format != ui.Table && a.console.Format != ui.Markdown {
			return
		}
		for _, d := range run.Changes {
			writeDiffering(t, d.Object+" would lose", d.RowsRemoved, d.Removed)
			writeDiffering(t, d.Object+" would gain", d.RowsAdded, d.Added)
		}
	})
}

func writeDiffering(t *ui.Text, what string, rows int64, sample resultset.Sample) {
	if rows == 0 {
		return
	}
	if sample.More {
		t.Heading("%s %s, such as:", what, ui.Plural(rows, "row"))
	} else {
		t.Heading("%s %s:", what, ui.Plural(rows, "row"))
	}
	writeSample(t, sample)
}
