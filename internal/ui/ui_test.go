package ui

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/lakectl/lakectl/internal/problem"
)

var noon = time.Date(2026, 3, 1, 14, 0, 0, 0, time.FixedZone("", 2*3600))

// testConsole writes both streams to one buffer. Width 0 is a pipe.
func testConsole(format Format, width int) (*Console, *bytes.Buffer) {
	out := &bytes.Buffer{}
	s := stream{Writer: out, width: width}
	return &Console{Format: format, out: s, err: s, now: func() time.Time { return noon.Add(2 * time.Hour) }}, out
}

func render(t *testing.T, format Format, width int, columns []string, rows ...[]any) string {
	t.Helper()
	c, out := testConsole(format, width)
	l := c.List(columns...)
	for _, row := range rows {
		l.Add(row...)
	}
	if err := l.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPipesGetExactValues(t *testing.T) {
	for format, want := range map[Format]string{
		Table:    "name          size  time\na|b,\"c\"\\n  1500000  2026-03-01T12:00:00Z\n\n",
		CSV:      "name,size,time\n\"a|b,\"\"c\"\"\n\",1500000,2026-03-01T12:00:00Z\n\"\",,\n",
		TSV:      "name\tsize\ttime\na|b,\"c\"\\n\t1500000\t2026-03-01T12:00:00Z\n\t\t\n",
		Markdown: "| name | size | time |\n| --- | --- | --- |\n| a\\|b,\"c\"<br> | 1500000 | 2026-03-01T12:00:00Z |\n|  |  |  |\n",
		JSONLines: `{"name":"a|b,\"c\"\n","size":1500000,"time":"2026-03-01T12:00:00Z"}` + "\n" +
			`{"name":"","size":null,"time":null}` + "\n",
	} {
		got := render(t, format, 0, []string{"name", "size", "time"},
			[]any{"a|b,\"c\"\n", Bytes(1500000), noon}, []any{"", (*int64)(nil), time.Time{}})
		if got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", format, got, want)
		}
	}
	if got := render(t, JSON, 0, []string{"a"}); got != "[]\n" {
		t.Errorf("an empty listing is %q", got)
	}
}

