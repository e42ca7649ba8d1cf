package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// checkpointFlags are those of all the steps, and a checkpoint's own.
type checkpointFlags struct {
	maintenanceFlags
	skip        []string
	backup      backupFlags
	metricsFile string
}

func newCheckpointCommand(a *app) *cobra.Command {
	var flags checkpointFlags
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Flush, expire, compact and clean up",
		Long: `Run flush, expire, compact and cleanup --orphans, in that order.

It is safe to run beside writers and other checkpoints, and to kill. A table
that fails does not stop the others: the report names it, and the exit code is 3.
A dry run plans each step on the lake as it is now.`,
		Example: `  lakectl checkpoint
  lakectl checkpoint --retain 7d --dry-run
  lakectl checkpoint -q --max-duration 30m --skip cleanup`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			outcome := checkpointOutcome{shard: flags.shard, started: time.Now()}
			outcome.report, outcome.err = flags.run(a, cmd)
			if flags.metricsFile == "" || flags.dryRun {
				return outcome.err
			}
			settings, _ := a.settings() // a bad configuration is the outcome
			outcome.lake = secret.Mask(settings.Catalog)
			err := writeMetrics(flags.metricsFile, outcome.metrics())
			if err != nil && outcome.err != nil {
				a.console.Warn("%v", err)
			}
			return cmp.Or(outcome.err, err)
		},
	}
	flags.add(a, cmd)
	flags.backup.add(cmd)
	addDryRun(cmd, &flags.dryRun)
	return cmd
}

func (f *checkpointFlags) add(a *app, cmd *cobra.Command) {
	f.addTables(cmd)
	a.completeTableFlag(cmd)
	f.addExpire(cmd)
	f.addCompact(cmd)
	f.addCleanup(cmd)
	f.addAllowRecent(cmd)
	f.addDeleteExternal(cmd)
	cmd.Flags().StringVar(&f.metricsFile, "metrics-file", "",
		"write how the run went to this `FILE`, for Prometheus's textfile collector")
	cmd.Flags().StringSliceVar(&f.skip, "skip", nil, "leave out a `STEP`: flush, expire, compact or cleanup; repeatable")
	_ = cmd.Flags().MarkHidden("orphans") // always on here
	completeFlag(cmd, "skip", "flush", "expire", "compact", "cleanup")
}

func (f *checkpointFlags) checkpointOptions(a *app, cmd *cobra.Command) (maintenance.Options, error) {
	options, err := f.options(a, cmd)
	for _, step := range f.skip {
		options.Skip = append(options.Skip, maintenance.Step(step))
	}
	return options, err
}

// run takes the checkpoint and shows its report.
func (f *checkpointFlags) run(a *app, cmd *cobra.Command) (*maintenance.Report, error) {
	options, err := f.checkpointOptions(a, cmd)
	if err != nil {
		return nil, err
	}
	lake, err := a.open(cmd, !f.dryRun)
	if err != nil {
		return nil, err
	}
	backup, err := f.backup.run(a, cmd, lake, f.dryRun)
	if err != nil {
		return nil, err
	}
	report, err := planAndCheckpoint(cmd.Context(), lake, options, f.dryRun)
	if report != nil {
		a.console.Event(err != nil, "checkpoint ended", "report", report)
	}
	if backup != nil {
		return report, a.reportWithBackup(cmd, backup, report, err)
	}
	return report, a.reportMaintenance(cmd, report, err)
}

func planAndCheckpoint(ctx context.Context, lake *ducklake.Lake, options maintenance.Options, dryRun bool) (*maintenance.Report, error) {
	plan, err := maintenance.PlanCheckpoint(ctx, lake, options)
	if err != nil {
		return nil, err
	}
	return previewOrApply(ctx, plan, dryRun)
}
