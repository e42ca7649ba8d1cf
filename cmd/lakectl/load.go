package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/load"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

type loadFlags struct {
	load.Request
	types                            []string
	header, unitsRow, quoted, dryRun bool
	skip, skipFooter                 int
}

func newLoadCommand(a *app) *cobra.Command {
	var f loadFlags
	cmd := &cobra.Command{
		Use:   "load TABLE FILE...",
		Short: "Load CSV, JSON, Excel or Parquet files into a table",
		Long: `Load CSV, JSON, Excel or Parquet files into a table, as one snapshot or not at all.

A FILE is a path, a folder, a glob, a URL, or - for standard input. The table is
created if it is absent; otherwise rows are appended by column name. Every value
is checked first, and each bad row is reported with its line. The commit records
the files, so that the same file is not appended twice.`,
		Example: `  lakectl load orders orders.csv -m "First import"
  lakectl load orders drops/ --once --rejects rejects.csv
  lakectl load events 's3://logs/2026/**/*.json.gz' --partition-by 'month(time)'
  lakectl load customers changes.csv --mode upsert --key id --latest-by seq --delete-when "op = 'D'"
  lakectl load sales fixed.csv --mode replace --where "day = '2026-03-14'"
  export-job | lakectl load prices - --mode replace --decimal , --date-order dmy`,
		Args:              argsBetween(2, -1),
		ValidArgsFunction: a.completeTables(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(cmd, args); err != nil {
				return err
			}
			f.Stdin = a.Stdin
			f.Author = a.author()
			return runLoad(a, cmd, f.Request, f.dryRun)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.Mode), "mode", "", "create, append, replace or upsert (default create if absent, else append)")
	flags.StringSliceVar(&f.Key, "key", nil, "the `COLUMN`s that identify a row, for an upsert")
	flags.StringVar(&f.LatestBy, "latest-by", "", "in an upsert, take for each key the row with the greatest value in this `COLUMN`")
	flags.StringVar(&f.DeleteWhen, "delete-when", "", "in an upsert, delete the keys of the rows that meet this `CONDITION`")
	flags.BoolVar(&f.DeleteMissing, "delete-missing", false, "in an upsert, delete the rows whose keys the input lacks")
	flags.StringVar(&f.Where, "where", "", "replace only the rows that meet this `CONDITION`, as all of the input's must")
	flags.BoolVar(&f.Once, "once", false, "skip the files that the table has already")
	flags.BoolVar(&f.Again, "again", false, "append files even if the table has them already")
	flags.StringVar(&f.Rejects, "rejects", "", "add bad rows to this `FILE`, load the others, and exit with 3")
	flags.StringArrayVar(&f.PartitionBy, "partition-by", nil,
		"partition a new table by this `EXPRESSION`, such as region, or day(time) for each date")
	flags.StringArrayVar(&f.SortBy, "sort-by", nil, "sort a new table's files by this `EXPRESSION`")
	flags.StringArrayVar(&f.types, "type", nil, "give a new column its type, as `COLUMN=TYPE`")
	flags.BoolVar(&f.AddColumns, "add-columns", false, "add the columns that the table lacks")
	flags.BoolVar(&f.IgnoreExtraColumns, "ignore-extra-columns", false, "leave out the columns that the table lacks")
	flags.StringVar(&f.Text.Format, "input-format", "", "read text as csv or json, whatever its name and content")
	flags.StringVar(&f.Text.Encoding, "encoding", "",
		"the files' encoding, such as windows-1252 (default UTF-8, or what a byte order mark says)")
	flags.StringVar(&f.Text.Delimiter, "delimiter", "", "the character between values, or tab (default detected)")
	flags.BoolVar(&f.header, "header", true, "the first row names the columns; --header=false if it does not")
	flags.BoolVar(&f.unitsRow, "units-row", false, "leave out the row below the header; --units-row=false if it is data")
	flags.BoolVar(&f.quoted, "quoted", true, "values may stand in double quotes; --quoted=false if a quote is mere text")
	flags.IntVar(&f.skip, "skip", 0, "leave out `N` lines above the header (default detected)")
	flags.IntVar(&f.skipFooter, "skip-footer", 0, "leave out `N` rows below the data")
	flags.StringVar(&f.Text.Decimal, "decimal", "", "the decimal mark, a point or a comma (default detected)")
	flags.StringVar(&f.Text.DateOrder, "date-order", "", "read dates such as 03/04/2026 as dmy, mdy or ymd (default detected)")
	flags.IntVar(&f.Text.SerialDates, "serial-dates", 0, "read numbers in date columns as a spreadsheet's days since `YEAR` 1900 or 1904")
	flags.StringArrayVar(&f.Text.Nulls, "null", nil, "read this `TEXT` as a missing value")
	flags.StringVar(&f.Text.Sheet, "sheet", "", "read the sheet with this `NAME` of a workbook (default its only one)")
	addAssert(cmd, &f.Assert)
	a.addCommitFlags(cmd, &f.Message)
	addDryRun(cmd, &f.dryRun)
	completeFlag(cmd, "mode", "create", "append", "replace", "upsert")
	completeFlag(cmd, "input-format", "csv", "json")
	completeFlag(cmd, "date-order", "dmy", "mdy", "ymd")
	completeFlag(cmd, "serial-dates", "1900", "1904")
	return cmd
}

