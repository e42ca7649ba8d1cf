package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func newRevertCommand(a *app) *cobra.Command {
	var o undoOptions
	var request history.Revert
	cmd := &cobra.Command{
		Use:   "revert ID",
		Short: "Undo one commit's row changes, and keep later work",
		Long: `Undo the row changes of one snapshot, as a new snapshot, and keep later work.
Here "latest" means the newest commit that is not maintenance.

If later work touched the same rows, nothing is changed and those rows are listed.
With --skip-conflicts they stay as they are, the other rows are undone, and the
exit code is 3.`,
		Example: "  lakectl revert 42 --dry-run\n  lakectl revert 42 -m \"The delete lacked its WHERE\"",
		Args:    argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var ref refFlag
			if err := ref.Set(args[0]); err != nil {
				return err
			}
			lake, err := a.open(cmd, !o.dryRun)
			if err != nil {
				return err
			}
			commit, err := a.resolveCommit(cmd, lake, ref)
			if err != nil {
				return err
			}
			a.console.Progress("Reading the commit's rows", 0, 0)
			request.Snapshot = commit.ID
			plan, err := history.PlanRevert(cmd.Context(), lake, request)
			return finishUndo(cmd, a, plan, err, o)
		},
	}
	cmd.Flags().BoolVar(&request.SkipConflicts, "skip-conflicts", false, "undo the rows that nobody has touched since, and list the others")
	o.add(cmd, a)
	return cmd
}

// resolveCommit is [app.resolve], except that latest passes over maintenance.
func (a *app) resolveCommit(cmd *cobra.Command, lake *ducklake.Lake, ref refFlag) (*ducklake.Point, error) {
	if !strings.EqualFold(strings.TrimSpace(string(ref)), "latest") {
		return a.resolve(cmd, lake, ref)
	}
	point, err := history.LatestUserCommit(cmd.Context(), lake)
	if err != nil {
		return nil, err
	}
	a.noteResolved(ref, point)
	return &point, nil
}

// conflictsOnScreen is how many of a table's conflicts a terminal shows.
const conflictsOnScreen = 20

func writeConflicts(t *ui.Text, console *ui.Console, conflicts []history.Conflict) {
	listed := map[string]int64{}
	t.Table(headers(console, "table", "row", "later", "snapshot_id"), func(list *ui.Listing) {
		for _, c := range conflicts {
			if console.ForPerson() && listed[c.Table] == conflictsOnScreen {
				continue
			}
			list.Add(c.Table, c.Row, c.Reason, c.Snapshot)
			listed[c.Table]++
		}
	})
	for _, c := range conflicts {
		more := c.Total - listed[c.Table]
		if more > 0 {
			t.Line("... and %s in %s", ui.Plural(more, "more row"), c.Table)
			listed[c.Table] = c.Total
		}
	}
}
