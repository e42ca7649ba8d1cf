package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
)

func newRootCommand(shared *cli.App) *cobra.Command {
	a := newApp(shared)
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
		Version: cli.BuildVersion(version),
	}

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
		newBlameCommand(a),
		newDiffCommand(a),
		newTagCommand(a),
		newRestoreCommand(a),
		newRevertCommand(a),
		newEraseCommand(a),
		newErasuresCommand(a),
	)

	addGroup(root, "Maintain",
		newCheckpointCommand(a),
		newRetentionCommand(a),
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

	help := cli.NewHelpCommand()
	addGroup(root, "Set up",
		newExtensionsCommand(a),
		newCompletionCommand(),
		newVersionCommand(a),
		help,
	)
	root.AddCommand(newGenerateCommand())
	a.Complete(root, help)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
