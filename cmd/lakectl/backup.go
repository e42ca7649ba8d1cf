package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
)

func newBackupCommand(a *app) *cobra.Command {
	var keep cli.DurationFlag
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "backup DEST",
		Short: "Copy the catalog to one file, and hold the data files that it names",
		Long: `Copy the catalog to one DuckDB file, on disk or in a bucket, while writers go on.

The data files are not copied. They are held back from lakectl's cleanup for
--keep, so that the backup stays usable that long. A DEST that is a folder gets a
file named by the time. To restore, use 'lakectl recover'.`,
		Example: `  lakectl backup backups/
  lakectl backup s3://bucket/backups/monday.ducklake --keep 30d`,
		Args: argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, err := a.open(cmd, !dryRun && (keep.Value == nil || *keep.Value > 0))
			if err != nil {
				return err
			}
			backup, err := cli.RunBackup(a.App, cmd, lake, lifecycle.BackupOptions{Destination: args[0], Keep: keep.Value}, dryRun)
			if err != nil {
				return err
			}
			return a.report(cmd, backup, nil, func(t *ui.Text) { cli.WriteBackup(t, backup, dryRun) })
		},
	}
	cmd.Flags().Var(&keep, "keep", "how long cleanup must leave the backup's data files (default 7d)")
	addDryRun(cmd, &dryRun)
	return cmd
}

// backupTeller tells of every failure, of the first backup, and of the first after a failure. A JSON log gets them all.
func (a *app) backupTeller(backups *lifecycle.Backups) func(lifecycle.Attempt) {
	working := false
	return func(attempt lifecycle.Attempt) {
		if attempt.Backup == nil && attempt.Err == nil {
			return
		}
		if backup := attempt.Backup; backup != nil {
			a.console.Event(false, "backup", "destination", backup.Destination, "snapshot_id", backup.SnapshotID,
				"duration_seconds", attempt.Took.Seconds())
			if !working {
				a.console.Note("Backed up snapshot %d to %s. Each change is saved from now on.", backup.SnapshotID, backups.Destination())
			}
			if !working && backup.HasKeys {
				a.console.Warn("the backups hold the lake's encryption keys; guard them as you do the catalog")
			}
		}
		working = attempt.Backup != nil
		if attempt.Err == nil {
			return
		}
		message := "the backup failed: " + attempt.Err.Error()
		if attempt.Backup != nil {
			message = "old backups could not be thinned: " + attempt.Err.Error()
		}
		if hint := problem.HintOf(attempt.Err); hint != "" {
			message += "; " + hint
		}
		if attempt.Retry > 0 {
			message += "; trying again in " + attempt.Retry.String()
		}
		a.console.Warn("%s", message)
	}
}
