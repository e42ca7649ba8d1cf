package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// CheckpointFlags are those of all the steps, and a checkpoint's own.
type CheckpointFlags struct {
	MaintenanceFlags
	skip        []string
	Backup      BackupFlags
	MetricsFile string
}

func (f *CheckpointFlags) Add(cmd *cobra.Command) {
	f.AddTables(cmd)
	f.AddExpire(cmd)
	f.AddCompact(cmd)
	f.AddCleanup(cmd)
	f.AddAllowRecent(cmd)
	f.AddDeleteExternal(cmd)
	cmd.Flags().StringVar(&f.MetricsFile, "metrics-file", "",
		"write how the run went to this `FILE`, for Prometheus's textfile collector")
	cmd.Flags().StringSliceVar(&f.skip, "skip", nil, "leave out a `STEP`: retention, flush, expire, compact or cleanup; repeatable")
	_ = cmd.Flags().MarkHidden("orphans") // always on here
	CompleteFlag(cmd, "skip", "retention", "flush", "expire", "compact", "cleanup")
}

func (f *CheckpointFlags) CheckpointOptions(a *App, cmd *cobra.Command) (maintenance.Options, error) {
	options, err := f.Options(a, cmd)
	for _, step := range f.skip {
		options.Skip = append(options.Skip, maintenance.Step(step))
	}
	return options, err
}

// Taker takes a checkpoint, once the lake is open and backed up.
type Taker func(context.Context, *ducklake.Lake, maintenance.Options) (*maintenance.Report, error)

// Run has the checkpoint taken, shows its report and writes its metrics.
func (f *CheckpointFlags) Run(a *App, cmd *cobra.Command, take Taker) error {
	outcome := checkpointOutcome{shard: f.shard, started: time.Now()}
	outcome.report, outcome.err = f.run(a, cmd, take)
	if f.MetricsFile == "" || f.DryRun {
		return outcome.err
	}
	settings, _ := a.Settings() // a bad configuration is the outcome
	outcome.lake = secret.Mask(settings.Catalog)
	err := writeMetrics(f.MetricsFile, outcome.metrics())
	if err != nil && outcome.err != nil {
		a.Console.Warn("%v", err)
	}
	return cmp.Or(outcome.err, err)
}

// run takes the checkpoint and shows its report.
func (f *CheckpointFlags) run(a *App, cmd *cobra.Command, take Taker) (*maintenance.Report, error) {
	options, err := f.CheckpointOptions(a, cmd)
	if err != nil {
		return nil, err
	}
	lake, err := a.Open(cmd, !f.DryRun)
	if err != nil {
		return nil, err
	}
	backup, err := f.Backup.run(a, cmd, lake, f.DryRun)
	if err != nil {
		return nil, err
	}
	report, err := take(cmd.Context(), lake, options)
	if report != nil {
		a.Console.Event(err != nil, "checkpoint ended", "report", report)
	}
	if backup != nil {
		return report, a.reportWithBackup(cmd, backup, report, err)
	}
	return report, a.ReportMaintenance(cmd, report, err)
}

// Here is the [Taker] that works in this process, or previews for a dry run.
func (f *CheckpointFlags) Here(ctx context.Context, lake *ducklake.Lake, options maintenance.Options) (*maintenance.Report, error) {
	plan, err := maintenance.PlanCheckpoint(ctx, lake, options)
	if err != nil {
		return nil, err
	}
	return PreviewOrApply(ctx, plan, f.DryRun)
}
