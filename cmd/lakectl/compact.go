package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newCompactCommand(a *app) *cobra.Command {
	var tasks taskFlags
	cmd := stepCommand(a, maintenance.Compact, &cobra.Command{
		Use:   "compact",
		Short: "Merge small files, and rewrite those with many deletes",
		Long: `Merge small files, and rewrite those with many deletes.

The worst tables come first. Each batch is checked against the rows that were
read and committed on its own, so a run may be stopped at any time. The files
that it replaces are queued for cleanup.

--rewrite and --cluster change how a table's rows lie in its files, so that
queries read less. Every retained snapshot keeps its rows and row ids.

--emit-tasks prints the plan as tasks, which --tasks does on any machine. A task
may be done twice, late, or beside its twin: one that is stale is skipped.`,
		Example: `  lakectl compact
  lakectl compact --table orders --target-size 128MB --delete-threshold 0.2
  lakectl compact --max-duration 10m --quiet-for 1h
  lakectl compact --table orders --where "id >= 1000"
  lakectl compact --table orders --rewrite --cluster
  lakectl compact --emit-tasks > tasks.jsonl
  lakectl compact --tasks tasks.jsonl`,
	},
		(*cli.MaintenanceFlags).AddTables,
		(*cli.MaintenanceFlags).AddCompact,
		(*cli.MaintenanceFlags).AddLayout,
		(*cli.MaintenanceFlags).AddDeleteExternal,
		tasks.add)
	compact := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case tasks.emit:
			return tasks.runEmit(a, cmd)
		case cmd.Flags().Changed("tasks"):
			return tasks.run(a, cmd)
		}
		return compact(cmd, args)
	}
	return cmd
}
