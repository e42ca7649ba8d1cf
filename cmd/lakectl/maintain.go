package main

import (
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// maintenanceFlags are the flags of checkpoint and of its steps, each of which adds its own.
type maintenanceFlags struct {
	maintenance.Options
	dryRun                     bool
	retain, grace, maxDuration durationFlag
	quietFor                   durationFlag
	targetSize                 sizeFlag
	deleteThreshold            float64
	shard                      string
}

// stepCommand completes the command of one step.
func stepCommand(a *app, step maintenance.Step, cmd *cobra.Command, groups ...func(*maintenanceFlags, *cobra.Command)) *cobra.Command {
	flags := &maintenanceFlags{}
	for _, add := range groups {
		add(flags, cmd)
	}
	addDryRun(cmd, &flags.dryRun)
	a.completeTableFlag(cmd)
	cmd.Args = argsBetween(0, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := flags.options(a, cmd)
		if err != nil {
			return err
		}
		lake, err := a.open(cmd, !flags.dryRun)
		if err != nil {
			return err
		}
		a.limitHeap()
		plan, err := maintenance.PlanStep(cmd.Context(), lake, step, options)
		if err != nil {
			return err
		}
		report, err := previewOrApply(cmd.Context(), plan, flags.dryRun)
		return a.reportMaintenance(cmd, report, err)
	}
	return cmd
}

// limitHeap keeps garbage from taking the process past its memory limit. Maintenance holds up to half of that.
func (a *app) limitHeap() {
	const tenthsOfLimit = 6
	if _, options, _ := a.lakeOptions(); options.MemoryLimit > 0 { // the lake is open, so they are sound
		debug.SetMemoryLimit(options.MemoryLimit / 10 * tenthsOfLimit)
	}
}

func (f *maintenanceFlags) addTables(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.Tables, "table", nil,
		"only this `TABLE`; repeatable, and * and ? match (default all with auto_compact on)")
	cmd.Flags().StringVar(&f.shard, "shard", "", "only this worker's share of the tables, as `I/N` with I from 0 to N-1")
}

func (f *maintenanceFlags) addAllowRecent(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.AllowRecent, "allow-recent", false,
		"also remove what was in use within the last hour; safe only if no other client is running")
}

func (f *maintenanceFlags) addDeleteExternal(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.DeleteExternal, "delete-external", false,
		"delete unneeded files outside the data path too, instead of only forgetting them")
}

func (f *maintenanceFlags) options(a *app, cmd *cobra.Command) (maintenance.Options, error) {
	options := f.Options
	options.Retain = f.retain.value
	options.Grace = f.grace.value
	options.TargetSize = int64(f.targetSize)
	if f.maxDuration.value != nil {
		options.MaxDuration = max(*f.maxDuration.value, 1) // the library takes 0 for no limit
	}
	if f.quietFor.value != nil {
		options.QuietFor = *f.quietFor.value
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
		a.console.Progress(strings.TrimSpace(fmt.Sprint(p.Step, " ", p.Table)), p.Done, p.Total)
	}
	return options, nil
}

func (a *app) reportMaintenance(cmd *cobra.Command, report *maintenance.Report, failure error) error {
	return a.report(cmd, report, failure, func(text *ui.Text) { maintenanceText{text, report}.write() })
}
