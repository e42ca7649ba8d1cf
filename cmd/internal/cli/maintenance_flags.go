package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// MaintenanceFlags are the flags of checkpoint and of its steps, each of which adds its own.
type MaintenanceFlags struct {
	chosen                     maintenance.Options
	DryRun                     bool
	retain, grace, maxDuration DurationFlag
	quietFor                   DurationFlag
	targetSize                 SizeFlag
	deleteThreshold            float64
	shard                      string
}

func (f *MaintenanceFlags) AddTables(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.chosen.Tables, "table", nil,
		"only this `TABLE`; repeatable, and * and ? match (default all with auto_compact on)")
	cmd.Flags().StringVar(&f.shard, "shard", "", "only this worker's share of the tables, as `I/N` with I from 0 to N-1")
}

func (f *MaintenanceFlags) AddAllowRecent(cmd *cobra.Command) {
	AddAllowRecent(cmd, &f.chosen.AllowRecent)
}

func AddAllowRecent(cmd *cobra.Command, allowed *bool) {
	cmd.Flags().BoolVar(allowed, "allow-recent", false,
		"also remove what was in use within the last hour; safe only if no other client is running")
}

func (f *MaintenanceFlags) AddDeleteExternal(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.chosen.DeleteExternal, "delete-external", false,
		"delete unneeded files outside the data path too, instead of only forgetting them")
}

func (f *MaintenanceFlags) Options(a *App, cmd *cobra.Command) (maintenance.Options, error) {
	options := f.chosen
	options.Retain = f.retain.Value
	options.Grace = f.grace.Value
	options.TargetSize = int64(f.targetSize)
	if f.maxDuration.Value != nil {
		options.MaxDuration = max(*f.maxDuration.Value, 1) // the library takes 0 for no limit
	}
	if f.quietFor.Value != nil {
		options.QuietFor = *f.quietFor.Value
	}
	given := cmd.Flags().Changed
	if given("where") && options.Where == "" {
		return options, problem.Usage("--where is empty").Hint("give a condition, or leave the flag out to compact every file")
	}
	if given("delete-threshold") {
		options.DeleteThreshold = &f.deleteThreshold
	}
	if given("keep-last") && options.KeepLast < 1 {
		return options, problem.Usage("--keep-last is %d, but the newest snapshot always stays", options.KeepLast).Hint("give 1 or more")
	}
	if given("target-size") && options.TargetSize == 0 {
		return options, problem.Usage("--target-size is 0").Hint("give a size such as 512MB")
	}
	if given("shard") {
		index, count, _ := strings.Cut(f.shard, "/")
		var badIndex, badCount error
		options.Shard, badIndex = strconv.Atoi(index)
		options.Shards, badCount = strconv.Atoi(count)
		if badIndex != nil || badCount != nil || options.Shards < 1 {
			return options, problem.Usage("%q is not a shard", f.shard).Hint("write I/N, such as 0/4")
		}
	}
	options.Progress = func(p maintenance.Progress) {
		a.Console.Progress(strings.TrimSpace(fmt.Sprint(p.Step, " ", p.Table)), p.Done, p.Total)
	}
	return options, nil
}

func (f *MaintenanceFlags) AddExpire(cmd *cobra.Command) {
	cmd.Flags().Var(&f.retain, "retain",
		"keep this much history, such as 7d; a table's own retention still holds (default the lake's expire_older_than)")
	cmd.Flags().IntVar(&f.chosen.KeepLast, "keep-last", 0, "keep the newest `N` snapshots")
	cmd.Flags().Int64SliceVar(&f.chosen.Snapshots, "snapshot", nil, "expire the snapshot with this `ID`; repeatable")
	cmd.Flag("snapshot").DefValue = "" // or help says "default []"
}

func (f *MaintenanceFlags) AddCompact(cmd *cobra.Command) {
	cmd.Flags().Var(&f.targetSize, "target-size", "merge files up to this size (default the table's target_file_size, or 512MiB)")
	cmd.Flags().Float64Var(&f.deleteThreshold, "delete-threshold", 0,
		"rewrite a file once this `SHARE` of it is deleted (default the table's rewrite_delete_threshold, or 0.95)")
	cmd.Flags().Var(&f.maxDuration, "max-duration", "start no batch after compacting for this long")
	cmd.Flags().Var(&f.quietFor, "quiet-for", "compact no partition that was written to within this time")
}

func (f *MaintenanceFlags) AddLayout(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.chosen.Where, "where", "", "only files that may hold rows for which this SQL `EXPR` is true")
	cmd.Flags().BoolVar(&f.chosen.Rewrite, "rewrite", false,
		"also rewrite files without the table's partitioning, sort order or Parquet options, and split those far too large")
	cmd.Flags().BoolVar(&f.chosen.Cluster, "cluster", false, "also rewrite files that overlap on the sort order into disjoint ranges")
}

func (f *MaintenanceFlags) AddCleanup(cmd *cobra.Command) {
	cmd.Flags().Var(&f.grace, "grace", "delete only files unneeded for this long (default the lake's delete_older_than, or 2d)")
	cmd.Flags().BoolVar(&f.chosen.Orphans, "orphans", false, "also delete files that a failed write left in a table's folder")
	cmd.Flags().BoolVar(&f.chosen.AllowManyOrphans, "allow-many-orphans", false, "go on even if most of a table's folder looks orphaned")
	cmd.Flags().BoolVar(&f.chosen.TakeOver, "take-over", false, "make this catalog the owner of the data path, after a restore or a move")
}
