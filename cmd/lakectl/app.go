package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/config"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
)

// extraFormats is the annotation that lists, by commas, further values of --format that a command handles itself.
const extraFormats = "formats"

var errTimedOut = errors.New("timed out")

// app is what every command shares. Nothing in it touches a lake or a file until asked.
type app struct {
	console *ui.Console
	stdin   io.Reader
	flags   globalFlags

	// started tells a command's own failure from cobra's refusal of the command line.
	started bool
	closers []func() error
	// stop starts the time that the command has left to end by itself.
	stop context.CancelCauseFunc
	// sync saves the commits of a catalog in a bucket. It is nil until a lake is open.
	sync func(context.Context) error
}

type globalFlags struct {
	config.Flags
	timeout              durationFlag
	format, logFormat    string
	json, quiet, verbose bool
	safeCells            bool
}

// start applies the global flags, just before a command runs.
func (a *app) start(cmd *cobra.Command, _ []string) error {
	switch a.flags.logFormat {
	case "text":
	case "json":
		a.console.LogJSON()
	default:
		return problem.Usage("there is no log format %q", a.flags.logFormat).Hint("use text or json")
	}
	if err := cmp.Or(checkRequired(cmd), cmd.ValidateFlagGroups()); err != nil {
		return err
	}
	extra := strings.FieldsFunc(cmd.Annotations[extraFormats], func(r rune) bool { return r == ',' })
	format, err := ui.ParseFormat(a.flags.format, extra...)
	if err != nil {
		return err
	}
	if a.flags.json {
		if cmd.Flags().Changed("format") && format != ui.JSON {
			return problem.Usage("--json and --format %s contradict each other", format).Hint("give only one")
		}
		format = ui.JSON
	}
	if err := refuseEmpty(cmd.Root().PersistentFlags(), "catalog", "lake", "config"); err != nil {
		return err
	}
	a.console.Format, a.console.Quiet, a.console.SafeCells = format, a.flags.quiet, a.flags.safeCells
	if limit := a.flags.timeout.value; limit != nil && *limit > 0 {
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), *limit, errTimedOut)
		cmd.SetContext(ctx)
		overdue := time.AfterFunc(*limit, func() { a.stop(errTimedOut) })
		a.closers = append(a.closers, func() error { overdue.Stop(); cancel(); return nil })
	}
	a.started = true
	return nil
}

// settings combines the flags with the environment and lakectl.toml.
func (a *app) settings() (config.Settings, error) { return config.Resolve(a.flags.Flags) }

// report shows what a command did or would do, and returns failure, the error
// that the library gave along with result. JSON is result itself, to which
// dry_run and error are added; every other format is what text writes. When
// result is a nil pointer, nothing is shown and text is not called.
// The rows of the assertions that failure is due to follow in every format.
func (a *app) report(cmd *cobra.Command, result any, failure error, text func(*ui.Text)) error {
	if a.sync != nil {
		// Nothing is reported as done that another writer has made void.
		if err := a.sync(cmd.Context()); err != nil {
			return err
		}
	}
	failed := guard.FailedAssertions(failure)
	outcome := ui.Outcome{Err: failure, Fields: assertionFields(failed)}
	if dryRun, err := cmd.Flags().GetBool("dry-run"); err == nil {
		outcome.DryRun = &dryRun
	}
	err := a.console.Report(result, outcome, func(t *ui.Text) {
		text(t)
		writeAssertions(t, failed)
	})
	if failure != nil {
		return failure
	}
	if err == nil && outcome.DryRun != nil && *outcome.DryRun && !a.console.Format.IsJSON() {
		a.console.Note("Dry run: nothing was changed.")
	}
	return err
}

// notify is the callback through which libraries tell the user something in passing.
func (a *app) notify(message string) { a.console.Note("%s", message) }

func (a *app) close() error {
	var errs []error
	for _, closer := range slices.Backward(a.closers) {
		errs = append(errs, closer())
	}
	a.closers = nil
	return errors.Join(errs...)
}