// complete fills in what the request does not take straight from a flag.
func (f *loadFlags) complete(cmd *cobra.Command, args []string) error {
	f.Table = args[0]
	f.Sources = args[1:]
	f.Types = map[string]string{}
	for _, pair := range f.types {
		i := strings.LastIndexByte(pair, '=')
		if i <= 0 {
			return problem.Usage("--type %s names no column", pair).Hint("write COLUMN=TYPE, such as zip=VARCHAR")
		}
		f.Types[pair[:i]] = pair[i+1:]
	}
	// An unset variable in a script must not turn the replace of one day into that of all.
	for _, name := range []string{"where", "delete-when", "latest-by", "rejects", "sheet"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return problem.Usage("--%s is empty", name).Hint("give it a value, or leave it out")
		}
	}
	if cmd.Flags().Changed("header") {
		f.Text.Header = &f.header
	}
	if cmd.Flags().Changed("units-row") {
		f.Text.UnitsRow = &f.unitsRow
	}
	if cmd.Flags().Changed("quoted") {
		f.Text.Quoted = &f.quoted
	}
	if cmd.Flags().Changed("skip") {
		f.Text.Skip = &f.skip
	}
	if cmd.Flags().Changed("skip-footer") {
		f.Text.SkipFooter = &f.skipFooter
	}
	return f.Validate()
}

func runLoad(a *app, cmd *cobra.Command, request load.Request, dryRun bool) error {
	lake, err := a.OpenToQuery(cmd, !dryRun)
	if err != nil {
		return err
	}
	a.console.Progress("Reading and checking the input", 0, 0)
	plan, err := load.NewPlan(cmd.Context(), lake, request)
	if bad, ok := load.BadRowsOf(err); ok {
		return a.report(cmd, bad, err, func(*ui.Text) {})
	}
	if err != nil {
		return err
	}
	defer plan.Close()
	for _, note := range plan.Notes {
		a.console.Note("note: %s", note)
	}
	var result *load.Result
	if !dryRun || plan.NeedsTrial() {
		a.console.Progress("Writing "+ui.Plural(plan.Rows, "row"), 0, 0)
		result, err = applyLoad(cmd.Context(), lake, plan, dryRun)
	}
	if guard.FailedAssertions(err) != nil {
		return a.report(cmd, plan, err, func(*ui.Text) {})
	}
	if err != nil {
		return err
	}
	report := struct {
		*load.Plan
		*load.Result
	}{plan, result}
	return a.report(cmd, report, plan.Partial(dryRun), func(t *ui.Text) { writeLoad(t, plan, result, dryRun) })
}

