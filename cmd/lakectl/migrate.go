package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func newMigrateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "migrate",
		Short:   "Bring in tables of other formats, or move the catalog",
		Example: "  lakectl migrate iceberg warehouse/events\n  lakectl migrate catalog --to postgres://etl@db/lake",
	}
	cmd.AddCommand(
		newMigrateCatalogCommand(a),
		newMigrateIcebergCommand(a),
		newMigrateDeltaCommand(a),
		newMigrateParquetCommand(a),
		newMigrateDuckDBCommand(a),
	)
	return cmd
}

// importFlags are those of every source that goes through the importer.
type importFlags struct {
	migrate.Options
	dryRun bool
}

func (f *importFlags) add(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.As, "as", "", "call the table `SCHEMA.TABLE` in the lake")
	flags.StringVar(&f.Schema, "schema", "", "put every table in this `SCHEMA`")
	flags.BoolVar(&f.Copy, "copy", false, "give the lake its own copy of the data files, those of earlier runs too")
	flags.BoolVar(&f.Finish, "finish", false, "cut over: stop following the source, and allow compaction")
	flags.StringVar((*string)(&f.Verify), "verify", "files", "`CHECK` the files, the rows as well, only the footers, or none")
	a.addAuthor(cmd)
	addDryRun(cmd, &f.dryRun)
	completeFlag(cmd, "verify", "files", "rows", "footers", "none")
}

// addHistory is for the sources that have one.
func (f *importFlags) addHistory(cmd *cobra.Command) {
	cmd.Flags().Var((*historyFlag)(&f.History), "history", "bring all snapshots, the current one, or the newest N (`all|current|N`)")
	cmd.Flags().BoolVar(&f.Resync, "resync", false, "accept a source that was rolled back, and take its present state")
	completeFlag(cmd, "history", "all", "current")
}

type historyFlag int

func (f *historyFlag) Set(text string) error {
	n, err := strconv.Atoi(text)
	switch {
	case text == "all":
		n = 0
	case text == "current":
		n = 1
	case err != nil || n < 1:
		return problem.Usage("%q is not a length of history", text).Hint("use all, current or a positive number")
	}
	*f = historyFlag(n)
	return nil
}

func (f *historyFlag) String() string {
	if *f == 0 {
		return "all"
	}
	return strconv.Itoa(int(*f))
}

func (*historyFlag) Type() string { return "history" }

func runImport(a *app, cmd *cobra.Command, source migrate.Source, f importFlags) error {
	lake, err := a.open(cmd, !f.dryRun)
	if err != nil {
		return err
	}
	f.Author = a.author()
	f.Progress = a.console.Progress
	plan, err := migrate.PlanImport(cmd.Context(), lake, source, f.Options)
	if err != nil {
		return err
	}
	report, err := cli.PreviewOrApply(cmd.Context(), plan, f.dryRun)
	return a.report(cmd, report, err, func(t *ui.Text) { writeMigration(t, report, f.dryRun) })
}
