package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/ui"
)

func newFilesCommand(a *app) *cobra.Command {
	var ref refFlag
	cmd := &cobra.Command{
		Use:               "files TABLE",
		Short:             "List a table's data files",
		Example:           "  lakectl files orders\n  lakectl files orders --at 1h --format csv",
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, at, err := a.openAt(cmd, ref)
			if err != nil {
				return err
			}
			files, err := lake.Files(cmd.Context(), args[0], at)
			if err != nil {
				return err
			}
			if a.console.ForPerson() {
				a.console.Note("%s under %s", ui.Plural(len(files), "file"), lake.DataPath())
				list := a.console.List("path", "size", "rows", "deleted", "snapshot")
				list.Empty = "Rows of small writes stay in the catalog until `lakectl flush`."
				for _, f := range files {
					path := strings.TrimPrefix(f.Path, lake.DataPath())
					list.Add(path, ui.Bytes(f.Bytes), ui.Count(f.Rows), ui.Count(f.DeletedRows), f.Snapshot)
				}
				return list.Close()
			}
			list := a.console.List("file_id", "path", "size_bytes", "rows", "deleted_rows", "snapshot_id", "partition", "delete_file")
			for _, f := range files {
				list.Add(f.ID, f.Path, f.Bytes, f.Rows, f.DeletedRows, f.Snapshot, ui.Optional(f.Partition), ui.Optional(f.DeleteFile))
			}
			return list.Close()
		},
	}
	a.addAt(cmd, &ref)
	return cmd
}
