package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newMigrateCatalogCommand(a *app) *cobra.Command {
	var options lifecycle.MoveOptions
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "catalog --to LOCATION",
		Short: "Move the catalog to another place or backend, or restore a backup",
		Long: `Copy the catalog, with all its history, to another place or backend, and verify
the copy. Data files stay where they are. Stop the lake's writers first.

The old catalog is marked as superseded, and can then only be read. With a
backup as the --catalog, this is the restore.

SQLite and PostgreSQL cannot hold inlined VARIANT values, so tables that have
any are flushed first.`,
		Example: `  lakectl migrate catalog --to postgres://etl@db/lake
  lakectl migrate catalog -c backups/monday.ducklake --to restored.ducklake`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			lake, err := a.open(cmd, false)
			if err != nil {
				return err
			}
			move, err := lifecycle.PlanMove(cmd.Context(), lake, options)
			if err != nil {
				return err
			}
			if dryRun {
				return a.report(cmd, move, nil, func(t *ui.Text) { writeMove(t, move, true) })
			}
			if move.Supersedes {
				if move, err = replanWritable(a, cmd, lake, options); err != nil {
					return err
				}
			}
			a.console.Progress("Copying and verifying the catalog", 0, 0)
			err = move.Apply(cmd.Context())
			restoredWithFaults := errors.Is(err, ducklake.ErrPartial) || move.MissingFiles > 0
			if err != nil && !restoredWithFaults {
				return err
			}
			return a.report(cmd, move, err, func(t *ui.Text) { writeMove(t, move, false) })
		},
	}
	cmd.Flags().StringVar(&options.To, "to", "", "the `LOCATION` of the new catalog, which must hold no lake")
	cmd.Flags().StringVar(&options.MetadataSchema, "to-metadata-schema", "", "the `SCHEMA` there that is to hold it")
	_ = cmd.MarkFlagRequired("to")
	addDryRun(cmd, &dryRun)
	return cmd
}

// replanWritable opens the source again, to flush and retire it. A backup is never opened for writing.
func replanWritable(a *app, cmd *cobra.Command, lake *ducklake.Lake, options lifecycle.MoveOptions) (*lifecycle.Move, error) {
	if err := lake.Close(); err != nil {
		return nil, err
	}
	lake, err := a.open(cmd, true)
	if err != nil {
		return nil, err
	}
	move, err := lifecycle.PlanMove(cmd.Context(), lake, options)
	if err != nil || len(move.Flush) == 0 {
		return move, err
	}
	a.console.Note("Flushing %s first: the new catalog cannot hold inlined VARIANT values.", strings.Join(move.Flush, ", "))
	flush, err := maintenance.PlanStep(cmd.Context(), lake, maintenance.Flush, maintenance.Options{Tables: move.Flush})
	if err != nil {
		return nil, err
	}
	_, err = flush.Apply(cmd.Context())
	if errors.Is(err, ducklake.ErrPartial) { // not kept as the cause, or it would pass for a move that is done
		return nil, problem.New("nothing was moved, since the flush failed: %v", err).Hint("`lakectl flush` says more")
	}
	return move, err
}

func writeMove(t *ui.Text, move *lifecycle.Move, dryRun bool) {
	verb := tense(dryRun, "Would restore", "Restored")
	if move.Supersedes {
		verb = tense(dryRun, "Would move", "Moved")
	}
	t.Good("%s the catalog: %s.", verb, cli.DescribeContents(move.Contents))
	t.Fields("from", move.From, "to", move.To)
	if dryRun {
		if len(move.Flush) > 0 {
			t.Line("Would first flush %s: the new catalog cannot hold inlined VARIANT values.", strings.Join(move.Flush, ", "))
		}
		return
	}
	if move.Supersedes {
		t.Line("Point every client, and lakectl.toml, at the new catalog. The old one takes no more commits.")
	}
	if move.HoldID != nil {
		t.Bad("The data path has %s that this catalog does not know, which may hold newer rows. "+
			"Cleanup leaves such files until `lakectl holds release %s`.", ui.Plural(move.UnknownFiles, "file"), *move.HoldID)
	}
	if !move.OwnsData {
		t.Bad("Another catalog owns the data path. Once that is out of use, run `lakectl cleanup --take-over` on this one.")
	}
}
