package laketest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// ReadWorkbook returns the rows of a workbook's one sheet as openpyxl reads them.
// A cell is "empty", or else its type, number format and value, such as "n 0.00 1.5".
func ReadWorkbook(t testing.TB, path string) (rows [][]string) {
	t.Helper()
	script, err := pythonSource.ReadFile("python/workbook.py")
	check(t, err)
	check(t, json.Unmarshal(OpenPyXL(t, string(script), path), &rows))
	return rows
}

// OpenPyXL runs Python that may import openpyxl, and returns what it prints.
func OpenPyXL(t testing.TB, script string, args ...string) []byte {
	t.Helper()
	module, err := tool.OpenPyXL.Ensure(t.Context())
	if err != nil {
		Unavailable(t, "%v", err)
	}
	python := exec.CommandContext(t.Context(), "python3", append([]string{"-S", "-c", script}, args...)...)
	python.Env = append(os.Environ(), "PYTHONPATH="+filepath.Dir(module))
	python.Stderr = os.Stderr
	output, err := python.Output()
	check(t, err)
	return output
}
