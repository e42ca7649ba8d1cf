package main

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func newServeIcebergCommand(a *app) *cobra.Command {
	var options server.Options
	scanTime := cli.DurationFlag{Value: new(server.DefaultScanTime)}
	cmd := &cobra.Command{
		Use:   "iceberg [TABLE...]",
		Short: "Serve the lake as a read-only Iceberg REST catalog",
		Long: `Serve the lake as a read-only Iceberg REST catalog, until interrupted.

Spark, Trino and other engines then see each commit as soon as it is made, and
read the lake's own files. Name tables or globs to serve only those.

Readers need the token in ` + server.TokenVariable + `, and their own access to the
data path. If the variable is not set here, a token is made and shown once.
'lakectl connect spark', 'trino' and 'pyiceberg' print their settings.`,
		Example: `  lakectl serve iceberg
  lakectl serve iceberg 'sales.*' --history 1000 --scan-time 6h`,
		ValidArgsFunction: a.completeTables(-1),
		RunE: func(cmd *cobra.Command, tables []string) error {
			options.Tables, options.ScanTime = tables, *scanTime.Value
			switch {
			case options.History < 1:
				return problem.Usage("--history must be at least 1").Hint("with 1, only the current snapshot and the tags are shown")
			case options.ScanTime < time.Second:
				return problem.Usage("--scan-time must be at least a second").Hint("give the time that the longest query takes")
			}
			if err := cli.RefuseEmpty(cmd.Flags(), "listen", "tls-cert", "tls-key"); err != nil {
				return err
			}
			return runServeIceberg(a, cmd, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", server.DefaultListen, "the `HOST:PORT` to listen on")
	flags.StringVar(&options.CertFile, "tls-cert", "", "speak HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&options.KeyFile, "tls-key", "", "the PEM `FILE` with the certificate's key")
	flags.IntVar(&options.History, "history", server.DefaultHistory, "show the newest `N` snapshots of each table, and its tags")
	flags.Var(&scanTime, "scan-time", "how long a reader may go on reading a table that it has loaded")
	flags.BoolVar(&options.AllowCopies, "allow-copies", false, "copy the files that Iceberg cannot read in place, and serve their tables")
	return cmd
}

func runServeIceberg(a *app, cmd *cobra.Command, options server.Options) error {
	location, lakeOptions, err := a.LakeOptions()
	if err != nil {
		return err
	}
	lakeOptions.Writable = true
	options.Open = func(ctx context.Context) (*ducklake.Lake, error) { return ducklake.Open(ctx, location, lakeOptions) }
	options.Token = os.Getenv(server.TokenVariable)
	options.Warn = func(warning string) { a.console.Warn("%s", warning) }
	// Most of the heap is what is known of the files, and stays.
	const growthBeforeCollection = 40
	defer debug.SetGCPercent(debug.SetGCPercent(growthBeforeCollection))
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	running, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	announcing := announceIceberg(a, cmd, running, options.Token == "")
	if announcing != nil {
		stop()
	}
	heldUntil, err := running.Run(ctx)
	if !heldUntil.IsZero() {
		a.console.Note("Readers may still be scanning, so their files stay until %s. The next cleanup or server after that removes them.",
			heldUntil.Local().Format("2006-01-02 15:04:05 MST"))
	}
	return errors.Join(announcing, err)
}

func announceIceberg(a *app, cmd *cobra.Command, running *server.Server, showToken bool) error {
	if running.Exposed {
		a.console.Warn("other machines can reach this server, and it speaks plain HTTP: " +
			"give --tls-cert and --tls-key, or the token and the tables' metadata travel unencrypted")
	}
	started := struct {
		URL   string `json:"url"`
		Token string `json:"token,omitempty"`
	}{URL: running.URL}
	if showToken {
		started.Token = running.Token
		a.console.Quiet = false // there is no other way to learn it
	}
	return a.report(cmd, started, nil, func(t *ui.Text) {
		t.Good("Serving the lake as an Iceberg REST catalog. Ctrl-C stops.")
		t.Fields("url", started.URL, "token", started.Token)
	})
}
