package main

import (
	"time"

	"github.com/robfig/cron/v3"
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/fleet"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
)

type scheduleFlags struct {
	requestFlags
	every  cli.DurationFlag
	cron   string
	remove bool
}

// onlyOnce are the flags of a checkpoint that make no sense for every one of a schedule.
var onlyOnce = []string{"snapshot", "take-over", "metrics-file"}

func newScheduleCommand(a *app) *cobra.Command {
	var flags scheduleFlags
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Have Temporal start checkpoints by itself",
		Long: `Have Temporal start checkpoints by itself, with the flags of 'checkpoint'.

A lake has one schedule, which this replaces. A checkpoint is left out if the
one before it is still running.`,
		Example: `  lakectl-fleet schedule --every 1h --retain 7d
  lakectl-fleet schedule --cron "0 3 * * *" --backup s3://bucket/backups/
  lakectl-fleet schedule --remove`,
		Args: cli.ArgsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := flags.run(a, cmd)
			return a.Report(cmd, report, nil, err, func(t *ui.Text) { writeSchedule(t, report, flags.DryRun) })
		},
	}
	cmd.Flags().Var(&flags.every, "every", "start a checkpoint this often")
	cmd.Flags().StringVar(&flags.cron, "cron", "", "start one at the times of this cron `EXPR`, in UTC")
	cmd.Flags().BoolVar(&flags.remove, "remove", false, "remove the lake's schedule; a checkpoint that is running goes on")
	flags.add(cmd)
	for _, name := range onlyOnce {
		cmd.Flag(name).Hidden = true
	}
	return cmd
}

func (f *scheduleFlags) run(a *app, cmd *cobra.Command) (*fleet.ScheduleReport, error) {
	timing, err := f.timing(cmd)
	if err != nil {
		return nil, err
	}
	request, err := f.request()
	if err != nil {
		return nil, err
	}
	if request.Options, err = f.CheckpointOptions(a.App, cmd); err != nil {
		return nil, err
	}
	if request.Backup, err = f.Backup.Single(cmd); err != nil {
		return nil, err
	}
	server, err := a.server(cmd)
	if err != nil {
		return nil, err
	}
	lake, err := a.Open(cmd, false)
	if err != nil {
		return nil, err
	}
	if err := request.Bind(cmd.Context(), lake); err != nil {
		return nil, err
	}
	return fleet.Schedule(cmd.Context(), server, request, timing, f.DryRun)
}

// timing is nil for --remove.
func (f *scheduleFlags) timing(cmd *cobra.Command) (*fleet.Timing, error) {
	for _, name := range onlyOnce {
		if cmd.Flags().Changed(name) {
			return nil, problem.Usage("--%s is not for a schedule", name).Hint("give it to `lakectl-fleet checkpoint`")
		}
	}
	every, hasCron := f.every.Value != nil, f.cron != ""
	switch {
	case f.remove && !every && !hasCron:
		return nil, nil
	case f.remove || every == hasCron:
		return nil, problem.Usage("a schedule needs exactly one of --every, --cron and --remove").Hint("give one, such as --every 1h")
	case hasCron && neverFires(f.cron):
		return nil, problem.Usage("the cron expression %q names no day that exists", f.cron).Hint("check its day and month")
	case hasCron:
		return &fleet.Timing{Cron: f.cron}, nil
	case *f.every.Value < time.Second:
		return nil, problem.Usage("--every is less than a second").Hint("give one such as 1h")
	}
	return &fleet.Timing{Every: *f.every.Value}, nil
}

// neverFires leaves an expression that it cannot read to Temporal, which knows more forms.
func neverFires(expression string) bool {
	schedule, err := cron.ParseStandard(expression)
	return err == nil && schedule.Next(time.Now()).IsZero()
}

func writeSchedule(t *ui.Text, report *fleet.ScheduleReport, dryRun bool) {
	switch report.Change {
	case fleet.Unchanged:
		t.Line("The lake has no schedule.")
		return
	case fleet.Created:
		t.Good("%s the lake's schedule.", cli.Tense(dryRun, "Would create", "Created"))
	case fleet.Replaced:
		t.Good("%s the lake's schedule.", cli.Tense(dryRun, "Would replace", "Replaced"))
	case fleet.Removed:
		t.Good("%s the lake's schedule.", cli.Tense(dryRun, "Would remove", "Removed"))
	}
	t.Line("  id: %s", report.ID)
	if report.Next != nil {
		t.Line("  next checkpoint: %v", ui.Exact(*report.Next))
	}
}
