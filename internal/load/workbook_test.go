package load

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

func TestWorkbooks(t *testing.T) {
	t.Parallel()
	const types = `s.append(["id", "zip", "price", "day", "at", "clock", "ok", "note"])
s.append([1, "01234", 0.1 + 0.2, date(2026, 3, 14), datetime(2026, 3, 14, 10, 30, 0, 250000), time(9, 5), True, " a_x0041_ "])
s.append([2, "90210", 7, date(1904, 1, 2), datetime(2026, 3, 15), time(0, 0), False, "2026-03-14"])`
	const typed = "BIGINT VARCHAR DOUBLE DATE TIMESTAMP TIME BOOLEAN VARCHAR: " +
		"1|01234|0.3|2026-03-14|2026-03-14 10:30:00.25|09:05:00|true| aA ; " +
		"2|90210|7.0|1904-01-02|2026-03-15 00:00:00|00:00:00|false|2026-03-14"
	const two = `s.append(["a"]); s.append([1]); o = b.create_sheet("März"); o.append(["b"]); o.append([2])`
	// Each content is Python that fills the sheet s of the book b.
	cases := map[string]textCase{
		"types":     {content: types, want: typed},
		"1904":      {content: "b.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904\n" + types, want: typed},
		"iso dates": {content: `b.iso_dates = True; s.append(["d"]); s.append([date(2026, 3, 14)])`, want: "DATE: 2026-03-14"},
		"1900": {
			content: `s.append(["d"]); s.append([date(1900, 2, 28)]); s.append([date(1900, 3, 1)])`, want: "DATE: 1900-02-28; 1900-03-01",
		},
		"formats": {
			content: `s.append(["d", "share", "days", "took"]); s.append([46095, 0.05, 3, timedelta(hours=36)])
s["A2"].number_format = "[$-407]d. mmmm yyyy;@"; s["B2"].number_format = "0%"; s["C2"].number_format = '0 "days";[Red]-0'`,
			want: "DATE DOUBLE BIGINT VARCHAR: 2026-03-14|0.05|3|36:00:00",
		},
		"digits as text": {content: `s.append(["a", "b"]); s.append(["12", "2026-03-14"])`, want: "VARCHAR VARCHAR: 12|2026-03-14"},
		"some as text": {
			content: `s.append(["a"]); s.append([1]); s.append(["2"])`, want: "VARCHAR: 1; 2", note: `row 3 has "2" as text`,
		},
		"into a table": {
			content: `s.append(["n", "d"]); s.append([1.1 * 3, "14.03.2026"]); s.append(["1.234,5", date(2026, 4, 3)])`,
			options: TextOptions{Decimal: ","},
			table:   "n DECIMAL(9,2), d DATE",
			want:    "DECIMAL(9,2) DATE: 3.30|2026-03-14; 1234.50|2026-04-03",
		},
		"title": {
			content: `s["B2"] = "Sales"; s.merge_cells("B2:D2"); s["B4"], s["C4"], s["D4"] = "a", "b", "c"; s["B5"], s["D5"] = 1, "x"`,
			want:    "BIGINT VARCHAR VARCHAR: 1|NULL|x",
			note:    "starts at row 4",
		},
		"chosen":       {content: two, options: TextOptions{Sheet: "MÄRZ"}, want: "BIGINT: 2"},
		"hidden":       {content: two + `; o.sheet_state = "hidden"; b.create_sheet("Empty")`, want: "BIGINT: 1", note: "hidden sheet"},
		"two sheets":   {content: two, want: `error: has the sheets "Sheet", "März"; choose one with --sheet`},
		"absent sheet": {content: two, options: TextOptions{Sheet: "Mai"}, want: `error: has no sheet "Mai"`},
		"formula": {
			content: `s.append(["a", "b"]); s.append([1, "=A2*2"])`, want: "error: cell B2 has a formula whose result was not saved",
		},
		"error cell": {
			content: `s.append(["a"]); s.append([1]); s.append(["#DIV/0!"])`, table: "a INT", want: `error: row 3: "#DIV/0!" is not`,
		},
		"total": {
			content: `[s.append(r) for r in (["a", "n"], ["x", 1], ["y", 2], ["Total", 3])]`, want: "error: row 4: the last row looks",
		},
	}
	dir, script := t.TempDir()+"/", "import openpyxl\nfrom datetime import *\n"
	for name, c := range cases {
		script += fmt.Sprintf("b = openpyxl.Workbook(); s = b.active\n%s\nb.save(%q)\n", c.content, dir+name)
	}
	laketest.OpenPyXL(t, script)
	for name, c := range cases {
		c.content = string(must(os.ReadFile(dir + name)))
		cases[name] = c
	}
	whole := cases["types"].content
	cases["cut short"] = textCase{content: whole[:len(whole)/2], want: "error: cannot read standard input"}
	cases["old"] = textCase{content: "\xd0\xcf\x11\xe0" + strings.Repeat("\x00", 20), want: "error: save it as .xlsx"}
	runTextCases(t, cases)
}
