package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/fleet"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// requestFlags are those of lakectl's checkpoint and of its compaction, and say how the work is handed out.
type requestFlags struct {
	cli.CheckpointFlags
	parallel      int
	workerTimeout cli.DurationFlag
}

func (f *requestFlags) add(cmd *cobra.Command) {
	f.Add(cmd)
	f.AddLayout(cmd)
	f.Backup.Add(cmd)
	cli.AddDryRun(cmd, &f.DryRun)
	cmd.Flags().IntVar(&f.parallel, "parallel", 128, "hand out up to `N` tasks at once; give at least all workers' slots")
	cmd.Flags().Var(&f.workerTimeout, "worker-timeout", "give a task to another worker after this long without a heartbeat (default 30s)")
}

// request has neither a lake nor options yet.
func (f *requestFlags) request() (fleet.Request, error) {
	request := fleet.Request{Parallel: f.parallel, WorkerTimeout: 30 * time.Second}
	if f.workerTimeout.Value != nil {
		request.WorkerTimeout = *f.workerTimeout.Value
	}
	if request.Parallel < 1 || request.Parallel > fleet.MostParallel {
		return request, problem.Usage("--parallel is %d", request.Parallel).Hint("give from 1 to %d", fleet.MostParallel)
	}
	if request.WorkerTimeout < fleet.LeastWorkerTimeout {
		return request, problem.Usage("--worker-timeout is too short for a heartbeat").Hint("give %v or more", fleet.LeastWorkerTimeout)
	}
	return request, nil
}

func newCheckpointCommand(a *app) *cobra.Command {
	var flags requestFlags
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Have the workers flush, expire, compact and clean up",
		Long: `Have the workers take a checkpoint, and wait for its report.

The flags, the report and the exit codes are those of 'lakectl checkpoint'.
Ctrl-C cancels the checkpoint. If this command is killed the checkpoint goes on,
and the same command waits for it again. A dry run needs no Temporal.`,
		Example: `  lakectl-fleet checkpoint --retain 7d
  lakectl-fleet checkpoint --table events --cluster --max-duration 6h`,
		Args: cli.ArgsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := flags.request()
			if err != nil {
				return err
			}
			var server fleet.Server
			if !flags.DryRun {
				if server, err = a.server(cmd); err != nil {
					return err
				}
			}
			take := func(ctx context.Context, lake *ducklake.Lake, options maintenance.Options) (*maintenance.Report, error) {
				request.Options = options
				if err := request.Bind(ctx, lake); err != nil {
					return nil, err
				}
				if flags.DryRun {
					return flags.Here(ctx, lake, options)
				}
				return fleet.Checkpoint(ctx, server, request, a.Notify)
			}
			return flags.Run(a.App, cmd, take)
		},
	}
	flags.add(cmd)
	return cmd
}
