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
	module, err := tool.OpenPyXL.Ensure(t.Context())
	if err != nil {
		Unavailable(t, "%v", err)
	}
	script, err := pythonSource.ReadFile("python/workbook.py")
	check(t, err)
	reader := exec.CommandContext(t.Context(), "python3", "-S", "-c", string(script), path)
	reader.Env = append(os.Environ(), "PYTHONPATH="+filepath.Dir(module))
	reader.Stderr = os.Stderr
	output, err := reader.Output()
	check(t, err)
	check(t, json.Unmarshal(output, &rows))
	return rows
}
