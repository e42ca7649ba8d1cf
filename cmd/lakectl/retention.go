package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newRetentionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retention",
		Short: "Set how long a table keeps its history and its rows",
		Long: `Set how long a table keeps its history and its rows. Each checkpoint applies both.

While a lake has such rules, a plain DuckDB's CHECKPOINT expires and deletes nothing.`,
		Example: "  lakectl retention set orders --history 7y\n  lakectl retention list",
	}
	cmd.AddCommand(newRetentionSetCommand(a), newRetentionListCommand(a), newRetentionUnsetCommand(a))
	return cmd
}

func newRetentionSetCommand(a *app) *cobra.Command {
	var change maintenance.RetentionChange
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "set TABLE",
		Short: "Give a table, or every table that a glob matches, a retention of its own",
		Long: `Give a table a retention of its own, which may be longer or shorter than the
lake's. It follows the table through renames, and passes to one that replaces it.

A glob, with * and ?, also holds for tables that are made later. A table's own
rule comes before a glob's, and a more specific glob before another.

Nothing is removed until the next checkpoint.`,
		Example: `  lakectl retention set orders --history 7y
  lakectl retention set 'order*' --history 2d --dry-run`,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			change.Table = args[0]
			if change.History == nil && change.Rows == nil {
				return problem.Usage("there is nothing to set").Hint("give --history 30d, --rows COLUMN:30d, or both")
			}
			return a.changeRetention(cmd, change, dryRun)
		},
	}
	cmd.Flags().Func("history", "keep the table's history for this `duration`, such as 7y", func(text string) error {
		period, err := units.ParsePeriod(text)
		change.History = &period
		return err
	})
	const rowsUsage = "delete rows by the age of a date or timestamp, given as `COLUMN:D`, such as created_at:30d"
	cmd.Flags().Func("rows", rowsUsage, func(text string) error {
		return parseRowsRule(text, &change)
	})
	addDryRun(cmd, &dryRun)
	return cmd
}

// parseRowsRule cuts at the last colon, since a column's name may have one.
func parseRowsRule(text string, into *maintenance.RetentionChange) error {
	at := strings.LastIndexByte(text, ':')
	if at <= 0 {
		return problem.Usage("%q is not a column and a duration", text).Hint("write it as created_at:30d")
	}
	age, err := units.ParsePeriod(text[at+1:])
	into.RowsColumn, into.Rows = strings.Join(engine.SplitIdent(text[:at]), "."), &age
	return err
}

func newRetentionUnsetCommand(a *app) *cobra.Command {
	var change maintenance.RetentionChange
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "unset TABLE",
		Short: "Take away the rules of a table or a glob",
		Long: `Take away the rules of a table or a glob: both, unless a flag chooses one.

The lake's retention then holds for the table, from the next checkpoint on.
History that the table has given up does not come back.`,
		Example:           "  lakectl retention set orders --history 7y\n  lakectl retention unset orders --history",
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			change.Table = args[0]
			if !change.UnsetHistory && !change.UnsetRows {
				change.UnsetHistory, change.UnsetRows = true, true
			}
			return a.changeRetention(cmd, change, dryRun)
		},
	}
	cmd.Flags().BoolVar(&change.UnsetHistory, "history", false, "only the rule for history")
	cmd.Flags().BoolVar(&change.UnsetRows, "rows", false, "only the rule for rows")
	addDryRun(cmd, &dryRun)
	return cmd
}

func (a *app) changeRetention(cmd *cobra.Command, change maintenance.RetentionChange, dryRun bool) error {
	lake, err := a.open(cmd, !dryRun)
	if err != nil {
		return err
	}
	plan, err := maintenance.PlanRetention(cmd.Context(), lake, change)
	if err != nil {
		return err
	}
	changed, err := cli.PreviewOrApply(cmd.Context(), plan, dryRun)
	if err != nil {
		return err
	}
	return a.report(cmd, changed, nil, func(t *ui.Text) {
		t.Good("From the next checkpoint on, these rules %s:", tense(dryRun, "would hold", "hold"))
		writeRetentions(t, changed.Tables)
		for _, note := range changed.Notes {
			t.Line("%s", note)
		}
		t.Line("Nothing is removed yet. %s`lakectl checkpoint --dry-run` shows what would be.", tense(dryRun, "Once they are set, ", ""))
	})
}

func newRetentionListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show each table's retention, where it comes from, and how far back the table can be read",
		Example: "  lakectl retention list --json",
		Args:    argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			lake, err := a.open(cmd, false)
			if err != nil {
				return err
			}
			all, err := maintenance.Retentions(cmd.Context(), lake)
			if err != nil {
				return err
			}
			if a.console.ForPerson() && len(all) > 0 {
				return a.report(cmd, all, nil, func(t *ui.Text) { writeRetentions(t, all) })
			}
			list := a.console.List("table", "state", "history", "history_from", "rows", "rows_column", "rows_from",
				"oldest_snapshot_id", "oldest_time")
			list.Empty = "The lake has no tables."
			for _, r := range all {
				list.Add(r.Table, r.State, r.History, r.HistoryFrom, r.Rows, r.RowsColumn, r.RowsFrom, r.OldestSnapshot, r.OldestTime)
			}
			return list.Close()
		},
	}
}

// writeRetentions fits a terminal, by putting each source beside its rule.
func writeRetentions(t *ui.Text, all []maintenance.TableRetention) {
	from := func(source string) string {
		if source == retention.FromTable {
			return ""
		}
		return " (" + source + ")"
	}
	t.Table([]string{"table", "history", "rows", "now readable since"}, func(list *ui.Listing) {
		for _, r := range all {
			name, history, rows, oldest := r.Table, "for ever", "for ever", ""
			if r.State != retention.Present {
				name += " (" + r.State + ")"
			}
			if r.History != nil {
				history = *r.History
			}
			if r.Rows != nil {
				rows = *r.Rows + " by " + *r.RowsColumn + from(*r.RowsFrom)
			}
			if r.OldestSnapshot != nil {
				oldest = t.Sprintf("%d, %v", *r.OldestSnapshot, *r.OldestTime)
			}
			list.Add(name, history+from(r.HistoryFrom), rows, oldest)
		}
	})
}
