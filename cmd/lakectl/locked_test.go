package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

func TestALockedCatalogNamesItsHolder(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	laketest.Stock(t, place).Exec("CREATE TABLE t (id INTEGER)")

	out, err := exec.CommandContext(t.Context(), "lakectl", "checkpoint", "-c", place.Catalog).CombinedOutput()
	if exit, _ := errors.AsType[*exec.ExitError](err); exit == nil || exit.ExitCode() != 5 {
		t.Errorf("the error is %v, want exit code 5", err)
	}
	if !strings.Contains(string(out), "is locked by") || !strings.Contains(string(out), fmt.Sprint(os.Getpid())) {
		t.Errorf("%q does not name this process", out)
	}
}
