package main

import (
	"github.com/spf13/cobra"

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
	}, (*maintenanceFlags).addTables, (*maintenanceFlags).addCompact, (*maintenanceFlags).addLayout, (*maintenanceFlags).addDeleteExternal,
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

func (f *maintenanceFlags) addCompact(cmd *cobra.Command) {
	cmd.Flags().Var(&f.targetSize, "target-size", "merge files up to this size (default the table's target_file_size, or 512MiB)")
	cmd.Flags().Float64Var(&f.deleteThreshold, "delete-threshold", 0,
		"rewrite a file once this `SHARE` of it is deleted (default the table's rewrite_delete_threshold, or 0.95)")
	cmd.Flags().Var(&f.maxDuration, "max-duration", "start no batch after compacting for this long")
	cmd.Flags().Var(&f.quietFor, "quiet-for", "compact no partition that was written to within this time")
}

func (f *maintenanceFlags) addLayout(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Where, "where", "", "only files that may hold rows for which this SQL `EXPR` is true")
	cmd.Flags().BoolVar(&f.Rewrite, "rewrite", false,
		"also rewrite files without the table's partitioning, sort order or Parquet options, and split those far too large")
	cmd.Flags().BoolVar(&f.Cluster, "cluster", false, "also rewrite files that overlap on the sort order into disjoint ranges")
}
