package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
)

// undoOptions are the flags that restore and revert share.
type undoOptions struct {
	message string
	dryRun  bool
}

func (o *undoOptions) add(cmd *cobra.Command, a *app) {
	a.addCommitFlags(cmd, &o.message)
	addDryRun(cmd, &o.dryRun)
}

func newRestoreCommand(a *app) *cobra.Command {
	var o undoOptions
	var request history.Restore
	var ref refFlag
	cmd := &cobra.Command{
		Use:   "restore (NAME... | --schema NAME | --all) --to REF",
		Short: "Take tables, a schema or the whole lake back to a snapshot",
		Long: `Take tables, views or macros, a schema, or the whole lake back to a snapshot.
A name may be a glob. Dropped tables and columns return too, and all that is not
named is left alone. The restore is one new snapshot, so it can itself be undone.`,
		Example: `  lakectl restore orders --to 41 --dry-run
  lakectl restore orders --to '2026-03-01 09:00' --as orders_morning
  lakectl restore 'ord*' --to 41
  lakectl restore --schema main --to 41
  lakectl restore --all --to before-migration`,
		ValidArgsFunction: a.completeTables(-1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cli.RefuseEmpty(cmd.Flags(), "as"); err != nil {
				return err
			}
			lake, err := a.open(cmd, !o.dryRun)
			if err != nil {
				return err
			}
			to, err := a.resolve(cmd, lake, ref)
			if err != nil {
				return err
			}
			request.Names, request.To = args, to.ID
			a.console.Progress("Comparing with the past", 0, 0)
			plan, err := history.PlanRestore(cmd.Context(), lake, request)
			return finishUndo(cmd, a, plan, err, o)
		},
	}
	a.addRef(cmd, &ref, "to", "the snapshot id, tag, time or age to go back to")
	cmd.Flags().BoolVar(&request.All, "all", false, "every table, view, macro and schema; those made since are dropped")
	cmd.Flags().StringArrayVar(&request.Schemas, "schema", nil, "all in the schema of this `NAME`; what was made in it since is dropped")
	cmd.Flags().StringVar(&request.As, "as", "", "restore into a new table of this `NAME`, and leave the present one")
	_ = cmd.MarkFlagRequired("to")
	o.add(cmd, a)
	return cmd
}

// finishUndo takes what planning returned, applies it unless this is a dry run, and reports.
func finishUndo(cmd *cobra.Command, a *app, plan *history.Plan, err error, o undoOptions) error {
	if plan == nil {
		return err
	}
	defer plan.Close()
	if err == nil && !o.dryRun {
		err = plan.Apply(cmd.Context(), history.CommitOptions{
			Author: a.author(), Message: o.message,
			Progress: func(table string, done, total int) { a.console.Progress("Writing "+table, int64(done), int64(total)) },
		})
	}
	if err == nil {
		err = plan.ErrConflicts()
	}
	return a.report(cmd, plan, err, func(t *ui.Text) {
		switch {
		case len(plan.Conflicts) > 0:
			// One CSV has room for one table, and the skipped rows are what is left to do.
			if errors.Is(err, problem.ErrPartial) && a.console.Format == ui.Table {
				writeSteps(t, a.console, plan)
				t.Heading("Rows that later work has touched:")
			}
			writeConflicts(t, a.console, plan.Conflicts)
		case err != nil && plan.Snapshot == nil:
		case !slices.ContainsFunc(plan.Steps, func(s history.Step) bool { return s.Action != "none" }):
			t.Good("Nothing differs, so there is nothing to do.")
		default:
			writeSteps(t, a.console, plan)
		}
	})
}

var stepColumns = []string{"object", "type", "action", "rows_added", "rows_removed", "details"}

func addStep(list *ui.Listing, s history.Step) {
	list.Add(s.Object, s.Type, s.Action, ui.Count(s.RowsAdded), ui.Count(s.RowsRemoved), s.Details)
}

func writeSteps(t *ui.Text, console *ui.Console, plan *history.Plan) {
	t.Table(headers(console, stepColumns...), func(list *ui.Listing) {
		for _, s := range plan.Steps {
			addStep(list, s)
		}
	})
	if plan.Snapshot != nil && console.Format == ui.Table {
		t.Good("Committed as snapshot %d.", *plan.Snapshot)
	}
}