func TestTerminalsGetComfort(t *testing.T) {
	got := render(t, Table, 80, []string{"size", "rows", "time"}, []any{Bytes(1500000), Count(12345), noon})
	for _, want := range []string{"1.5 MB", "12,345", "2 hours ago"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestControlCharactersNeverReachATerminal(t *testing.T) {
	const hostile = "a\x1b[2J\a\u009b\u202e\x7f\r\xff"
	check := func(what, got string) {
		if strings.ContainsAny(got, "\x1b\a\u009b\u202e\x7f\r") || strings.Contains(got, "\xff") {
			t.Errorf("%s: %q", what, got)
		}
	}
	for _, format := range Formats() {
		check(format, render(t, Format(format), 80, []string{hostile}, []any{hostile}))
	}
	c, out := testConsole(Table, 80)
	c.Note("%s", hostile)
	c.Fail(problem.New("%s", hostile).Hint("%s", hostile))
	_ = c.Report(1, Outcome{}, func(t *Text) { t.Line("%s", hostile); t.Fields(hostile, hostile); t.Verbatim(hostile) })
	check("messages", out.String())
}

func TestTablesFitTheTerminalAndLoseNothing(t *testing.T) {
	for width := 20; width < 130; width += 7 {
		got := render(t, Table, width, []string{"id", "path", "note"},
			[]any{1234567, strings.Repeat("x", 70), strings.Repeat("日本 yy ", 9)})
		for line := range strings.Lines(got) {
			if ansi.StringWidth(line) > width {
				t.Fatalf("wider than %d:\n%s", width, got)
			}
		}
		if strings.Count(got, "x") != 70 || strings.Count(got, "本") != 9 || !strings.Contains(got, "1234567") {
			t.Fatalf("text is lost at width %d:\n%s", width, got)
		}
	}
}

func TestLongTablesAreWrittenAsTheyCome(t *testing.T) {
	c, out := testConsole(Table, 0)
	l := c.List("text")
	for range 3 * pageRows {
		l.Add(strings.Repeat("x", 100))
	}
	if out.Len() == 0 {
		t.Error("nothing was written before the end")
	}
	if err := l.Close(); err != nil || strings.Count(out.String(), "\n") != 3*pageRows+1 {
		t.Errorf("%d lines, %v", strings.Count(out.String(), "\n"), err)
	}
}

func TestSafeCellsDisarmTextButNotNumbers(t *testing.T) {
	c, out := testConsole(CSV, 0)
	c.SafeCells = true
	l := c.List("=a", "b", "c")
	l.Data = true
	l.Add("=1+1", Number("-5"), " @x")
	if err := l.Close(); err != nil || out.String() != "'=a,b,c\n'=1+1,-5,' @x\n" {
		t.Errorf("%q, %v", out, err)
	}
}

func TestReportsHoldNoFormulaAndRowsStayExact(t *testing.T) {
	c, out := testConsole(CSV, 0)
	err := c.Report(true, Outcome{}, func(text *Text) {
		text.Line("%s", "a,=1")
		text.Fields("=name", "b;@c")
		text.Table([]string{"message", "n"}, func(l *Listing) { l.Add("+1;-2", int64(-5)) })
	})
	rows := c.List("=a")
	rows.Data = true
	rows.Add("=1+1")
	if err := errors.Join(err, rows.Close()); err != nil || out.String() != "a,'=1\n'=name  b;'@c\nmessage,n\n'+1;'-2,-5\n=a\n=1+1\n" {
		t.Errorf("%q, %v", out, err)
	}
}

func TestReportKeepsTheJSONContract(t *testing.T) {
	type report struct {
		Tables []string  `json:"tables"`
		Time   time.Time `json:"time"`
	}
	c, out := testConsole(JSON, 0)
	c.Quiet = true
	if err := c.Report(&report{}, Outcome{}, nil); err != nil || out.Len() > 0 {
		t.Fatalf("a quiet success wrote %q, %v", out, err)
	}
	if err := c.Report(&report{Time: noon}, Outcome{DryRun: new(true), Err: errors.New("disk full")}, nil); err != nil {
		t.Fatal(err)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, out.Bytes()); err != nil {
		t.Fatal(err)
	}
	if want := `{"dry_run":true,"tables":[],"time":"2026-03-01T12:00:00Z","error":"disk full"}`; compact.String() != want {
		t.Errorf("got %s", &compact)
	}
}

func TestMessagesHideSecrets(t *testing.T) {
	for _, text := range []string{
		"postgres://etl:hunter2@db/lake", "postgres://etl:a@hunter2@db/lake", "host=db password=hunter2 user=etl", "password='a hunter2'",
		"CREATE SECRET (TYPE s3, SECRET 'hunter2')", "SET s3_secret_access_key = 'hunter2'", "token => 'hunter2'",
	} {
		c, out := testConsole(Table, 0)
		c.Fail(errors.New(text))
		c.Trace(text)
		if strings.Contains(out.String(), "hunter2") {
			t.Errorf("%s", out)
		}
	}
}

func TestProgressStaysOnOneLineAndIsErased(t *testing.T) {
	c, out := testConsole(Table, 60)
	c.Progress("compact main.events", 1, 4)
	c.redraw(c.progress)
	c.Done()
	if got := out.String(); !strings.Contains(got, "main.events █████░") || strings.Contains(got, "\n") ||
		!strings.HasSuffix(got, "\r"+ansi.EraseLineRight) {
		t.Errorf("%q", got)
	}
	piped, _ := testConsole(Table, 0)
	piped.Progress("compact", 1, 4)
	if piped.progress != nil {
		t.Error("a pipe got progress")
	}
}

func TestProseFoldsBetweenWords(t *testing.T) {
	c, out := testConsole(Table, 30)
	c.Fail(problem.New("there is no lake at /srv/a/very/long/path/lake.ducklake\nLINE 1: an excerpt keeps its layout").
		Hint("create one with `lakectl init --encrypted`"))
	_ = c.Report(1, Outcome{}, func(t *Text) { t.Line("  - a later run with --copy ends the dependence") })
	want := `error: there is no lake at
  /srv/a/very/long/path/lake.ducklake
  LINE 1: an excerpt keeps its layout
hint: create one with
  ` + "`lakectl init --encrypted`" + `
  - a later run with --copy
    ends the dependence
`
	if out.String() != want {
		t.Errorf("got:\n%s", out)
	}
}

func TestTablesBreakNoName(t *testing.T) {
	for width := 40; width < 90; width += 7 {
		got := render(t, Table, width, []string{"key", "value", "about"},
			[]any{"parquet_row_group_size", "/srv/lake/data/", "How many rows go into a group"})
		if !strings.Contains(got, "parquet_row_group_size") {
			t.Errorf("at width %d:\n%s", width, got)
		}
	}
}

func TestProgressMakesWayForAPipesReader(t *testing.T) {
	c, out := testConsole(CSV, 60)
	c.out.width = 0
	c.Progress("Running the query", 0, 0)
	c.redraw(c.progress)
	if err := c.List("a").Close(); err != nil || !strings.HasSuffix(out.String(), "\r"+ansi.EraseLineRight+"a\n") {
		t.Errorf("%q, %v", out, err)
	}
}

func TestBarsTakeTheRoomThatIsLeft(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	for columns, want := range map[string][]string{
		"20": {"large  █████▒▒▒▒▒▒", "tiny   ▓··········"},
		"12": {"large", "tiny"},
	} {
		t.Setenv("LAKECTL_FORCE_TTY", columns)
		var out bytes.Buffer
		list := New(&out, &out).List("name", "")
		list.Add("large", Bar{Parts: []int64{450, 0, 550}, Of: 1000})
		list.Add("tiny", Bar{Parts: []int64{1, 2}, Of: 1000, Track: true})
		if err := list.Close(); err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(out.String(), "\n")[2:4] {
			if strings.TrimSpace(line) != want[i] {
				t.Errorf("at %s columns: got %q, want %q", columns, line, want[i])
			}
		}
	}
}
