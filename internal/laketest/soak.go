package laketest

import (
	"os"
	"strings"
	"testing"
)

// Soak skips a long test unless `make soak` runs it.
func Soak(t testing.TB) {
	t.Helper()
	if !strings.HasPrefix(t.Name(), "TestSoak") {
		t.Fatal("`make soak` finds a test only by a name that starts with TestSoak")
	}
	if os.Getenv("LAKECTL_SOAK") == "" {
		t.Skip("it runs in `make soak`")
	}
}
