package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newEraseCommand(a *app) *cobra.Command {
	var options maintenance.ErasureOptions
	var receiptFile string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "erase TABLE --where EXPR",
		Short: "Remove rows from every snapshot and from storage, and keep all other history",
		Long: `Remove the rows that match, in any retained version, from every snapshot, with
all their other versions. Then remove their values from the lake's files and its
catalog. This cannot be undone, so look at the rows with --dry-run first.

An undo or a rebuild gives a row a new id. With --key, the rows that have had the
key of a matching one are erased too.

The old files stay for an hour, since a query may be reading them. Run the same
command again then, or give --allow-recent, under which such a query may fail.

The exit code is 3 until the values are gone from the lake, and from every copy
that lakectl has made. The report names each place, and the step that cleans it.`,
		Example: `  lakectl erase orders --where "id = 7" --key id --dry-run
  lakectl erase orders --where "id = 7" -m "Request 4711" || [ $? = 3 ]`,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Where == "" {
				return problem.Usage("an erasure needs --where").Hint(`give a condition such as --where "email = 'someone@example.com'"`)
			}
			lake, err := a.open(cmd, !dryRun)
			if err != nil {
				return err
			}
			a.LimitHeap()
			options.Table, options.Author, options.Progress = args[0], a.author(), a.console.Progress
			if options.Continues, err = erasureOfReceipt(cmd, lake, receiptFile); err != nil {
				return err
			}
			plan, err := maintenance.PlanErasure(cmd.Context(), lake, options)
			if err != nil {
				return err
			}
			receipt, err := cli.PreviewOrApply(cmd.Context(), plan, dryRun)
			if receipt == nil {
				return err
			}
			if receiptFile != "" && !dryRun {
				err = errors.Join(err, lake.Sync(cmd.Context()), writeReceipt(cmd, receiptFile, receipt))
			}
			return a.report(cmd, receipt, err, func(t *ui.Text) { writeErasure(t, receipt, options.AllowRecent) })
		},
	}
	cmd.Flags().StringVar(&options.Where, "where", "", "erase the rows for which this SQL `EXPR` is true")
	addKey(cmd, &options.Key)
	cmd.Flags().StringVar(&receiptFile, "receipt", "", "also write the receipt to this `FILE`, as JSON")
	cmd.Flags().BoolVar(&options.AllowManyRows, "allow-many-rows", false, "go on even if that is more than a tenth of the table")
	cli.AddAllowRecent(cmd, &options.AllowRecent)
	a.addCommitFlags(cmd, &options.Message)
	addDryRun(cmd, &dryRun)
	return cmd
}

// erasureOfReceipt admits a new file in a folder that exists, and the receipt of an unfinished erasure, whose id it returns.
func erasureOfReceipt(cmd *cobra.Command, lake *ducklake.Lake, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
			return "", problem.Usage("the folder of the receipt %s does not exist", path).Hint("name a file in one that does")
		}
		return "", nil
	}
	var earlier maintenance.Erasure
	if err == nil && json.Unmarshal(text, &earlier) == nil {
		all, err := maintenance.Erasures(cmd.Context(), lake)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(all, func(e maintenance.Erasure) bool { return e.ID == earlier.ID && e.Finished == nil }) {
			return earlier.ID, nil
		}
	}
	return "", problem.Usage("%s exists, and is not the receipt of an unfinished erasure", path).
		Hint("name another file; `lakectl erasures ID --json` prints any receipt as it stands now")
}

func writeReceipt(cmd *cobra.Command, path string, receipt *maintenance.Erasure) error {
	text, err := json.MarshalIndent(receipt, "", "  ")
	if err == nil {
		_, err = storage.New().Put(cmd.Context(), path, bytes.NewReader(append(text, '\n')), storage.Condition{})
	}
	if err != nil {
		return problem.New("the receipt could not be written: %v", err).
			Hint("`lakectl erasures %s --json` prints it", receipt.ID).Kind(problem.ErrPartial).Because(err)
	}
	return nil
}

func newErasuresCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "erasures [ID]",
		Short:   "List the erasures, or show the receipt of one",
		Example: "  lakectl erasures",
		Args:    argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, err := a.open(cmd, false)
			if err != nil {
				return err
			}
			all, err := maintenance.Erasures(cmd.Context(), lake)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return listErasures(a.console, all)
			}
			for _, receipt := range all {
				if receipt.ID == args[0] {
					return a.report(cmd, receipt, nil, func(t *ui.Text) { writeErasure(t, &receipt, false) })
				}
			}
			return problem.New("there is no erasure %q", args[0]).Hint("`lakectl erasures` lists them").Kind(problem.ErrNotFound)
		},
	}
}

func listErasures(console *ui.Console, all []maintenance.Erasure) error {
	list := console.List("erasure_id", "time", "author", "table", "rows", "finished", "message")
	list.Empty = "Nothing has been erased from this lake."
	for _, e := range all {
		list.Add(e.ID, e.Time, e.Author, e.Table, ui.Count(e.Rows), e.Finished, ui.Optional(e.Message))
	}
	return list.Close()
}
