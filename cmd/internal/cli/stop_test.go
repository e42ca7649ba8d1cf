package cli

import (
	"context"
	"testing"
	"time"
)

func TestACommandThatCannotBeInterruptedIsLeftBehind(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	ended := make(chan int, 1)
	if _, inTime := await(stopped, ended, time.Millisecond); inTime {
		t.Error("a command that never ends ended in time")
	}
	time.AfterFunc(10*time.Millisecond, func() { ended <- ExitPartial })
	if code, inTime := await(stopped, ended, time.Minute); code != ExitPartial || !inTime {
		t.Errorf("a command that winds down gave %d, %v", code, inTime)
	}
}
