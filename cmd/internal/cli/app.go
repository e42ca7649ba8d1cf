package cli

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
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// ExtraFormats is the annotation that lists, by commas, further values of --format that a command handles itself.
const ExtraFormats = "formats"

var errTimedOut = errors.New("timed out")

// App is what every command shares. Nothing in it touches a lake or a file until asked.
type App struct {
	Console *ui.Console
	Stdin   io.Reader
	Flags   GlobalFlags

	// started tells a command's own failure from cobra's refusal of the command line.
	started bool
	// exits means that the process ends with the command.
	exits   bool
	closers []func() error
	// stop starts the time that the command has left to end by itself.
	stop context.CancelCauseFunc
	// sync saves the commits of a catalog in a bucket. It is nil until a lake is open.
	sync func(context.Context) error
}

type GlobalFlags struct {
	config.Flags
	timeout              DurationFlag
	format, logFormat    string
	json, quiet, verbose bool
	safeCells            bool
}

// start applies the global flags, just before a command runs.
func (a *App) start(cmd *cobra.Command, _ []string) error {
	switch a.Flags.logFormat {
	case "text":
	case "json":
		a.Console.LogJSON()
	default:
		return problem.Usage("there is no log format %q", a.Flags.logFormat).Hint("use text or json")
	}
	if err := cmp.Or(checkRequired(cmd), cmd.ValidateFlagGroups()); err != nil {
		return err
	}
	extra := strings.FieldsFunc(cmd.Annotations[ExtraFormats], func(r rune) bool { return r == ',' })
	format, err := ui.ParseFormat(a.Flags.format, extra...)
	if err != nil {
		return err
	}
	if a.Flags.json {
		if cmd.Flags().Changed("format") && format != ui.JSON {
			return problem.Usage("--json and --format %s contradict each other", format).Hint("give only one")
		}
		format = ui.JSON
	}
	if err := RefuseEmpty(cmd.Root().PersistentFlags(), "catalog", "lake", "config"); err != nil {
		return err
	}
	a.Console.Format, a.Console.Quiet, a.Console.SafeCells = format, a.Flags.quiet, a.Flags.safeCells
	if limit := a.Flags.timeout.Value; limit != nil && *limit > 0 {
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), *limit, errTimedOut)
		cmd.SetContext(ctx)
		overdue := time.AfterFunc(*limit, func() { a.stop(errTimedOut) })
		a.closers = append(a.closers, func() error { overdue.Stop(); cancel(); return nil })
	}
	a.started = true
	return nil
}

// Settings combines the flags with the environment and lakectl.toml.
func (a *App) Settings() (config.Settings, error) { return config.Resolve(a.Flags.Flags) }

// Report shows what a command did or would do, and returns failure, the error
// that the library gave along with result. JSON is result itself, to which
// dry_run and error are added; every other format is what text writes. When
// result is a nil pointer, nothing is shown and text is not called.
// fields, unless it is nil, is an object with further members for JSON.
func (a *App) Report(cmd *cobra.Command, result, fields any, failure error, text func(*ui.Text)) error {
	if a.sync != nil {
		// Nothing is reported as done that another writer has made void.
		if err := a.sync(cmd.Context()); err != nil {
			return err
		}
	}
	outcome := ui.Outcome{Err: failure, Fields: fields}
	if dryRun, err := cmd.Flags().GetBool("dry-run"); err == nil {
		outcome.DryRun = &dryRun
	}
	err := a.Console.Report(result, outcome, text)
	if failure != nil {
		return failure
	}
	if err == nil && outcome.DryRun != nil && *outcome.DryRun && !a.Console.Format.IsJSON() {
		a.Console.Note("Dry run: nothing was changed.")
	}
	return err
}

// Notify is the callback through which libraries tell the user something in passing.
func (a *App) Notify(message string) { a.Console.Note("%s", message) }

// OnClose has something closed when the command ends, before whatever was opened earlier.
func (a *App) OnClose(closer func() error) { a.closers = append(a.closers, closer) }

func (a *App) close() error {
	var errs []error
	for _, closer := range slices.Backward(a.closers) {
		errs = append(errs, closer())
	}
	a.closers = nil
	return errors.Join(errs...)
}

// PreviewOrApply is what --dry-run chooses between.
func PreviewOrApply[Report any](ctx context.Context, plan ducklake.Plan[Report], dryRun bool) (*Report, error) {
	if dryRun {
		return plan.Preview(ctx)
	}
	return plan.Apply(ctx)
}
