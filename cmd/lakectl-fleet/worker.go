package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/fleet"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newWorkerCommand(a *app) *cobra.Command {
	var slots int
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Stay running, and do this lake's share of checkpoints",
		Long: `Stay running, and do this lake's share of checkpoints.

Start one on each machine. A worker may be added, stopped or killed at any time:
what it has not committed goes to another. Ctrl-C or SIGTERM ends it, with exit
code 0.`,
		Example: `  lakectl-fleet worker -c postgres://etl@db/lake --address temporal:7233
  lakectl-fleet worker --slots 4 --memory-limit 16GB`,
		Args: cli.ArgsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if slots < 1 {
				return problem.Usage("--slots is %d", slots).Hint("give 1 or more")
			}
			server, err := a.server(cmd)
			if err != nil {
				return err
			}
			location, options, err := a.LakeOptions()
			if err != nil {
				return err
			}
			options.Writable = true
			options.MemoryLimit /= int64(slots)
			a.LimitHeap()
			return fleet.Work(cmd.Context(), server, fleet.WorkerConfig{
				Open:  func(ctx context.Context) (*ducklake.Lake, error) { return ducklake.Open(ctx, location, options) },
				Slots: slots,
				Ready: func(queue string) { a.Console.Note("Waiting for work on the task queue %s.", queue) },
				Tell:  a.tell,
			})
		},
	}
	cmd.Flags().IntVar(&slots, "slots", 1, "do up to `N` tasks at once, which share --memory-limit")
	return cmd
}

// tell logs a piece of work that has changed something, or has failed.
func (a *app) tell(summary string, failures []maintenance.Failure) {
	if summary != "" {
		a.Console.Note("Done: %s.", summary)
	}
	for _, failure := range failures {
		a.Console.Warn("%s", failure.Error)
	}
}
