package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/internal/ui/workbook"
	"github.com/lakectl/lakectl/internal/usersql"
)

func newQueryCommand(a *app) *cobra.Command {
	var file string
	var ref refFlag
	cmd := &cobra.Command{
		Use:   "query [SQL | -f FILE | -]",
		Short: "Run read-only SQL, now or in the past",
		Long: `Run read-only SQL and stream its result.

The lake is the default database, named lake. The query may follow statements
that prepare it, such as SET or CREATE TEMP MACRO.

--format xlsx writes an Excel workbook. A value that a cell cannot hold exactly
is written as text.`,
		Example: `  lakectl query "SELECT region, sum(total) FROM orders GROUP BY ALL"
  lakectl query "FROM orders" --at 2026-03-01 --format csv > orders.csv
  lakectl query "FROM orders" --format xlsx > orders.xlsx
  lakectl query -f report.sql --json`,
		Args:        argsBetween(0, 1),
		Annotations: map[string]string{cli.ExtraFormats: string(ui.Workbook)},
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.console.Format == ui.Workbook && a.console.Width() > 0 {
				return problem.Usage("a workbook cannot be shown in a terminal").Hint("send it to a file: add > result.xlsx")
			}
			sql, err := a.readSQL(cmd, args, file)
			if err != nil {
				return err
			}
			lake, at, err := a.openToQueryAt(cmd, ref)
			if err != nil {
				return err
			}
			a.console.Progress("Running the query", 0, 0)
			var snapshot *int64
			if at != nil {
				snapshot = &at.ID
			}
			query := func(sink resultset.Sink) error { return usersql.Stream(cmd.Context(), lake, sql, snapshot, sink) }
			if a.console.Format == ui.Workbook {
				return writeWorkbook(a, query)
			}
			rows := &rowPrinter{app: a, cmd: cmd}
			return rows.finish(query(rows))
		},
	}
	addSQLFile(cmd, &file)
	a.addAt(cmd, &ref)
	return cmd
}

func writeWorkbook(a *app, query func(resultset.Sink) error) error {
	settings, err := a.Settings()
	if err != nil {
		return err
	}
	book, err := workbook.New(settings.TempDir)
	if err != nil {
		return err
	}
	a.OnClose(book.Close)
	if err := query(book); err != nil {
		return err
	}
	return book.Save(a.console.Output())
}
