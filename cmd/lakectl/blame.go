package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/history"
)

func newBlameCommand(a *app) *cobra.Command {
	var request history.Blamed
	cmd := &cobra.Command{
		Use:   "blame TABLE --where CONDITION",
		Short: "Show who changed some rows, when and why",
		Long: `Show every retained version of the rows that meet a condition, or ever did: the
commit that made it, and the columns that changed, old beside new. Maintenance
is never the author.

A row is followed by its row id. With --key it is followed by those columns, also
through a rebuild of the table, or a delete and an insert in one commit.`,
		Example: `  lakectl blame orders --where "id = 2"
  lakectl blame orders --where "region = 'north'" --key id --json`,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Table = args[0]
			return runBlame(cmd, a, request)
		},
	}
	cmd.Flags().StringVar(&request.Where, "where", "", "the rows of which any version meets this SQL `CONDITION`")
	addKey(cmd, &request.Key)
	_ = cmd.MarkFlagRequired("where")
	return cmd
}

func runBlame(cmd *cobra.Command, a *app, request history.Blamed) error {
	if err := cli.RefuseEmpty(cmd.Flags(), "where"); err != nil {
		return err
	}
	lake, err := a.open(cmd, false)
	if err != nil {
		return err
	}
	a.console.Progress("Reading the table's history", 0, 0)
	changes, err := history.Blame(cmd.Context(), lake, request)
	if err != nil {
		return err
	}
	defer changes.Close()
	printer := changePrinter{console: a.console, changes: changes, withCommits: true}
	return printer.print(cmd.Context(), "No retained version of any row meets the condition.")
}
