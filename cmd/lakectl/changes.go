package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/ui"
)

type changesOptions struct {
	from, to     refFlag
	net, summary bool
}

func newChangesCommand(a *app) *cobra.Command {
	var o changesOptions
	cmd := &cobra.Command{
		Use:   "changes TABLE --from REF",
		Short: "Show the rows and columns that changed between two snapshots",
		Long: `Show what changed in a table after --from, up to and including --to.

Each row is an insert, a delete, or the two images of an update. Rows that
maintenance only moved are not changes. Changes to the columns are told on
standard error, and in the summary.`,
		Example: `  lakectl changes orders --from 1d
  lakectl changes orders --from 40 --to 45 --net --format csv
  lakectl changes orders --from before-migration --summary`,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE:              func(cmd *cobra.Command, args []string) error { return runChanges(cmd, a, args[0], o) },
	}
	a.addRef(cmd, &o.from, "from", "start after this snapshot id, tag, time or age")
	a.addRef(cmd, &o.to, "to", "end with this one (default the newest)")
	cmd.Flags().BoolVar(&o.net, "net", false, "only the difference between the two ends")
	cmd.Flags().BoolVar(&o.summary, "summary", false, "count the rows instead of showing them")
	_ = cmd.MarkFlagRequired("from")
	return cmd
}

func runChanges(cmd *cobra.Command, a *app, table string, o changesOptions) error {
	ctx := cmd.Context()
	lake, from, err := a.openAt(cmd, o.from)
	if err != nil {
		return err
	}
	to, err := a.resolve(cmd, lake, o.to)
	if err != nil {
		return err
	}
	if to == nil {
		latest, err := lake.Resolve(ctx, "latest")
		if err != nil {
			return err
		}
		to = &latest
	}
	a.console.Progress("Reading changes", 0, 0)
	feed, err := history.Changes(ctx, lake, history.Range{Table: table, From: from.ID, To: to.ID, Net: o.net})
	if err != nil {
		return err
	}
	defer feed.Close()
	if !o.summary {
		for _, change := range feed.SchemaChanges {
			a.console.Note("Schema change: %s.", change)
		}
		rows := &rowPrinter{app: a, cmd: cmd}
		return rows.finish(feed.Rows(ctx, rows))
	}
	counts, err := feed.Count(ctx)
	if err != nil {
		return err
	}
	summary := struct {
		*history.Feed
		history.Counts
	}{feed, counts}
	return a.report(cmd, summary, nil, func(t *ui.Text) {
		t.Table([]string{"table", "from", "to", "inserted", "updated", "deleted", "schema_changes"}, func(list *ui.Listing) {
			list.Add(feed.Table, feed.From, feed.To,
				ui.Count(counts.Inserted), ui.Count(counts.Updated), ui.Count(counts.Deleted), feed.SchemaChanges)
		})
	})
}
