package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newBackupCommand(a *app) *cobra.Command {
	var keep durationFlag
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
			lake, err := a.open(cmd, !dryRun && (keep.value == nil || *keep.value > 0))
			if err != nil {
				return err
			}
			backup, err := runBackup(a, cmd, lake, lifecycle.BackupOptions{Destination: args[0], Keep: keep.value}, dryRun)
			if err != nil {
				return err
			}
			return a.report(cmd, backup, nil, func(t *ui.Text) { writeBackup(t, backup, dryRun) })
		},
	}
	cmd.Flags().Var(&keep, "keep", "how long cleanup must leave the backup's data files (default 7d)")
	addDryRun(cmd, &dryRun)
	return cmd
}

func runBackup(a *app, cmd *cobra.Command, lake *ducklake.Lake, options lifecycle.BackupOptions, dryRun bool) (*lifecycle.Backup, error) {
	backup, err := lifecycle.PlanBackup(cmd.Context(), lake, options)
	if err != nil || dryRun {
		return backup, err
	}
	a.console.Progress("Backing up the catalog", 0, 0)
	return backup, backup.Apply(cmd.Context())
}

func writeBackup(t *ui.Text, backup *lifecycle.Backup, dryRun bool) {
	t.Good("%s the catalog at snapshot %d: %s.",
		tense(dryRun, "Would back up", "Backed up"), backup.SnapshotID, describeContents(backup.Contents))
	var until any = "not at all"
	if backup.KeepUntil != nil {
		until = ui.Exact(*backup.KeepUntil)
	}
	t.Fields("to", backup.Destination, "files held until", until, "hold", backup.HoldID)
	if backup.HasKeys {
		t.Bad("The backup holds the lake's encryption keys. Guard it as you do the catalog.")
	}
}

// backupFlags ask for the backup that checkpoint takes first, or for the series of a command that stays running.
type backupFlags struct {
	destination string
	keep        durationFlag
}

func (b *backupFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.destination, "backup", "", "first back the catalog up to `DEST`, and stop if that fails")
	cmd.Flags().Var(&b.keep, "keep", "how long cleanup must leave that backup's data files (default 7d)")
}

func (b *backupFlags) addSeries(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.destination, "backup", "", "save the catalog to the folder `DEST` whenever it has changed")
	cmd.Flags().Var(&b.keep, "keep", "how far back those backups reach (default 7d)")
}

// series returns nil if no backups were asked for.
func (b *backupFlags) series(cmd *cobra.Command) (*lifecycle.Backups, error) {
	switch {
	case cmd.Flags().Changed("backup"):
		return lifecycle.NewBackups(lifecycle.BackupOptions{Destination: b.destination, Keep: b.keep.value})
	case b.keep.value != nil:
		return nil, problem.Usage("--keep is only for backups").Hint("add --backup DEST")
	}
	return nil, nil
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

// run returns nil if no backup was asked for.
func (b *backupFlags) run(a *app, cmd *cobra.Command, lake *ducklake.Lake, dryRun bool) (*lifecycle.Backup, error) {
	switch {
	case cmd.Flags().Changed("backup"):
		return runBackup(a, cmd, lake, lifecycle.BackupOptions{Destination: b.destination, Keep: b.keep.value}, dryRun)
	case b.keep.value != nil:
		return nil, problem.Usage("--keep is only for a backup").Hint("add --backup DEST, or use --retain for history")
	}
	return nil, nil
}

func (a *app) reportWithBackup(cmd *cobra.Command, backup *lifecycle.Backup, report *maintenance.Report, failure error) error {
	both := struct {
		*maintenance.Report
		Backup *lifecycle.Backup `json:"backup"`
	}{report, backup}
	return a.report(cmd, both, failure, func(t *ui.Text) {
		writeBackup(t, backup, report != nil && report.DryRun)
		if report != nil {
			maintenanceText{t, report}.write()
		}
	})
}
