package main

import (
	"errors"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/laketest"
)

func TestExecRefusesANewerFormatBeforeItReadsItsInput(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	laketest.Stock(t, place).Close()
	laketest.ToFormat11(t, place)
	var stdout, stderr strings.Builder
	code := run(t.Context(), []string{"-c", place.Catalog, "exec", "-"}, iotest.ErrReader(errors.New("was read")), &stdout, &stderr)
	if code != cli.ExitFailed || !strings.Contains(stderr.String(), "format 1.1") || !strings.Contains(stderr.String(), "DuckDB 2.0") {
		t.Errorf("exit code %d: %s", code, stderr.String())
	}
}
