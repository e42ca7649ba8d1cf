package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/ui"
)

type changesOptions struct {
	from, to     refFlag
	where        string
	net, summary bool
}

func newChangesCommand(a *app) *cobra.Command {
	var o changesOptions
	cmd := &cobra.Command{
		Use:   "changes TABLE --from REF",
		Short: "Show the rows and columns that changed between two snapshots",
		Long: `Show what changed in a table after --from, up to and including --to.

Each row is an insert, a delete, or the two images of an update, and ends with
the time, author and message of its commit. Rows that maintenance only moved are
not changes. Changes to the columns are told on standard error, and in the summary.`,
		Example: `  lakectl changes orders --from 1d
  lakectl changes orders --from 1d --where "region = 'north'"
  lakectl changes orders --from 40 --to 45 --net --format csv
  lakectl changes orders --from before-migration --summary`,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE:              func(cmd *cobra.Command, args []string) error { return runChanges(cmd, a, args[0], o) },
	}
	a.addRef(cmd, &o.from, "from", "start after this snapshot id, tag, time or age")
	a.addRef(cmd, &o.to, "to", "end with this one (default the newest)")
	cmd.Flags().StringVar(&o.where, "where", "", "only rows that meet this SQL `CONDITION`, with both images of an update")
	cmd.Flags().BoolVar(&o.net, "net", false, "only the difference between the two ends")
	cmd.Flags().BoolVar(&o.summary, "summary", false, "count the rows instead of showing them")
	_ = cmd.MarkFlagRequired("from")
	return cmd
}

func runChanges(cmd *cobra.Command, a *app, table string, o changesOptions) error {
	ctx := cmd.Context()
	if err := cli.RefuseEmpty(cmd.Flags(), "where"); err != nil {
		return err
	}
	lake, from, to, err := a.openBetween(cmd, o.from, o.to)
	if err != nil {
		return err
	}
	a.console.Progress("Reading changes", 0, 0)
	feed, err := history.Changes(ctx, lake, history.Range{Table: table, From: from, To: to, Net: o.net, Where: o.where})
	if err != nil {
		return err
	}
	defer feed.Close()
	if !o.summary {
		a.noteSchemaChanges(feed.SchemaChanges)
		rows := &rowPrinter{app: a, cmd: cmd}
		if !o.net {
			rows.appendedNames, rows.appended = []string{"time", "author", "message"}, commitCells(feed, a.console.Format)
		}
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
		t.Table(headers(a.console, "table", "from", "to", "inserted", "updated", "deleted", "schema_changes"), func(list *ui.Listing) {
			list.Add(feed.Table, feed.From, feed.To,
				ui.Count(counts.Inserted), ui.Count(counts.Updated), ui.Count(counts.Deleted), feed.SchemaChanges)
		})
	})
}

func (a *app) noteSchemaChanges(changes []string) {
	for _, change := range changes {
		a.console.Note("Schema change: %s.", change)
	}
}

// commitCells gives the time, author and message of a row of the feed, which starts with its snapshot's id.
func commitCells(feed *history.Feed, format ui.Format) func([]resultset.Value) []any {
	return func(row []resultset.Value) []any {
		id, _ := strconv.ParseInt(row[0].Text, 10, 64) // DuckDB's own text for an integer
		commit := feed.Commit(id)
		if format == ui.Table || format == ui.Markdown { // where NULL would be spelled out
			return []any{commit.Time, commit.Author, commit.Message}
		}
		return []any{commit.Time, ui.Optional(commit.Author), ui.Optional(commit.Message)}
	}
}
