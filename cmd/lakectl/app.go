package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// app is what every command of this program shares.
type app struct {
	*cli.App
	console *ui.Console
}

func newApp(shared *cli.App) *app { return &app{shared, shared.Console} }

// Short names for what nearly every command uses.
var (
	argsBetween  = cli.ArgsBetween
	addDryRun    = cli.AddDryRun
	completeFlag = cli.CompleteFlag
	tense        = cli.Tense
)

func (a *app) open(cmd *cobra.Command, writable bool) (*ducklake.Lake, error) {
	return a.Open(cmd, writable)
}

// report is [cli.App.Report]. The rows of the assertions that failure is due to follow in every format.
func (a *app) report(cmd *cobra.Command, result any, failure error, text func(*ui.Text)) error {
	failed := guard.FailedAssertions(failure)
	return a.Report(cmd, result, assertionFields(failed), failure, func(t *ui.Text) {
		text(t)
		writeAssertions(t, failed)
	})
}