func applyLoad(ctx context.Context, lake *ducklake.Lake, plan *load.Plan, dryRun bool) (*load.Result, error) {
	if !dryRun {
		result, err := plan.Apply(ctx)
		return &result, err
	}
	var result load.Result
	err := history.OnCopy(ctx, lake, func(copied *ducklake.Lake) (err error) {
		result, err = plan.Try(ctx, copied)
		return err
	})
	return &result, err
}

func writeLoad(t *ui.Text, plan *load.Plan, result *load.Result, dryRun bool) {
	if len(plan.Skipped) > 0 {
		t.Line("Skipped %s that %s has already.", ui.Plural(len(plan.Skipped), "file"), plan.Table)
	}
	if len(plan.Files) == 0 {
		t.Line("There is nothing new to load.")
		return
	}
	writeLoadOutcome(t, plan, result, dryRun)
	if result != nil && result.Stale > 0 {
		t.Line("Left out %s of which %s has a later version.", ui.Plural(result.Stale, "row"), plan.Table)
	}
	writeNewColumns(t, plan)
	if plan.Rejected == 0 {
		return
	}
	const shown = 10
	t.Line("Bad rows:")
	for _, row := range plan.BadRows[:min(shown, len(plan.BadRows))] {
		t.Line("  %s, line %d: %s", row.File, row.Line, row.Reason)
	}
	if plan.Rejected > shown {
		t.Line("  and %v more", ui.Count(plan.Rejected-shown))
	}
}

func writeLoadOutcome(t *ui.Text, plan *load.Plan, result *load.Result, dryRun bool) {
	rows := ui.Plural(plan.Rows, "row")
	if result != nil && plan.CreatesTable {
		rows = ui.Plural(result.Inserted, "row")
	}
	from := ui.Plural(len(plan.Files), "file")
	if len(plan.Files) == 1 {
		from = plan.Files[0].Path
	}
	switch {
	case dryRun && plan.CreatesTable:
		t.Line("Would create %s with %s from %s.", plan.Table, rows, from)
	case dryRun && result != nil:
		t.Line("Would insert %s, update %v and delete %v in %s from %s.",
			ui.Plural(result.Inserted, "row"), ui.Count(result.Updated), ui.Count(result.Deleted), plan.Table, from)
	case dryRun:
		t.Line("Would load %s from %s into %s (%s).", rows, from, plan.Table, plan.Mode)
	case result.SnapshotID == nil:
		t.Line("Nothing in %s changes %s. No snapshot was made.", from, plan.Table)
	case plan.CreatesTable:
		t.Good("Created %s with %s from %s (snapshot %d).", plan.Table, rows, from, *result.SnapshotID)
	case plan.Mode == load.Replace:
		t.Good("Replaced %s of %s with %s from %s (snapshot %d).",
			ui.Plural(result.Deleted, "row"), plan.Table, rows, from, *result.SnapshotID)
	case result.Deleted > 0:
		t.Good("Inserted %s, updated %v and deleted %v in %s from %s (snapshot %d).",
			ui.Plural(result.Inserted, "row"), ui.Count(result.Updated), ui.Count(result.Deleted), plan.Table, from, *result.SnapshotID)
	case plan.Mode == load.Upsert:
		t.Good("Inserted %s and updated %v in %s from %s (snapshot %d).",
			ui.Plural(result.Inserted, "row"), ui.Count(result.Updated), plan.Table, from, *result.SnapshotID)
	default:
		t.Good("Appended %s from %s to %s (snapshot %d).", rows, from, plan.Table, *result.SnapshotID)
	}
}

func writeNewColumns(t *ui.Text, plan *load.Plan) {
	var created []any
	for _, column := range plan.Columns {
		if column.New {
			created = append(created, "  "+column.Name, column.Type)
		}
	}
	if len(created) > 0 && !plan.CreatesTable {
		t.Line("New columns:")
	}
	t.Fields(created...)
}
