package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func newMigrateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "migrate",
		Short:   "Bring in tables of other formats, or move the catalog",
		Example: "  lakectl migrate iceberg warehouse/orders\n  lakectl migrate catalog --to postgres://etl@db/lake",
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
	flags.StringVar((*string)(&f.Verify), "verify", "files", "`CHECK` the files, or the rows as well, or none")
	flags.StringVar(&a.flags.Author, "author", "", "say who, in the audit log (default your user name)")
	addDryRun(cmd, &f.dryRun)
	_ = cmd.RegisterFlagCompletionFunc("verify", cobra.FixedCompletions([]string{"files", "rows", "none"}, cobra.ShellCompDirectiveNoFileComp))
}

// addHistory is for the sources that have one.
func (f *importFlags) addHistory(cmd *cobra.Command) {
	cmd.Flags().Var((*historyFlag)(&f.History), "history", "bring all snapshots, the current one, or the newest N (`all|current|N`)")
	cmd.Flags().BoolVar(&f.Resync, "resync", false, "accept a source that was rolled back, and take its present state")
	_ = cmd.RegisterFlagCompletionFunc("history", cobra.FixedCompletions([]string{"all", "current"}, cobra.ShellCompDirectiveNoFileComp))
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
	f.Author, f.Progress = a.author(), a.console.Progress
	migration, err := migrate.Plan(cmd.Context(), lake, source, f.Options)
	if err != nil {
		return err
	}
	if err = migration.Err(); !f.dryRun {
		err = migration.Apply(cmd.Context())
	}
	return a.report(cmd, migration, err, func(t *ui.Text) { showMigration(t, migration, f.dryRun) })
}

var plannedStatus = map[migrate.Status]string{migrate.Imported: "to import", migrate.CaughtUp: "to catch up", migrate.UpToDate: "up to date", migrate.Failed: "refused"}
var finalStatus = map[migrate.Status]string{migrate.Imported: "imported", migrate.CaughtUp: "caught up", migrate.UpToDate: "up to date", migrate.Failed: "failed"}

func showMigration(t *ui.Text, m *migrate.Migration, dryRun bool) {
	status := finalStatus
	if dryRun {
		status = plannedStatus
	}
	t.Table([]string{"table", "status", "snapshots", "files", "bytes", "copied", "rows", "verified"}, func(l *ui.Listing) {
		for _, table := range m.Tables {
			verified := string(table.Verified)
			if table.Verified == migrate.NotVerified {
				verified = "not verified"
			}
			name := table.Name
			if table.Kind != "table" {
				name += " (" + table.Kind + ")"
			}
			l.Add(name, status[table.Status], ui.Count(table.Snapshots), ui.Count(table.Files), ui.Bytes(table.Bytes),
				ui.Count(table.CopiedFiles), ui.Count(table.Rows), verified)
		}
	})
	following := false
	for _, table := range m.Tables {
		following = following || table.Following
		if len(table.Notes)+len(table.Tags) == 0 && table.Error == "" {
			continue
		}
		t.Heading("%s", table.Name)
		if table.Error != "" {
			t.Bad("  %s", table.Error)
		}
		if table.Hint != "" {
			t.Line("  %s", table.Hint)
		}
		for _, tag := range table.Tags {
			t.Line("  - tag %s", tag)
		}
		for _, note := range table.Notes {
			t.Line("  - %s", note)
		}
	}
	if len(m.Notes) > 0 || following {
		t.Heading("Notes")
	}
	for _, note := range m.Notes {
		t.Line("  - %s", note)
	}
	if following {
		t.Line("  - Run this again to bring what is new, and with --finish to cut over. Until then, write only to the source; compaction leaves these tables alone.")
	}
}
