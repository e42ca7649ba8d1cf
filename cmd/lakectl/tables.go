package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/ui"
)

func newTablesCommand(a *app) *cobra.Command {
	var ref refFlag
	cmd := &cobra.Command{
		Use:     "tables",
		Short:   "List tables and views, with their sizes",
		Example: "  lakectl tables\n  lakectl tables --at 7d --json",
		Args:    argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			lake, at, err := a.openAt(cmd, ref)
			if err != nil {
				return err
			}
			tables, err := lake.Tables(cmd.Context(), at)
			if err != nil {
				return err
			}
			size, inlined := "size_bytes", "inlined_rows"
			if a.console.ForPerson() {
				size, inlined = "size", "inlined"
			}
			list := a.console.List("schema", "name", "type", "rows", "files", size, inlined, "comment")
			list.Empty = "The lake has no tables. `lakectl load TABLE FILE` makes one."
			for _, t := range tables {
				if t.PastRetention {
					a.console.Note("Snapshot %d is past the retention of %s, so its size there is unknown.", at.ID, t.String())
				}
				if t.Type == "view" || t.PastRetention {
					list.Add(t.Schema, t.Name, t.Type, nil, nil, nil, nil, ui.Optional(t.Comment))
				} else {
					list.Add(t.Schema, t.Name, t.Type, ui.Count(t.Rows), ui.Count(t.Files), ui.Bytes(t.Bytes),
						ui.Count(t.InlinedRows), ui.Optional(t.Comment))
				}
			}
			return list.Close()
		},
	}
	a.addAt(cmd, &ref)
	return cmd
}
