package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

type diffOptions struct {
	history.TableDiff
	summary bool
}

func newDiffCommand(a *app) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff FROM [TO]",
		Short: "Compare the lake, or one table's rows, at two snapshots",
		Long: `Compare the lake at two snapshots: its schemas, tables, columns, views and macros,
and how many rows each table has gained and lost. FROM and TO are snapshot ids,
tags, times or ages, and TO defaults to the newest.

With --table, show the rows that differ and the columns that changed in each. Rows
are paired by their row ids, or by --key, which also works across a rebuild.`,
		Example: `  lakectl diff 1d
  lakectl diff before-migration latest --json
  lakectl diff 40 45 --table orders --key id
  lakectl diff 1d --table orders --key id --summary`,
		Args:              argsBetween(1, 2),
		ValidArgsFunction: a.completeTags(),
		RunE:              func(cmd *cobra.Command, args []string) error { return runDiff(cmd, a, args, o) },
	}
	cmd.Flags().StringVar(&o.Table, "table", "", "compare the rows of the table of this `NAME`")
	addKey(cmd, &o.Key)
	cmd.Flags().BoolVar(&o.summary, "summary", false, "count the table's rows, and the changes of each column, instead of showing them")
	return cmd
}

func runDiff(cmd *cobra.Command, a *app, args []string, o diffOptions) error {
	if err := cli.RefuseEmpty(cmd.Flags(), "table"); err != nil {
		return err
	}
	if o.Table == "" && (len(o.Key) > 0 || o.summary) {
		return problem.Usage("--key and --summary are for the rows of one table").Hint("name it with --table")
	}
	var ends [2]refFlag
	for i, arg := range args {
		if err := ends[i].Set(arg); err != nil {
			return err
		}
	}
	lake, from, to, err := a.openBetween(cmd, ends[0], ends[1])
	if err != nil {
		return err
	}
	a.console.Progress("Comparing", 0, 0)
	if o.Table == "" {
		return diffLake(cmd, a, lake, from, to)
	}
	o.From, o.To = from, to
	changes, err := history.DiffRows(cmd.Context(), lake, o.TableDiff)
	if err != nil {
		return err
	}
	defer changes.Close()
	if o.summary {
		return sumUpRows(cmd, a, changes)
	}
	a.noteSchemaChanges(changes.SchemaChanges)
	return changePrinter{console: a.console, changes: changes}.print(cmd.Context(), "No row differs.")
}

// objectDifference is a [history.Difference] in JSON. The counts are null where the rows could not be read.
type objectDifference struct {
	Object      string   `json:"object"`
	Type        string   `json:"type"`
	Action      string   `json:"action"`
	RowsAdded   *int64   `json:"rows_added"`
	RowsRemoved *int64   `json:"rows_removed"`
	RowsUpdated *int64   `json:"rows_updated"`
	Details     []string `json:"details"`
	OldSQL      string   `json:"old_sql,omitempty"`
	NewSQL      string   `json:"new_sql,omitempty"`
}

func diffLake(cmd *cobra.Command, a *app, lake *ducklake.Lake, from, to int64) error {
	found, err := history.Diff(cmd.Context(), lake, from, to)
	if found == nil && err != nil {
		return err
	}
	report := struct {
		From    int64              `json:"from"`
		To      int64              `json:"to"`
		Changes []objectDifference `json:"changes"`
	}{From: from, To: to}
	for _, d := range found {
		o := objectDifference{Object: d.Object, Type: d.Type, Action: d.Action, Details: d.Details, OldSQL: d.OldSQL, NewSQL: d.NewSQL}
		if d.Unread == nil {
			o.RowsAdded, o.RowsRemoved, o.RowsUpdated = &d.RowsAdded, &d.RowsRemoved, &d.RowsUpdated
		}
		report.Changes = append(report.Changes, o)
	}
	return a.report(cmd, report, err, func(t *ui.Text) { writeDifferences(t, a.console, found) })
}

func writeDifferences(t *ui.Text, console *ui.Console, found []history.Difference) {
	t.Table(headers(console, stepColumns...), func(list *ui.Listing) {
		list.Empty = "Nothing differs."
		for _, d := range found {
			if d.Type == "table" && d.Unread == nil {
				addDifference(list, d)
			} else {
				list.Add(d.Object, d.Type, d.Action, nil, nil, d.Details)
			}
		}
	})
	if console.Format != ui.Table && console.Format != ui.Markdown { // It would spoil a CSV.
		return
	}
	for _, d := range found {
		if d.OldSQL != d.NewSQL {
			t.Heading("%s %s", d.Type, d.Object)
			t.Fields("old", d.OldSQL, "new", d.NewSQL)
		}
	}
}

func addDifference(list *ui.Listing, d history.Difference) {
	if d.RowsUpdated > 0 {
		d.Details = append(slices.Clone(d.Details), "updated "+ui.Plural(d.RowsUpdated, "row"))
	}
	addStep(list, d.Step)
}

type changedColumn struct {
	Name string `json:"column"`
	Rows int64  `json:"rows"`
}

func sumUpRows(cmd *cobra.Command, a *app, changes *history.RowChanges) error {
	counts, byColumn, err := changes.Count(cmd.Context())
	if err != nil {
		return err
	}
	summary := struct {
		*history.RowChanges
		history.Counts
		Changed []changedColumn `json:"changed_columns"`
	}{RowChanges: changes, Counts: counts}
	var phrases []string
	for i, rows := range byColumn {
		if rows > 0 {
			summary.Changed = append(summary.Changed, changedColumn{changes.Columns[i].Name, rows})
			phrases = append(phrases, fmt.Sprintf("%s in %s", changes.DisplayName(i), ui.Plural(rows, "row")))
		}
	}
	noteUnpaired(a.console, changes)
	return a.report(cmd, summary, nil, func(t *ui.Text) {
		t.Table(headers(a.console, "table", "inserted", "updated", "deleted", "changed_columns", "schema_changes"), func(list *ui.Listing) {
			list.Add(changes.Table, ui.Count(counts.Inserted), ui.Count(counts.Updated), ui.Count(counts.Deleted),
				phrases, changes.SchemaChanges)
		})
	})
}
