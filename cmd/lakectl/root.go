package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/ui"
)

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "lakectl",
		Short: "Create, fill, audit and maintain DuckLake lakes",
		Long: `Create, fill, audit and maintain DuckLake lakes.

The lake is the one named by --catalog, --lake, LAKECTL_CATALOG or lakectl.toml,
in that order, or else ./lake.ducklake.`,
		Example: `  lakectl init
  lakectl load orders orders.csv -m "First import"
  lakectl query "SELECT count(*) FROM orders" --at 1h
  lakectl checkpoint --retain 7d`,
		Version:           buildVersion(),
		PersistentPreRunE: a.start,
		SilenceErrors:     true,
		SilenceUsage:      true,
	}
	root.SetFlagErrorFunc(explainFlag)
	addGlobalFlags(root, &a.flags)

	addGroup(root, "Create and use a lake",
		newInitCommand(a),
		newLoadCommand(a),
		newQueryCommand(a),
		newExecCommand(a),
	)

	addGroup(root, "Inspect",
		newStatusCommand(a),
		newTablesCommand(a),
		newDescribeCommand(a),
		newFilesCommand(a),
		newDuCommand(a),
		newExplainCommand(a),
		newOptionsCommand(a),
	)

	addGroup(root, "Audit and undo",
		newSnapshotsCommand(a),
		newChangesCommand(a),
		newTagCommand(a),
		newRestoreCommand(a),
		newRevertCommand(a),
	)

	addGroup(root, "Maintain",
		newCheckpointCommand(a),
		newMaintainCommand(a),
		newFlushCommand(a),
		newExpireCommand(a),
		newCompactCommand(a),
		newCleanupCommand(a),
		newCheckCommand(a),
		newHoldsCommand(a),
		newUnlockCommand(a),
	)

	addGroup(root, "Move and share",
		newMigrateCommand(a),
		newExportCommand(a),
		newBackupCommand(a),
		newBackupsCommand(a),
		newRecoverCommand(a),
		newPublishCommand(a),
		newUpgradeCommand(a),
		newRelocateCommand(a),
		newServeCommand(a),
		newConnectCommand(a),
	)

	help := newHelpCommand()
	addGroup(root, "Set up",
		newExtensionsCommand(a),
		newCompletionCommand(),
		newVersionCommand(a),
		help,
	)
	root.AddCommand(newGenerateCommand())
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { cmd.Print(helpText(cmd, a.console.Width())) })
	root.SetHelpCommand(help)
	refuseUnknownCommands(root)
	return root
}

func init() { cobra.EnableCommandSorting = false }

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func addGlobalFlags(root *cobra.Command, g *globalFlags) {
	flags := root.PersistentFlags()
	flags.StringVarP(&g.Catalog, "catalog", "c", "", "the `LOCATION` of the lake's catalog: a file, sqlite:PATH, postgres://...")
	flags.StringVar(&g.Lake, "lake", "", "use the lake called `NAME` in lakectl.toml")
	flags.StringVar(&g.File, "config", "", "read this `FILE` instead of the nearest lakectl.toml")
	flags.StringVar(&g.MetadataSchema, "metadata-schema", "", "the `SCHEMA` of the catalog database that holds the lake")
	flags.StringVar(&g.MemoryLimit, "memory-limit", "", "the memory limit, a `SIZE` such as 4GB")
	flags.IntVar(&g.Threads, "threads", 0, "DuckDB's number of threads (default one per core)")
	flags.StringVar(&g.TempDir, "temp-dir", "", "the `DIR` for work that does not fit in memory")
	flags.StringVar(&g.Wait, "wait", "", "wait this `DURATION`, such as 10m, for a catalog file that is locked")
	flags.Var(&g.timeout, "timeout", "stop after this long, such as 30m")
	flags.StringVar(&g.format, "format", string(ui.Table), "output `FORMAT`: "+strings.Join(ui.Formats(), ", "))
	flags.BoolVar(&g.json, "json", false, "the same as --format json")
	flags.BoolVar(&g.safeCells, "safe-cells", false, "keep the text of rows in CSV and TSV from being read as spreadsheet formulas")
	flags.StringVar(&g.logFormat, "log-format", "text", "the `FORMAT` of notes and errors: text or json")
	flags.BoolVarP(&g.quiet, "quiet", "q", false, "print nothing unless something is wrong")
	flags.BoolVarP(&g.verbose, "verbose", "v", false, "show the SQL that is run")
	completeFlag(root, "format", ui.Formats()...)
	completeFlag(root, "log-format", "text", "json")
	_ = root.RegisterFlagCompletionFunc("lake", completeProfiles(g))
}
