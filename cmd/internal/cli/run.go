// Package cli is what the programs share: signals and exit codes, the global flags, help, and the flags and report of a checkpoint.
package cli

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/ballast"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/ui"
)

// The exit codes.
const (
	ExitDone        = 0
	ExitFailed      = 1
	ExitUsage       = 2
	ExitPartial     = 3
	ExitUnsound     = 4
	ExitBusy        = 5
	ExitInterrupted = 130
)

// Program builds the tree of commands.
type Program func(*App) *cobra.Command

// Main is the whole of a main function.
func Main(program Program) {
	log.SetOutput(io.Discard) // The AWS transfer manager logs an error that it also returns.
	// With this, a closed pipe is an error from Write, and the lake is still closed properly.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal cancels the work, and a second ends the process.
	context.AfterFunc(ctx, stop)
	code := (&App{exits: true}).run(ctx, program, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast.Bytes)
	os.Exit(code)
}

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, program Program, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return new(App).run(ctx, program, args, stdin, stdout, stderr)
}

func (a *App) run(ctx context.Context, program Program, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	stopped, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a.Console, a.Stdin, a.stop = ui.New(stdout, stderr), stdin, stop
	ended := make(chan int, 1)
	go func() { ended <- a.execute(ctx, program(a), args, stdout, stderr) }()
	if code, inTime := await(stopped, ended, stopGrace); inTime {
		return code
	}
	return a.abandon(context.Cause(stopped))
}

func (a *App) execute(ctx context.Context, root *cobra.Command, args []string, stdout, stderr io.Writer) int {
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	a.Console.Done()
	if err != nil && !a.started && problem.HintOf(err) == "" {
		err = problem.Usage("%v", err).Hint("see `%s --help`", cmd.CommandPath())
	}
	if err != nil && errors.Is(context.Cause(cmd.Context()), errTimedOut) && !errors.Is(err, problem.ErrInDoubt) {
		err = problem.New("stopped after the timeout of %s", a.Flags.timeout.String()).Hint("allow more time with --timeout")
	}
	// Damage in a block that opening the catalog does not read shows only later.
	if failure.Why(err) == failure.BadDatabase && problem.HintOf(err) == "" {
		err = problem.New("%v", err).Hint("if that file is the catalog, move it away and keep it, then run %s", remedy.Recover).Because(err)
	}
	// The first failure is the one to tell, unless the second leaves open what was saved.
	closing := a.close()
	if err == nil || errors.Is(err, ui.ErrClosed) || errors.Is(closing, problem.ErrInDoubt) {
		err = closing
	}

	switch {
	case err == nil:
		return ExitDone
	case ctx.Err() != nil:
		if !errors.Is(err, problem.ErrInDoubt) {
			err = problem.New("interrupted")
		}
		a.Console.Fail(err)
		return ExitInterrupted
	}
	a.Console.Fail(err)
	return exitCode(err)
}

func exitCode(err error) int {
	switch {
	case errors.Is(err, problem.ErrPartial):
		return ExitPartial
	case errors.Is(err, problem.ErrUnsound):
		return ExitUnsound
	case errors.Is(err, problem.ErrBusy):
		return ExitBusy
	case errors.Is(err, problem.ErrUsage):
		return ExitUsage
	}
	return ExitFailed
}
