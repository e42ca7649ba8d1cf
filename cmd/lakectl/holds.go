package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ui"
)

func newHoldsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "holds",
		Short:   "List and release what backups, exports and servers keep from cleanup",
		Example: "  lakectl holds list\n  lakectl holds release 3f9c2a1b",
	}
	cmd.AddCommand(newHoldsListCommand(a), newHoldsReleaseCommand(a))
	return cmd
}

func newHoldsListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the holds in force",
		Example: "  lakectl holds list --json",
		Args:    argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			lake, err := a.open(cmd, false)
			if err != nil {
				return err
			}
			holds, err := lifecycle.Holds(cmd.Context(), lake)
			if err != nil {
				return err
			}
			list := a.console.List("hold_id", "purpose", "target", "snapshot_id", "files", "created", "keep_until")
			list.Empty = "No backup or export holds any file."
			for _, h := range holds {
				list.Add(h.ID, h.Purpose, h.Target, h.SnapshotID, ui.Count(h.Files), h.Created, h.KeepUntil)
			}
			return list.Close()
		},
	}
}

func newHoldsReleaseCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:     "release ID",
		Short:   "End a hold, so that cleanup may delete its files",
		Example: "  lakectl holds release 3f9c2a1b",
		Args:    argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, err := a.open(cmd, !dryRun)
			if err != nil {
				return err
			}
			release, err := lifecycle.PlanRelease(cmd.Context(), lake, args[0])
			if err != nil {
				return err
			}
			if !dryRun {
				if err := release.Apply(cmd.Context()); err != nil {
					return err
				}
			}
			return a.report(cmd, release, nil, func(t *ui.Text) {
				t.Good("%s %s. After the next cleanup, %s may no longer be readable.",
					tense(dryRun, "Would release", "Released"), ui.Plural(release.Files, "file"), release.Target)
			})
		},
	}
	addDryRun(cmd, &dryRun)
	return cmd
}
