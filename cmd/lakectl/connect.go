package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ui"
)

// dbtPlugin is an argument of connect that needs no lake.
const dbtPlugin = "dbt-plugin"

func newConnectCommand(a *app) *cobra.Command {
	clients := append(lifecycle.Clients(), dbtPlugin)
	var url string
	cmd := &cobra.Command{
		Use:   "connect [CLIENT]",
		Short: "Print the settings that connect another program to the lake",
		Long: `Print the settings that connect another program to the lake: by default, the
DuckDB shell. They refer to secrets in the environment, and never hold one.
CLIENT is duckdb, python, dbt, dbt-plugin, sqlmesh, sqlmesh-python, spark, trino
or pyiceberg. The last three read through 'lakectl serve iceberg'.

The profile for dbt names a plugin, which gives each commit an author and a
message, and tries again when the catalog is busy. The plugin is saved in your
configuration directory, and dbt-plugin prints it for use on another machine.
For SQLMesh, sqlmesh-python prints a config.py that does the same, and sqlmesh
a plain config.yaml.`,
		Example: `  lakectl connect > lake.sql && duckdb -init lake.sql
  lakectl connect dbt > profiles.yml
  lakectl connect sqlmesh-python --author nightly > config.py
  lakectl connect trino --url https://lake.example.com:8181 > lake.properties`,
		ValidArgs: clients,
		Args:      argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client := append(args, "duckdb")[0]
			text, err := connectText(cmd, a, client, url)
			if err != nil {
				return err
			}
			return a.report(cmd, map[string]string{"client": client, "text": text}, nil, func(t *ui.Text) { t.Verbatim(text) })
		},
	}
	cmd.Flags().StringVar(&a.Flags.Author, "author", "", "say who the commits of dbt and SQLMesh are by (default the user who runs them)")
	cmd.Flags().StringVar(&url, "url", "", "the `URL` at which readers reach the Iceberg server (default http://"+server.DefaultListen+")")
	return cmd
}

func connectText(cmd *cobra.Command, a *app, client, url string) (string, error) {
	if client == dbtPlugin {
		return lifecycle.DBTPlugin(), nil
	}
	settings, err := a.Settings()
	if err != nil {
		return "", err
	}
	lake, err := a.open(cmd, false)
	if err != nil {
		return "", err
	}
	options := lifecycle.ConnectOptions{Client: client, Author: settings.Author, URL: url}
	if home, err := os.UserConfigDir(); err == nil {
		options.PluginDir = filepath.Join(home, "lakectl", "dbt")
	}
	return lifecycle.Connect(cmd.Context(), lake, options)
}
