package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ui"
)

func newPublishCommand(a *app) *cobra.Command {
	options := lifecycle.PublishOptions{Progress: a.copyProgress}
	var ref refFlag
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "publish DEST",
		Short: "Make a read-only copy that any static web server can host",
		Long: `Make a read-only copy of the lake in a folder or bucket: DEST/lake.ducklake, and
DEST/data/ beside it. Run again, it copies only the new files, and deletes those
that the copy no longer needs.

The copy has what a query shows: no deleted row, no dropped column or table, and
no audit log. --history publishes every retained snapshot, with all of those.`,
		Example: `  lakectl publish s3://public/sales/ --url https://data.example.com/sales/
  lakectl publish /var/www/sales --at month-end`,
		Args: argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, at, err := a.openAt(cmd, ref)
			if err != nil {
				return err
			}
			options.Destination, options.At = args[0], at
			p, err := lifecycle.PlanPublication(cmd.Context(), lake, options)
			if err != nil {
				return err
			}
			defer p.Close()
			if !dryRun {
				if err := p.Apply(cmd.Context()); err != nil {
					return err
				}
				if err := p.Record(cmd.Context()); err != nil {
					a.console.Warn("the lake could not record this copy, so `lakectl erase` will not name it: %v", err)
				}
			}
			return a.report(cmd, p, nil, func(t *ui.Text) { writePublication(t, p, dryRun) })
		},
	}
	cmd.Flags().StringVar(&options.URL, "url", "", "the web `ADDRESS` at which readers will find DEST")
	cmd.Flags().BoolVar(&options.IncludeKeys, "include-keys", false, "publish an encrypted lake, keys and all")
	cmd.Flags().BoolVar(&options.History, "history", false, "also publish past snapshots, deleted rows and the audit log")
	a.addAt(cmd, &ref)
	addDryRun(cmd, &dryRun)
	return cmd
}

func writePublication(t *ui.Text, p *lifecycle.Publication, dryRun bool) {
	t.Good("%s snapshot %d: %s.", tense(dryRun, "Would publish", "Published"), p.SnapshotID, cli.DescribeContents(p.Contents))
	t.Line("%s %s (%v). Readers attach %s",
		tense(dryRun, "Would copy", "Copied"), ui.Plural(p.CopiedFiles, "file"), ui.Bytes(p.CopiedBytes), p.URL)
	if p.StaleFiles > 0 {
		t.Line("%s %s of earlier runs.", tense(dryRun, "Would delete", "Deleted"), ui.Plural(p.StaleFiles, "file"))
	}
}
