package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/laketest"
)

// queryWorkbook returns what `query --format xlsx` writes on an empty lake.
func queryWorkbook(t *testing.T, sql string) (code int, workbook []byte, messages string) {
	t.Helper()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	laketest.Stock(t, place).Close()
	var stdout, stderr bytes.Buffer
	code = run(t.Context(), []string{"query", sql, "--format", "xlsx", "-c", place.Catalog}, nil, &stdout, &stderr)
	return code, stdout.Bytes(), stderr.String()
}

func readQueryWorkbook(t *testing.T, sql string) [][]string {
	t.Helper()
	code, workbook, messages := queryWorkbook(t, sql)
	if code != cli.ExitDone {
		t.Fatalf("exit code %d: %s", code, messages)
	}
	path := filepath.Join(t.TempDir(), "result.xlsx")
	must(t, os.WriteFile(path, workbook, 0o644))
	return laketest.ReadWorkbook(t, path)
}

func TestAWorkbooksCellsAreExact(t *testing.T) {
	t.Parallel()
	cells := [][2]string{
		{"NULL", "empty"},
		{"true", "b General True"},
		{"false", "b General False"},
		{"0", "n 0 0"},
		{"-999999999999999", "n 0 -999999999999999"},
		{"1000000000000000", "s @ 1000000000000000"},
		{"170141183460469231731687303715884105727", "s @ 170141183460469231731687303715884105727"},
		{"-0.50::DECIMAL(2,2)", "n 0.00 -0.5"},
		{"12.5::DECIMAL(38,18)", "n 0.000000000000000000 12.5"},
		{"1234567890123.456", "s @ 1234567890123.456"},
		{"0.1::DOUBLE + 0.2::DOUBLE", "n General 0.30000000000000004"},
		{"1.7976931348623157e308", "n General 1.7976931348623157e+308"},
		{"5e-324", "s @ 5e-324"},
		{"0.1::FLOAT", "n General 0.1"},
		{"'nan'::DOUBLE", "s @ nan"},
		{"'-inf'::DOUBLE", "s @ -inf"},
		{"DATE '1900-03-01'", "d yyyy-mm-dd 1900-03-01T00:00:00"},
		{"DATE '1900-02-28'", "s @ 1900-02-28"},
		{"DATE '10000-01-01'", "s @ 10000-01-01"},
		{"DATE '2000-01-01 (BC)'", "s @ 2000-01-01 (BC)"},
		{"'infinity'::DATE", "s @ infinity"},
		{"TIMESTAMP '2026-03-01 10:00:01'", "d yyyy-mm-dd hh:mm:ss 2026-03-01T10:00:01"},
		{"TIMESTAMP '9999-12-31 23:59:59.999'", "d yyyy-mm-dd hh:mm:ss.000 9999-12-31T23:59:59.999000"},
		{"TIMESTAMP '2026-03-01 10:00:01.000001'", "s @ 2026-03-01 10:00:01.000001"},
		{"'2026-03-01 10:00:01.000000001'::TIMESTAMP_NS", "s @ 2026-03-01 10:00:01.000000001"},
		{"TIMESTAMPTZ '2026-03-01 10:00:00+02'", "s @ 2026-03-01 08:00:00+00"},
		{"TIME '00:00:00'", "d hh:mm:ss 00:00:00"},
		{"TIME '23:59:59.5'", "d hh:mm:ss.000 23:59:59.500000"},
		{"TIME '24:00:00'", "s @ 24:00:00"},
		{"TIMETZ '10:00:00+02'", "s @ 10:00:00+02"},
		{"[1.5, NULL]", "s @ [1.5, NULL]"},
		{"{'a': 1}", "s @ {'a': 1}"},
		{"''", "s @ "},
		{"'=1+1'", "s @ =1+1"},
		{"'#N/A'", "s @ #N/A"},
		{"'007'", "s @ 007"},
		{"'  <v>12</v> & '", "s @   <v>12</v> & "},
		{"'_x0041_x0042_ _x005F_'", "s @ _x0041_x0042_ _x005F_"},
		{"'_x0041' || chr(1) || chr(0) || chr(127) || chr(65535)", "s @ _x0041\x01\x00\x7f\uffff"},
		{`e'a\r\n\tb'`, "s @ a\r\n\tb"},
		{"repeat(chr(1), 32765) || '😀'", "s @ " + strings.Repeat("\x01", 32765) + "😀"},
	}
	var columns []string
	for _, cell := range cells {
		columns = append(columns, cell[0]+` AS "=_x0041_"`)
	}
	rows := readQueryWorkbook(t, "SET TimeZone = 'UTC'; SELECT "+strings.Join(columns, ", ")+" FROM range(2)")
	if len(rows) != 3 {
		t.Fatalf("the sheet has %d rows, want 3", len(rows))
	}
	for i, cell := range cells {
		if rows[0][i] != "s @ =_x0041_" || rows[1][i] != cell[1] || rows[2][i] != cell[1] {
			t.Errorf("%s gives %.80q and %.80q under %q, want %.80q", cell[0], rows[1][i], rows[2][i], rows[0][i], cell[1])
		}
	}
}

func TestAFailedWorkbookIsNotWritten(t *testing.T) {
	t.Parallel()
	for sql, want := range map[string]string{
		"SELECT repeat('😀', 16384 * i) AS note FROM range(2) r(i)":        `column "note" has 32768 characters in row 2`,
		"SELECT if(i < 5000, i, error('too late')) FROM range(5001) r(i)": "too late",
	} {
		code, workbook, messages := queryWorkbook(t, sql)
		if code != cli.ExitFailed || len(workbook) > 0 || !strings.Contains(messages, want) {
			t.Errorf("%.60s: exit code %d, %d bytes and %.200q, want 1, none and %q", sql, code, len(workbook), messages, want)
		}
	}
}
