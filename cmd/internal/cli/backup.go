package cli

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// BackupFlags ask for the backup that checkpoint takes first, or for the series of a command that stays running.
type BackupFlags struct {
	destination string
	keep        DurationFlag
}

func (b *BackupFlags) Add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.destination, "backup", "", "first back the catalog up to `DEST`, and stop if that fails")
	cmd.Flags().Var(&b.keep, "keep", "how long cleanup must leave that backup's data files (default 7d)")
}

func (b *BackupFlags) AddSeries(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.destination, "backup", "", "save the catalog to the folder `DEST` whenever it has changed")
	cmd.Flags().Var(&b.keep, "keep", "how far back those backups reach (default 7d)")
}

// Series returns nil if no backups were asked for.
func (b *BackupFlags) Series(cmd *cobra.Command) (*lifecycle.Backups, error) {
	switch {
	case cmd.Flags().Changed("backup"):
		return lifecycle.NewBackups(lifecycle.BackupOptions{Destination: b.destination, Keep: b.keep.Value})
	case b.keep.Value != nil:
		return nil, problem.Usage("--keep is only for backups").Hint("add --backup DEST")
	}
	return nil, nil
}

// run returns nil if no backup was asked for.
func (b *BackupFlags) run(a *App, cmd *cobra.Command, lake *ducklake.Lake, dryRun bool) (*lifecycle.Backup, error) {
	options, err := b.Single(cmd)
	if options == nil {
		return nil, err
	}
	return RunBackup(a, cmd, lake, *options, dryRun)
}

// Single returns nil if no backup was asked for.
func (b *BackupFlags) Single(cmd *cobra.Command) (*lifecycle.BackupOptions, error) {
	switch {
	case cmd.Flags().Changed("backup"):
		return &lifecycle.BackupOptions{Destination: b.destination, Keep: b.keep.Value}, nil
	case b.keep.Value != nil:
		return nil, problem.Usage("--keep is only for a backup").Hint("add --backup DEST, or use --retain for history")
	}
	return nil, nil
}

func RunBackup(a *App, cmd *cobra.Command, lake *ducklake.Lake, options lifecycle.BackupOptions, dryRun bool) (*lifecycle.Backup, error) {
	backup, err := lifecycle.PlanBackup(cmd.Context(), lake, options)
	if err != nil || dryRun {
		return backup, err
	}
	a.Console.Progress("Backing up the catalog", 0, 0)
	return backup, backup.Apply(cmd.Context())
}

func WriteBackup(t *ui.Text, backup *lifecycle.Backup, dryRun bool) {
	t.Good("%s the catalog at snapshot %d: %s.",
		Tense(dryRun, "Would back up", "Backed up"), backup.SnapshotID, DescribeContents(backup.Contents))
	var until any = "not at all"
	if backup.KeepUntil != nil {
		until = ui.Exact(*backup.KeepUntil)
	}
	t.Fields("to", backup.Destination, "files held until", until, "hold", backup.HoldID)
	if backup.HasKeys {
		t.Bad("The backup holds the lake's encryption keys. Guard it as you do the catalog.")
	}
}

func (a *App) reportWithBackup(cmd *cobra.Command, backup *lifecycle.Backup, report *maintenance.Report, failure error) error {
	both := struct {
		*maintenance.Report
		Backup *lifecycle.Backup `json:"backup"`
	}{report, backup}
	return a.Report(cmd, both, nil, failure, func(t *ui.Text) {
		WriteBackup(t, backup, report != nil && report.DryRun)
		if report != nil {
			maintenanceText{t, report}.write()
		}
	})
}

func DescribeContents(c lifecycle.Contents) string {
	return ui.Plural(c.Tables, "table") + ", " + ui.Plural(c.Snapshots, "snapshot") + ", " + ui.Plural(c.Files, "file")
}
