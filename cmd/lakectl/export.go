package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/iceberg/export"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
)

func newExportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Make tables readable in other formats",
		Example: "  lakectl export iceberg orders --to s3://bucket/iceberg",
	}
	cmd.AddCommand(newExportIcebergCommand(a))
	return cmd
}

func newExportIcebergCommand(a *app) *cobra.Command {
	var options export.Options
	var catalog icebergCatalogFlags
	var at refFlag
	var release, dryRun bool
	cmd := &cobra.Command{
		Use:   "iceberg TABLE... --to DIR",
		Short: "Write Iceberg metadata over the lake's own files",
		Long: `Write Iceberg metadata over the lake's own files, for Spark, Trino and others.

Each table goes to DIR/SCHEMA/TABLE. Only what Iceberg cannot read in place is
copied. A later run adds a snapshot. Cleanup spares the files until --release.`,
		Example: `  lakectl export iceberg sales.invoices --to s3://bucket/iceberg --register rest:https://catalog.example.com
  lakectl export iceberg --release --to s3://bucket/iceberg`,
		ValidArgsFunction: a.completeTables(-1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if release {
				return runRelease(a, cmd, args, options.To, dryRun)
			}
			if len(args) == 0 || options.To == "" {
				return problem.Usage("an export needs tables and a folder").Hint("usage: %s", cmd.UseLine())
			}
			if options.Properties, err = catalog.properties(); err != nil {
				return err
			}
			lake, err := a.open(cmd, !dryRun)
			if err != nil {
				return err
			}
			if options.At, err = a.resolve(cmd, lake, at); err != nil {
				return err
			}
			options.Tables = args
			plan, err := export.Plan(cmd.Context(), lake, options)
			if err != nil {
				return err
			}
			report, err := cli.PreviewOrApply(cmd.Context(), plan, dryRun)
			return a.report(cmd, report, err, func(t *ui.Text) { writeExport(t, report, dryRun) })
		},
	}
	cmd.Flags().StringVar(&options.To, "to", "", "write below this `DIR`, outside the lake's data path")
	cmd.Flags().StringVar(&options.Register, "register", "", "also put the tables in this `CATALOG`: rest:URL")
	cmd.Flags().BoolVar(&options.Decrypt, "decrypt", false, "allow an encrypted table, whose rows are written in the clear")
	cmd.Flags().BoolVar(&release, "release", false, "let cleanup have the files of earlier exports: all, or those of the tables and --to")
	catalog.add(cmd)
	a.addAt(cmd, &at)
	addDryRun(cmd, &dryRun)
	cmd.MarkFlagsMutuallyExclusive("release", "at")
	cmd.MarkFlagsMutuallyExclusive("release", "register")
	return cmd
}

func writeExport(t *ui.Text, report *export.Report, dryRun bool) {
	t.Table([]string{"table", "status", "rows", "files", "copied", "metadata"}, func(l *ui.Listing) {
		for _, table := range report.Tables {
			status := strings.ReplaceAll(table.Status, "_", " ")
			if dryRun && status == "exported" {
				status = "to export"
			}
			l.Add(table.Name, status, ui.Count(table.Rows), ui.Count(table.Files), ui.Count(table.CopiedFiles), table.Metadata)
		}
	})
	for _, table := range report.Tables {
		if table.Error != "" {
			t.Bad("%s: %s", table.Name, table.Error)
		}
		if table.Hint != "" && len(report.Tables) > 1 { // that of an only table follows with the command's error
			t.Line("%s: %s", table.Name, table.Hint)
		}
		for _, note := range table.Notes {
			t.Line("%s: %s", table.Name, note)
		}
	}
}

func runRelease(a *app, cmd *cobra.Command, tables []string, to string, dryRun bool) error {
	if err := cli.RefuseEmpty(cmd.Flags(), "to"); err != nil {
		return err
	}
	lake, err := a.open(cmd, !dryRun)
	if err != nil {
		return err
	}
	plan, err := export.PlanRelease(cmd.Context(), lake, tables, to)
	if err != nil {
		return err
	}
	release, err := cli.PreviewOrApply(cmd.Context(), plan, dryRun)
	if err != nil {
		return err
	}
	return a.report(cmd, release, nil, func(t *ui.Text) {
		for _, location := range release.Locations {
			t.Line("%s %s: cleanup may delete files that it names.", tense(dryRun, "Would release", "Released"), location)
		}
		if len(release.Locations) == 0 {
			t.Line("No such export holds any file.")
		}
	})
}
