// Lakectl-fleet maintains a DuckLake lake on many machines, through Temporal.
package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/fleet"
)

// version is set by release builds, with -ldflags "-X main.version=...".
var version string

func main() { cli.Main(newRootCommand) }

// app is what every command of this program shares.
type app struct {
	*cli.App
	address, namespace string
}

func newRootCommand(shared *cli.App) *cobra.Command {
	a := &app{App: shared}
	root := &cobra.Command{
		Use:   "lakectl-fleet",
		Short: "Maintain a DuckLake lake on many machines",
		Long: `Maintain a DuckLake lake on many machines, through Temporal.

The lake is named as it is for lakectl, and each machine opens it with its own
credentials. Temporal is found by --address, or by its usual variables and
configuration file, which also give TLS and an API key.`,
		Example: `  lakectl-fleet worker --address temporal:7233
  lakectl-fleet checkpoint --address temporal:7233 --retain 7d`,
		Version: cli.BuildVersion(version),
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentFlags().StringVar(&a.address, "address", "", "the `HOST:PORT` of Temporal (default TEMPORAL_ADDRESS)")
	root.PersistentFlags().StringVar(&a.namespace, "namespace", "", "Temporal's `NAMESPACE` (default TEMPORAL_NAMESPACE, or default)")
	help := cli.NewHelpCommand()
	help.Example = "  lakectl-fleet help worker"
	root.AddCommand(newWorkerCommand(a), newCheckpointCommand(a), newScheduleCommand(a), help)
	a.Complete(root, help)
	return root
}

func (a *app) server(cmd *cobra.Command) (fleet.Server, error) {
	if err := cli.RefuseEmpty(cmd.Root().PersistentFlags(), "address", "namespace"); err != nil {
		return fleet.Server{}, err
	}
	return fleet.FindServer(a.address, a.namespace, func(warning string) { a.Console.Warn("%s", warning) })
}
