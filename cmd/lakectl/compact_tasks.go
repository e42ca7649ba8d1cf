package main

import (
	"bufio"
	"encoding/json"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// taskFlags split a compaction into its planning and its tasks.
type taskFlags struct {
	*cli.MaintenanceFlags
	emit bool
	file string
}

func (f *taskFlags) add(shared *cli.MaintenanceFlags, cmd *cobra.Command) {
	f.MaintenanceFlags = shared
	cmd.Flags().BoolVar(&f.emit, "emit-tasks", false, "print the plan as JSON Lines, one task a line, and change nothing")
	cmd.Flags().StringVar(&f.file, "tasks", "", "do the tasks in this `FILE`, or with - those on standard input")
}

func (f *taskFlags) runEmit(a *app, cmd *cobra.Command) error {
	if err := refuseBeside(cmd, "emit-tasks", "give it where the tasks are done", "tasks", "max-duration", "delete-external"); err != nil {
		return err
	}
	if format := a.console.Format; format != ui.Table && format != ui.JSONLines {
		return problem.Usage("--emit-tasks prints JSON Lines, and not %s", format).Hint("leave the format out")
	}
	options, err := f.Options(a.App, cmd)
	if err != nil {
		return err
	}
	lake, err := a.open(cmd, false)
	if err != nil {
		return err
	}
	list, err := maintenance.ListTasks(cmd.Context(), lake, options)
	if err != nil {
		return err
	}
	a.console.Done()
	out := bufio.NewWriter(a.console.Output())
	encoder := json.NewEncoder(out)
	for _, task := range list.Tasks {
		if err := encoder.Encode(task); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	noteTaskList(a.console, list)
	return nil
}

func noteTaskList(console *ui.Console, list *maintenance.TaskList) {
	if work := list.Report.Compact; len(list.Tasks) == 0 {
		console.Note("Nothing to compact.")
	} else {
		console.Note("Planned %s for %s (%v).",
			ui.Plural(int64(len(list.Tasks)), "task"), ui.Plural(work.FilesReplaced, "file"), ui.Bytes(work.BytesReplaced))
	}
	for _, table := range list.Report.Compact.Tables {
		if len(table.Reasons) > 0 {
			console.Note("  %s: %s", table.Table, strings.Join(table.Reasons, "; "))
		}
	}
	if len(list.MissingIndexes) > 0 {
		console.Note("Each task scans the catalog's rows of all files, until you run this in PostgreSQL:")
	}
	for _, statement := range list.MissingIndexes {
		console.Note("  %s;", statement)
	}
}

func (f *taskFlags) run(a *app, cmd *cobra.Command) error {
	planning := []string{"table", "shard", "target-size", "delete-threshold", "quiet-for", "where", "rewrite", "cluster"}
	if err := refuseBeside(cmd, "tasks", "give it with --emit-tasks, where the tasks are planned", planning...); err != nil {
		return err
	}
	options, err := f.Options(a.App, cmd)
	if err != nil {
		return err
	}
	// They are read first, since whoever prints them may have the catalog's file open until then.
	tasks, err := f.read(a)
	if err != nil {
		return err
	}
	lake, err := a.open(cmd, !f.DryRun)
	if err != nil {
		return err
	}
	a.LimitHeap()
	plan, err := maintenance.PlanTasks(cmd.Context(), lake, tasks, options)
	if err != nil {
		return err
	}
	report, err := cli.PreviewOrApply(cmd.Context(), plan, f.DryRun)
	return a.ReportMaintenance(cmd, report, err)
}

func (f *taskFlags) read(a *app) ([]maintenance.Task, error) {
	if f.file == "-" {
		return maintenance.ReadTasks(a.Stdin)
	}
	file, err := os.Open(f.file)
	if err != nil {
		return nil, problem.New("cannot read the tasks: %v", err).Hint("check the path given to --tasks").Because(err)
	}
	defer file.Close()
	return maintenance.ReadTasks(file)
}

// refuseBeside finds a flag that would have no effect beside the given one.
func refuseBeside(cmd *cobra.Command, given, hint string, others ...string) error {
	for _, other := range others {
		if cmd.Flags().Changed(other) {
			return problem.Usage("--%s does not go with --%s", other, given).Hint("%s", hint)
		}
	}
	return nil
}
