package cli

import (
	"context"
	"errors"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const (
	// stopGrace is how long a command that was told to stop may take to do so. Nothing interrupts a
	// call in libpq, httpfs or a read of a pipe. Every command is made to survive a kill, and this is one.
	stopGrace = 5 * time.Second
	// uploadGrace is the most that an upload adds to that, while it moves. It may hold a bucket catalog's commits.
	uploadGrace = 2 * time.Minute
)

// await returns the command's exit code, or false if the command outstays its grace after stopped has ended.
func await(stopped context.Context, ended <-chan int, grace time.Duration) (code int, inTime bool) {
	select {
	case code := <-ended:
		return code, true
	case <-stopped.Done():
	}
	const aFewRequests = 64 << 10
	for deadline := time.Now().Add(uploadGrace); time.Now().Before(deadline); {
		sent := storage.BytesSent()
		select {
		case code := <-ended:
			return code, true
		case <-time.After(grace):
		}
		if storage.BytesSent()-sent < aFewRequests {
			break
		}
	}
	return 0, false
}

// abandon tells that the process ends with the command still waiting, and returns the exit code.
func (a *App) abandon(cause error) int {
	reason, code := "interrupted", ExitInterrupted
	if errors.Is(cause, errTimedOut) {
		reason = "stopped after the timeout of " + a.Flags.timeout.String()
		code = ExitFailed
	}
	told := make(chan struct{})
	go func() { // what the command waits for may be the terminal
		defer close(told)
		a.Console.Fail(problem.New("%s, while waiting for a server, a store or a pipe", reason).
			Hint("a commit that was under way may have been done; look at `lakectl snapshots` before you repeat a change"))
	}()
	select {
	case <-told:
	case <-time.After(time.Second):
	}
	return code
}
