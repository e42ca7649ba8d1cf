package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/service"
	"github.com/lakectl/lakectl/internal/ui"
)

const quackToken = "LAKECTL_QUACK_TOKEN"

func newServeCommand(a *app) *cobra.Command {
	var options lifecycle.ServeOptions
	var flags serviceFlags
	var maintain bool
	// ofMaintenance has the flags that mean nothing without --maintain.
	ofMaintenance := pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Share a DuckDB catalog with many writers, or show the lake to Iceberg's readers",
		Long: `Share a DuckDB catalog with many writers, over Quack, until interrupted.

Clients need the token in ` + quackToken + `, and their own access to the data
path. If the variable is not set here, a token is made and shown once.

With --backup the catalog is saved within seconds of each change, and older
backups are thinned. If the catalog is lost, 'lakectl recover' brings it back.
With --maintain it also does what 'lakectl maintain' does, and takes its flags.`,
		Example: `  lakectl serve --maintain --backup backups/
  LAKECTL_QUACK_TOKEN=... lakectl tables -c quack:127.0.0.1:9494`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var location string
			if location, options.Options, err = a.LakeOptions(); err != nil {
				return err
			}
			backups, err := flags.Backup.Series(cmd)
			if err != nil {
				return err
			}
			if given := firstChanged(ofMaintenance); given != "" && !maintain {
				return problem.Usage("--%s is only for maintenance", given).Hint("add --maintain")
			}
			options.Token = os.Getenv(quackToken)
			options.Warn = func(warning string) { a.console.Warn("%s", warning) }
			server, err := lifecycle.Serve(cmd.Context(), location, options)
			if err != nil {
				return err
			}
			// Each job opens the served lake for itself, and ends before the server does.
			var running *service.Service
			if maintain {
				running, err = flags.start(a, cmd, server.Open, backups)
			}
			if err == nil {
				err = announce(a, cmd, server, options.Token == "")
			}
			switch {
			case err != nil:
			case maintain:
				err = running.Run(cmd.Context())
			case backups != nil:
				backups.Follow(cmd.Context(), server.Open, a.backupTeller(backups))
			default:
				<-cmd.Context().Done()
			}
			return errors.Join(err, server.Close())
		},
	}
	flags.add(a, cmd)
	cmd.Flags().StringVar(&flags.listen, "metrics-listen", "", "serve /metrics and /healthz on this `HOST:PORT`")
	ofMaintenance.AddFlagSet(cmd.Flags())
	cmd.Flags().BoolVar(&maintain, "maintain", false, "also maintain the lake as it is written to")
	cmd.Flags().StringVar(&options.Listen, "listen", "", "the `HOST:PORT` to listen on (default 127.0.0.1:9494)")
	flags.Backup.AddSeries(cmd)
	cmd.AddCommand(newServeIcebergCommand(a))
	return cmd
}

func firstChanged(flags *pflag.FlagSet) (name string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = cmp.Or(name, flag.Name)
		}
	})
	return name
}

func announce(a *app, cmd *cobra.Command, server *lifecycle.Server, showToken bool) error {
	if !server.Loopback {
		a.console.Warn("other machines can reach this server, and it speaks plain HTTP: " +
			"put a TLS proxy in front, or the token and the catalog travel unencrypted")
	}
	started := struct {
		Catalog string `json:"catalog"`
		Token   string `json:"token,omitempty"`
	}{Catalog: server.Location}
	if showToken {
		started.Token = server.Token
		a.console.Quiet = false // there is no other way to learn it
	}
	return a.report(cmd, started, nil, func(t *ui.Text) {
		t.Good("Serving the catalog. Ctrl-C stops.")
		t.Fields("catalog", started.Catalog, "token", started.Token)
	})
}
