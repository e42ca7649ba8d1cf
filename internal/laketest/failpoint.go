package laketest

import (
	"context"
	"sync"
	"testing"

	"github.com/lakectl/lakectl/internal/failpoint"
)

// NeedFailpoints skips a test in a build without them.
func NeedFailpoints(t testing.TB) {
	t.Helper()
	if !failpoint.Enabled {
		Unavailable(t, "it needs go test -tags failpoints")
	}
}

// At returns a context under which act is called, one call at a time, whenever work reaches a failpoint.
func At(t testing.TB, name failpoint.Name, act func()) context.Context {
	t.Helper()
	NeedFailpoints(t)
	var turn sync.Mutex
	return failpoint.With(t.Context(), name, func() {
		turn.Lock()
		defer turn.Unlock()
		act()
	})
}
