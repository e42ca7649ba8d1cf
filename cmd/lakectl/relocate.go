package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ui"
)

func newRelocateCommand(a *app) *cobra.Command {
	options := lifecycle.RelocateOptions{Progress: a.copyProgress}
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "relocate NEW_DATA_PATH",
		Short: "Point the lake at its moved data, or copy the data there",
		Long: `Point the lake at its moved data, after checking that every file is there.

With --copy, lakectl copies the files itself, between stores too, and goes on
where it stopped if run again. It leaves the originals for you to delete.
A client that stays attached writes to the new path from its next transaction.`,
		Example: "  lakectl relocate /mnt/big/lake/\n  lakectl relocate s3://bucket/lake/ --copy",
		Args:    argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, err := a.open(cmd, !dryRun)
			if err != nil {
				return err
			}
			options.DataPath = args[0]
			r, err := lifecycle.PlanRelocation(cmd.Context(), lake, options)
			if err != nil {
				return err
			}
			if !dryRun {
				if err := r.Apply(cmd.Context()); err != nil {
					return err
				}
			}
			return a.report(cmd, r, nil, func(t *ui.Text) { writeRelocation(t, r, dryRun) })
		},
	}
	cmd.Flags().BoolVar(&options.Copy, "copy", false, "copy the files that are not there yet")
	addDryRun(cmd, &dryRun)
	return cmd
}

func (a *app) copyProgress(done, total int) {
	a.console.Progress("Copying files", int64(done), int64(total))
}

func writeRelocation(t *ui.Text, r *lifecycle.Relocation, dryRun bool) {
	if r.From == r.To {
		t.Line("The data path is %s already.", r.To)
		return
	}
	t.Good("%s the lake and its %s.", tense(dryRun, "Would relocate", "Relocated"), ui.Plural(r.Files, "file"))
	t.Fields("from", r.From, "to", r.To)
	if r.CopiedFiles > 0 {
		t.Line("%s %s (%v). The originals stay; earlier backups name them.",
			tense(dryRun, "Would copy", "Copied"), ui.Plural(r.CopiedFiles, "file"), ui.Bytes(r.CopiedBytes))
	}
	if r.ExternalFiles > 0 {
		t.Bad("The lake still reads %s outside its data path.", ui.Plural(r.ExternalFiles, "file"))
	}
}
