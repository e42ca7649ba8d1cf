package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/service"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// serviceFlags are those of a checkpoint, and say how to keep it running.
type serviceFlags struct {
	cli.CheckpointFlags
	every, fullEvery cli.DurationFlag
	listen           string
}

func newMaintainCommand(a *app) *cobra.Command {
	var flags serviceFlags
	cmd := &cobra.Command{
		Use:   "maintain",
		Short: "Stay running, and maintain the lake as it is written to",
		Long: `Stay running, and maintain the lake as it is written to.

It starts with a full checkpoint, and takes another every hour. In between it
watches the log of snapshots, and flushes and compacts the tables in which
enough has piled up. What fails is tried again later. Ctrl-C or SIGTERM ends it,
with exit code 0. A dry run shows the first checkpoint, and ends.`,
		Example: `  lakectl maintain --retain 7d
  lakectl maintain --backup backups/ --listen 127.0.0.1:9464`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			backups, err := flags.Backup.Series(cmd)
			if err != nil {
				return err
			}
			if flags.DryRun {
				return flags.Run(a.App, cmd, flags.Here)
			}
			if a.console.Format == ui.JSON {
				return problem.Usage("maintain never ends, so it cannot write one JSON document").Hint("use --format jsonl")
			}
			location, options, err := a.LakeOptions()
			if err != nil {
				return err
			}
			options.Writable = true
			open := func(ctx context.Context) (*ducklake.Lake, error) { return ducklake.Open(ctx, location, options) }
			running, err := flags.start(a, cmd, open, backups)
			if err != nil {
				return err
			}
			return running.Run(cmd.Context())
		},
	}
	flags.add(a, cmd)
	flags.Backup.AddSeries(cmd)
	addDryRun(cmd, &flags.DryRun)
	cmd.Flags().StringVar(&flags.listen, "listen", "", "serve /metrics and /healthz on this `HOST:PORT`")
	return cmd
}

func (f *serviceFlags) add(a *app, cmd *cobra.Command) {
	f.Add(cmd)
	a.completeTableFlag(cmd)
	cmd.Flags().Var(&f.every, "every", "look for new commits this often (default 2s)")
	cmd.Flags().Var(&f.fullEvery, "full-every", "take a full checkpoint, which also expires and cleans up, this often (default 1h)")
}

// start checks the flags against the lake, and begins to serve the metrics.
func (f *serviceFlags) start(
	a *app, cmd *cobra.Command, open func(context.Context) (*ducklake.Lake, error), backups *lifecycle.Backups,
) (*service.Service, error) {
	options, err := f.CheckpointOptions(a.App, cmd)
	if err != nil {
		return nil, err
	}
	log := &serviceLog{app: a, metricsFile: f.MetricsFile, noted: map[string]bool{}}
	config := service.Config{Open: open, Options: options, Tell: log.tell, Backups: backups, TellBackup: a.backupTeller(backups)}
	config.Pace = maintenance.Pace{Every: *cmp.Or(f.every.Value, new(2*time.Second)), FullEvery: *cmp.Or(f.fullEvery.Value, new(time.Hour))}
	if log.service, err = service.Start(cmd.Context(), config); err != nil {
		return nil, err
	}
	a.LimitHeap()
	if f.listen != "" {
		address, err := log.service.Listen(cmd.Context(), f.listen)
		if err != nil {
			return nil, err
		}
		a.console.Note("Serving http://%s/metrics and /healthz.", address)
	}
	a.console.Note("Maintaining the lake, with a look every %v.", config.Pace.Every)
	return log.service, nil
}

// serviceLog gives each round that did something a line on stdout, and each failure a warning.
type serviceLog struct {
	*app
	service     *service.Service
	metricsFile string
	// noted has the notes that were told, which most rounds would repeat.
	noted map[string]bool
}

var jobNames = map[service.Job]string{
	service.Look: "reading the catalog", service.Tables: "maintenance", service.Full: "the full checkpoint",
}

func (l *serviceLog) tell(event service.Event) {
	report := cmp.Or(event.Report, &maintenance.Report{})
	for _, note := range report.Notes {
		const mostNotes = 1000
		if !l.noted[note] && len(l.noted) < mostNotes {
			l.noted[note] = true
			l.console.Note("%s", note)
		}
	}
	for _, failure := range report.Failures {
		l.warn(string(failure.Step)+" of "+cmp.Or(failure.Table, "the lake"), failure.Error, failure.Hint)
	}
	switch {
	case event.Recovered:
		l.console.Note("Recovered: %s works again.", jobNames[event.Job])
	case event.Locked:
		l.console.Note("Another process has the catalog's file open. Maintenance goes on when it is free.")
	case event.Err != nil && len(report.Failures) == 0:
		l.warn(jobNames[event.Job], event.Err.Error(), problem.HintOf(event.Err))
	}
	// With --json, serve has written its one document already.
	if report.Summary() != "" && l.console.Format != ui.JSON {
		l.writeRound(event)
	}
	if l.metricsFile == "" {
		return
	}
	if err := l.service.WriteMetrics(l.metricsFile); err != nil {
		l.console.Warn("%v", err)
	}
}

func (l *serviceLog) warn(what, cause, hint string) {
	cause, _, _ = strings.Cut(cause, "\n") // A server's error may go on with its SQL.
	if hint != "" {
		cause += " (" + hint + ")"
	}
	l.console.Warn("%s failed, and will be tried again: %s", what, cause)
}

func (l *serviceLog) writeRound(event service.Event) {
	round := struct {
		Time    time.Time `json:"time"`
		Full    bool      `json:"full"`
		Seconds float64   `json:"seconds"`
		*maintenance.Report
	}{time.Now().UTC().Truncate(time.Second), event.Job == service.Full, event.Took.Round(time.Millisecond).Seconds(), event.Report}
	// Maintenance goes on even if nobody reads of it.
	_ = l.console.Report(round, ui.Outcome{}, func(t *ui.Text) {
		t.Line("%v  %s, in %.2f s", ui.Exact(round.Time), event.Report.Summary(), round.Seconds)
	})
}
