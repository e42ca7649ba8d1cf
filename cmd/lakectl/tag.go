package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/internal/units"
)

func newTagCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tag",
		Short: "Name snapshots and keep them from expiring",
		Long: `Name a snapshot, and keep it and its files through maintenance.

While a lake has tags, a plain DuckDB's CHECKPOINT expires and deletes nothing.`,
		Example: "  lakectl tag add before-migration\n  lakectl query \"FROM orders\" --at before-migration",
	}
	cmd.AddCommand(newTagAddCommand(a), newTagListCommand(a), newTagRemoveCommand(a))
	return cmd
}

func newTagAddCommand(a *app) *cobra.Command {
	var options history.TagOptions
	var dryRun bool
	cmd := &cobra.Command{
		Use:     "add NAME [REF]",
		Short:   "Tag a snapshot, by default the newest",
		Example: "  lakectl tag add before-migration\n  lakectl tag add q1-close 2026-04-01 --until 2033-01-01",
		Args:    argsBetween(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref := refFlag("latest")
			if len(args) == 2 {
				if err := ref.Set(args[1]); err != nil {
					return err
				}
			}
			lake, err := a.open(cmd, !dryRun)
			if err != nil {
				return err
			}
			plan, err := history.PlanTag(cmd.Context(), lake, args[0], string(ref), options)
			if err != nil {
				return err
			}
			tag, err := cli.PreviewOrApply(cmd.Context(), plan, dryRun)
			if err != nil {
				return err
			}
			return a.report(cmd, tag, nil, func(t *ui.Text) {
				t.Line("%s snapshot %d as %s.", tense(dryRun, "Would tag", "Tagged"), tag.Snapshot, tag.Name)
				t.Fields("kept until", (*ui.Exact)(tag.Until))
			})
		},
	}
	cmd.Flags().Func("until", "keep the snapshot only until this `TIME`, or for a duration such as 90d", func(text string) (err error) {
		options.Until, err = parseUntil(text)
		return err
	})
	cmd.Flags().BoolVar(&options.Move, "force", false, "move the tag if it is on another snapshot")
	addDryRun(cmd, &dryRun)
	return cmd
}

func parseUntil(text string) (time.Time, error) {
	duration, err := units.ParseDuration(text)
	if err == nil {
		return time.Now().Add(duration).Truncate(time.Second), nil
	}
	until, err := units.ParseTime(text, time.Now())
	if err != nil {
		return time.Time{}, problem.Usage("%q is not a time or a duration", text).Hint("write it as 2033-01-01 or 90d").Because(err)
	}
	return until, nil
}

func newTagListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tags",
		Example: "  lakectl tag list --json",
		Args:    argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			lake, err := a.open(cmd, false)
			if err != nil {
				return err
			}
			tags, err := history.Tags(cmd.Context(), lake)
			if err != nil {
				return err
			}
			list := a.console.List("name", "snapshot_id", "created", "until", "status")
			list.Empty = "The lake has no tags. `lakectl tag add NAME` makes one."
			for _, tag := range tags {
				list.Add(tag.Name, tag.Snapshot, tag.Created, (*ui.Exact)(tag.Until), tag.Status)
			}
			return list.Close()
		},
	}
}

func newTagRemoveCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a tag, so that its snapshot can expire",
		Example:           "  lakectl tag remove before-migration",
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTags(),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, err := a.open(cmd, !dryRun)
			if err != nil {
				return err
			}
			plan, err := history.PlanUntag(cmd.Context(), lake, args[0])
			if err != nil {
				return err
			}
			tag, err := cli.PreviewOrApply(cmd.Context(), plan, dryRun)
			if err != nil {
				return err
			}
			return a.report(cmd, tag, nil, func(t *ui.Text) {
				t.Line("%s the tag %s from snapshot %d.", tense(dryRun, "Would remove", "Removed"), tag.Name, tag.Snapshot)
			})
		},
	}
	addDryRun(cmd, &dryRun)
	return cmd
}
