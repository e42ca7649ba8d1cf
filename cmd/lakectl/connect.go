package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ui"
)

func newConnectCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "connect [" + strings.Join(lifecycle.Clients(), "|") + "]",
		Short: "Print the settings that connect another program to the lake",
		Long: `Print the settings that connect another program to the lake: by default, the
DuckDB shell. They refer to secrets in the environment, and never hold one.`,
		Example:   "  lakectl connect > lake.sql && duckdb -init lake.sql\n  lakectl connect dbt",
		ValidArgs: lifecycle.Clients(),
		Args:      argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, err := a.open(cmd, false)
			if err != nil {
				return err
			}
			client := append(args, "duckdb")[0]
			text, err := lifecycle.Connect(cmd.Context(), lake, client)
			if err != nil {
				return err
			}
			return a.report(cmd, map[string]string{"client": client, "text": text}, nil, func(t *ui.Text) { t.Verbatim(text) })
		},
	}
}
