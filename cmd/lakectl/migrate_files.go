package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/pkg/migrate"
)

func newMigrateDeltaCommand(a *app) *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "delta SOURCE...",
		Short: "Bring in Delta tables, with their history and without copying data",
		Long: `Bring in Delta tables, with their history and without copying data.

A SOURCE is a table's folder, or a folder with tables below it, on disk or in a
bucket. It is only read. Run again, the command brings what is new.`,
		Example: `  lakectl migrate delta s3://warehouse/orders --as sales.orders --verify rows`,
		Args:    argsBetween(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runImport(a, cmd, migrate.Delta{Tables: args}, f)
		},
	}
	f.add(a, cmd)
	f.addHistory(cmd)
	return cmd
}

func newMigrateParquetCommand(a *app) *cobra.Command {
	var f importFlags
	var source migrate.Parquet
	cmd := &cobra.Command{
		Use:   "parquet SOURCE...",
		Short: "Register folders of Parquet files as tables, without copying them",
		Long: `Register folders of Parquet files as tables, without copying them.

A SOURCE is a folder or a glob in quotes, and becomes one table. Folders named
key=value become partition columns. Run again, the command adds the new files,
and reports those that have changed or vanished.`,
		Example: `  lakectl migrate parquet s3://logs/events --as web.events
  lakectl migrate parquet 'exports/**/orders-*.parquet' --as old_orders`,
		Args: argsBetween(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			source.Tables = args
			return runImport(a, cmd, source, f)
		},
	}
	f.add(a, cmd)
	cmd.Flags().BoolVar(&f.Resync, "resync", false, "also replace the files that have changed, and remove those that have vanished")
	cmd.Flags().BoolVar(&source.KeepVanished, "keep-vanished", false,
		"keep the copies of files that have vanished, beside new files of the same partition")
	cmd.MarkFlagsMutuallyExclusive("resync", "keep-vanished")
	return cmd
}

func newMigrateDuckDBCommand(a *app) *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "duckdb FILE...",
		Short: "Copy a DuckDB database's schemas, tables, views and macros",
		Long: `Copy a DuckDB database's schemas, tables, views, macros and comments.

Types and constraints that DuckLake lacks are converted where no value is lost,
and listed; otherwise that table is refused. Run again, the command replaces the
rows of the tables that have changed.`,
		Example: `  lakectl migrate duckdb shop.duckdb --verify rows --finish`,
		Args:    argsBetween(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runImport(a, cmd, migrate.DuckDB{Files: args}, f)
		},
	}
	f.add(a, cmd)
	cmd.Flags().BoolVar(&f.Resync, "resync", false, "accept a database at another path as the source of earlier runs")
	return cmd
}
