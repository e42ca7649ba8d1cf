package main

import (
	"github.com/spf13/cobra"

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
that prepare it, such as SET or CREATE TEMP MACRO.`,
		Example: `  lakectl query "SELECT region, sum(total) FROM orders GROUP BY ALL"
  lakectl query "FROM orders" --at 2026-03-01 --format csv > orders.csv
  lakectl query -f report.sql --json`,
		Args: argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			sql, err := a.readSQL(cmd, args, file)
			if err != nil {
				return err
			}
			lake, at, err := a.openAt(cmd, ref)
			if err != nil {
				return err
			}
			a.console.Progress("Running the query", 0, 0)
			var snapshot *int64
			if at != nil {
				snapshot = &at.ID
			}
			rows := &rowPrinter{app: a, cmd: cmd}
			return rows.finish(usersql.Stream(cmd.Context(), lake, sql, snapshot, rows))
		},
	}
	addSQLFile(cmd, &file)
	a.addAt(cmd, &ref)
	return cmd
}
