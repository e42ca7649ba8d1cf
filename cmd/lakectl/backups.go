package main

import (
	"path"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
)

func newBackupsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backups",
		Short:   "List the backups in a folder, and whether each can be recovered",
		Example: "  lakectl backups list backups/",
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "list DEST",
		Short: "Show each backup's time and snapshot, and whether its files are all there",
		Long: `Show each backup's time and snapshot, newest first, and whether its data files
are all still there. Every backup is read in full. No catalog is needed.

The exit code is 4 if the newest backup of a lake is damaged or lacks files, and
3 if a backup could not be checked.`,
		Example: "  lakectl backups list backups/\n  lakectl backups list s3://bucket/backups/ --json",
		Args:    argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, options, err := a.LakeOptions()
			if err != nil {
				return err
			}
			backups, err := lifecycle.ListBackups(cmd.Context(), args[0], options, func(done, total int) {
				a.console.Progress("Checking backups", int64(done), int64(total))
			})
			if err != nil {
				return err
			}
			write := listBackups
			if a.console.ForPerson() {
				write = showBackups
			}
			if err := write(a.console, backups); err != nil {
				return err
			}
			return judgeBackups(backups)
		},
	})
	return cmd
}

func listBackups(console *ui.Console, backups []*lifecycle.StoredBackup) error {
	list := console.List("time", "snapshot_id", "status", "files", "missing_files", "size_bytes",
		"lake_id", "series", "data_path", "path", "detail")
	for _, b := range backups {
		list.Add(b.Time, b.SnapshotID, string(b.Status), b.Files, b.MissingFiles, ui.Bytes(b.Size),
			ui.Optional(b.Lake), ui.Optional(b.Series), ui.Optional(b.DataPath), b.Path, ui.Optional(b.Detail))
	}
	return list.Close()
}

// showBackups fits a terminal, by leaving names and reasons to the lines below the table.
func showBackups(console *ui.Console, backups []*lifecycle.StoredBackup) error {
	return console.Report(backups, ui.Outcome{}, func(t *ui.Text) {
		if len(backups) == 0 {
			t.Line("There is no backup there.")
			return
		}
		t.Table([]string{"time", "snapshot", "status", "files", "size", "lake", "series"}, func(list *ui.Listing) {
			for _, b := range backups {
				list.Add(ui.Exact(b.Time), b.SnapshotID, string(b.Status), b.Files, ui.Bytes(b.Size), b.Lake, b.Series)
			}
		})
		told := map[string]bool{}
		for _, b := range backups {
			if b.DataPath != "" && !told[b.Lake] {
				told[b.Lake] = true
				t.Line("The lake %s has its data in %s", b.Lake, b.DataPath)
			}
		}
		for _, b := range backups {
			if b.Detail != "" {
				t.Bad("%s: %s", path.Base(b.Path), b.Detail)
			}
		}
	})
}

// judgeBackups lets older backups lack files, as those do whose holds have lapsed.
func judgeBackups(backups []*lifecycle.StoredBackup) error {
	seen := map[string]bool{}
	var unchecked error
	for _, b := range backups {
		if b.Status == lifecycle.BackupForeign {
			continue
		}
		newest := len(seen) == 0 || (b.Lake != "" && !seen[b.Lake])
		seen[b.Lake] = true
		switch {
		case b.Status == lifecycle.BackupUnchecked:
			unchecked = problem.New("%s could not be checked: %s", b.Path, b.Detail).
				Hint("that says nothing of the backup or its files; run the command again").Kind(problem.ErrPartial)
		case newest && b.Status != lifecycle.BackupOK:
			return problem.New("the newest backup, %s, is not whole: %s", b.Path, b.Detail).
				Hint("if the lake still has its catalog, make a new one with `lakectl backup`").Kind(problem.ErrUnsound)
		}
	}
	return unchecked
}
