package tabular

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
)

func connect(t testing.TB) *engine.Conn {
	e, err := engine.Open(engine.Config{Threads: 2})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	conn, err := e.Connect(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// read returns a file's names, types and good rows as text.
func read(t *testing.T, conn *engine.Conn, content string, inPlace bool) (rows []string, wasInPlace bool, err error) {
	dir := t.TempDir()
	path := filepath.Join(dir, "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	table, err := Scan(t.Context(), []File{{Name: "input", Path: path}}, Options{TempDir: dir})
	if err != nil {
		return nil, false, err
	}
	if err := table.Resolve(t.Context(), conn, func(int) Target { return Target{} }); err != nil {
		return nil, false, err
	}
	query, err := table.Query(t.Context(), conn, inPlace)
	if err != nil {
		return nil, false, err
	}
	heading, values := strings.Join(table.Notes, "; "), []string{"0"}
	for _, c := range table.Columns {
		heading += fmt.Sprintf(" %q %s", c.Name, c.Type)
		values = append(values, "CAST("+c.Value+" AS "+c.Type+")")
	}
	rows, err = engine.Column[string](t.Context(), conn, "SELECT coalesce(fault, row("+strings.Join(values, ", ")+")::VARCHAR) FROM "+
		query.SQL)
	if err == nil && int64(len(rows)) != table.Rows[0] {
		err = fmt.Errorf("DuckDB read %d of %d rows", len(rows), table.Rows[0])
	}
	return append(rows, heading), query.InPlace, err
}

// checkFile wants any bytes either refused with a reason, or read alike in place, from a copy, and in spans.
func checkFile(t *testing.T, conn *engine.Conn, content string) (inPlace bool) {
	want, _, wantErr := read(t, conn, content, false)
	if _, explained := errors.AsType[*problem.Error](wantErr); wantErr != nil && !explained {
		t.Fatalf("%q: an error without a reason: %v", content, wantErr)
	}
	defer func(size int64) { spanSize = size }(spanSize)
	spanSize = 8
	got, inPlace, err := read(t, conn, content, true)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) || !slices.Equal(got, want) {
		t.Fatalf("%q:\n got %q, %v\nwant %q, %v", content, got, err, want, wantErr)
	}
	return inPlace
}

func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\"\"\r\ny\"\n", "Title\n\na;b;c\n1.234,5;14.03.2026 10:00;(3 €)\n",
		"sep=|\na|b\nkg|\n1|2", "\xff\xfea\x00\n\x001\x00", "\ufeff\"a\",b\r\n1.5,2026-03-14\r\n\r\n-0.0,\r\n",
		`[{"a":{"b":[1,2.5e3,null]},"c":"\ud83d\ude00"},{"a":{}}]`, "{\"a\":\"2026-03-14T10:00:00+02:00\"}\n{\"A\":true}",
		"{\"a\":[1]}\n{\"a\":[2]}\n{\"a\":[3]}\n{\"a\":\n[4]}\n{\"a\":[\n5]}\n",
		"{\"a\":1.5}\n{\"a\":-0}\n", "{\"a\":[1.5]}\n{\"a\":[-0]}\n",
		"{\"a\":{\"b\":[1]},\"c\":\"x\\ty\"}\n\n{\"c\":null,\"d\":0.1}\n",
	} {
		f.Add(seed)
	}
	conn := connect(f)
	f.Fuzz(func(t *testing.T, content string) { checkFile(t, conn, content) })
}

func FuzzTheSplitterAgreesWithTheLibraryOnWhatIsJSON(f *testing.F) {
	const seeds = `{"a":[1,-0.5e+3,true,{"b":null}] , "":"\u00e9\"" }|[]|0|-|01|1.|.5|1e|1E-|1e5.5|+1|-.e1|tru|nulls|"|"\"|` +
		`"\x"|"\u12"|{"a"}|{"a":}|{"a":1,}|{,}|{1:2}|[1,]|[1 2]|[1}|{"a":1]|[[|"é"|` + "\"\t\""
	for seed := range strings.SplitSeq(seeds, "|") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 10_000 { // The library limits the depth to that.
			t.Skip()
		}
		end := valueEnd(text, skipSpace(text, 0))
		if got := end != invalid && skipSpace(text, end) == len(text); got != json.Valid([]byte(text)) {
			t.Fatalf("%q counts as valid: %t", text, got)
		}
	})
}

// The values of one list often share a type.
var (
	csvValues = [][]string{
		{"1", "-20", "9223372036854775807", "", "0"},
		{"1.5", "-0.0", "1e-7", "0.09387810013778071", "7", "1.234"},
		{"12345678901234567.89", "1", "-0.5"},
		{"2026-03-14", "2024-02-29", "0987-01-31", ""},
		{"2026-03-14T10:00:00.5", "2026-03-14", "2026-03-14 23:59:59.123456"},
		{"2026-03-14 10:00:00Z", "2026-03-14T10:00:00.25-05:30", "2026-03-14T10:00:00+02"},
		{"true", "FALSE", ""},
		{"09:05:00", "23:59:59.5"},
		{"x", `"a,b"`, `""`, `"5"" nail"`, "\"l\nf\"", "\"c\r\nr\"", " pad ", "007", "\x00", "#", `\N`, "é", "\"\n1,2,3\n\""},
	}
	jsonValues = [][]string{
		{"1", "-20", "9223372036854775807", "null", "-0"},
		{"1.5", "-0.0", "1E-7", "0.09387810013778071", "7", "1.234"},
		{`"2026-03-14"`, `"2026-03-14T10:00:00.5"`, "null"},
		{"true", "false"},
		{`"x"`, `""`, `"\u00e9\n\"\\"`, `"\u0000"`, `"1"`, `" {A} "`},
		{`{"a":1}`, `{"b":[1.5,null]}`, `{}`, `{"c":{"d":"2026-03-14"}}`},
		{`[1]`, `[]`, `[ 2 , 3 ]`, `["x"]`},
		{`{"a": [1.10, 1e2]}`, `[ "\u00e9\/" ]`, `"x"`, `2.50`, `null`, `123456789012345678901234567890`, `{"a":"b","a":{}}`},
		{`{"a":1}`, `[0.12345678901234567890123]`, `1e999`, `true`, `12345678901234567890.5`},
		{`"x"`, `7`, `true`, `123456789012345678901234567890`, `-0`, `1.50`, `1E+0002`},
	}
	damage = []string{"\n", "\r\n", "\r", ",", `"`, " ", "\t", "{", "}", "\ufeff"}
)

func randomFile(random *rand.Rand) string {
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	isJSON, lineEnd := random.IntN(3) == 0, pick([]string{"\n", "\r\n"})
	kinds := map[bool][][]string{false: csvValues, true: jsonValues}[isJSON]
	names := []string{"a", "b", "c"}[random.IntN(3):]
	var columns [][]string
	for range names {
		columns = append(columns, kinds[random.IntN(len(kinds))])
	}
	lines := []string{strings.Join(names, ",")}
	if isJSON {
		lines = nil
	}
	for range 1 + random.IntN(6) {
		var values []string
		for i, column := range columns {
			values = append(values, map[bool]string{true: `"` + names[i] + `":`}[isJSON]+pick(column))
		}
		lines = append(lines, fmt.Sprintf(map[bool]string{false: "%s", true: "{%s}"}[isJSON], strings.Join(values, ",")))
	}
	content := strings.Join(lines, lineEnd) + pick([]string{"", lineEnd})
	if at := random.IntN(len(content)); random.IntN(3) == 0 {
		content = content[:at] + pick(damage) + content[at:]
	}
	return content
}

func TestDuckDBReadsInPlaceWhatTheCopyHas(t *testing.T) { checkRandomFiles(t, 1, 120) }

func TestSoakFiles(t *testing.T) {
	laketest.Soak(t)
	checkRandomFiles(t, 2, 3000)
}

func checkRandomFiles(t *testing.T, seed uint64, files int) {
	conn, random := connect(t), rand.New(rand.NewPCG(seed, 2))
	inPlace := 0
	for range files {
		if checkFile(t, conn, randomFile(random)) {
			inPlace++
		}
	}
	if inPlace < files/3 {
		t.Errorf("only %d of %d files were read in place", inPlace, files)
	}
}

// DuckDB's threads each guess where a row starts.
func TestValuesThatLookLikeRows(t *testing.T) {
	value := strings.Repeat("1,x,1\n", 500)
	rows, inPlace, err := read(t, connect(t), "a,b,c\n"+strings.Repeat(`2,"`+value+`",3`+"\n", 6000), true)
	if err != nil || !inPlace || len(slices.Compact(rows)) != 2 {
		t.Errorf("in place %t, with the error %v", inPlace, err)
	}
}

func TestATotalAboveManyEmptyLinesIsFound(t *testing.T) {
	content := "a,b\n" + strings.Repeat("1,2\n", sampleSize/2) + "Total,2\n" + strings.Repeat("\n", 2*int(spanSize))
	if _, _, err := read(t, connect(t), content, true); err == nil || !strings.Contains(err.Error(), "the last row looks like a total") {
		t.Errorf("the error is %v", err)
	}
}

func TestDigitsAreReadAsOneByOne(t *testing.T) {
	const digits = "90817263544536271809"
	for length := range len(digits) {
		for other := range 256 {
			text := digits[:length] + string([]byte{byte(other)}) + "12345678x"
			if got, want := skipDigits(text, 0), len(text)-len(strings.TrimLeft(text, "0123456789")); got != want {
				t.Fatalf("the digits of %q end at %d, not at %d", text, got, want)
			}
		}
		want, _ := strconv.ParseUint("0"+digits[:length], 10, 64)
		if got := appendDigits(0, digits[:length], 1e17); min(got, 1e17) != min(want, 1e17) {
			t.Errorf("%s is read as %d", digits[:length], got)
		}
	}
}

func TestSpecialBytesAreFoundAsOneByOne(t *testing.T) {
	for place := range 20 {
		for b := range 256 {
			text := strings.Repeat("\xe9#", 10)[:place] + string([]byte{byte(b)}) + "abcdefg;"
			want := place
			if b >= ' ' && b != '"' && b != ';' {
				want = len(text) - 1
			}
			if got := nextSpecial(text, 0, ';'); got != want {
				t.Fatalf("the first special byte of %q is at %d, not at %d", text, got, want)
			}
			braced := "{a}" + text[:place] + "{" + text[place:]
			for _, text := range []string{braced, braced[:place+5]} {
				if isCapital, may := 'A' <= b && b <= 'Z', mayHaveBraces(text); may != isCapital && (isCapital || b>>5 != 'A'>>5) {
					t.Fatalf("%q may have braces: %t", text, may)
				}
			}
		}
	}
}

func TestAFileIsCutBetweenRowsThatHaveLineEnds(t *testing.T) {
	const row = "1,\"Street 1\nCity, 2\nLand\",3.5\n"
	s := source{layout: &layout{dialect: dialect{delimiter: ','}}, contents: contents{fields: make([]*field, 3)}}
	for from := range len(row) {
		if got := from + s.likelyRowStart(strings.Repeat(row, 20)[from:]); got != len(row) {
			t.Errorf("from %d on, the cut is at %d", from, got)
		}
	}
}

func TestTheQuickTestOfADoubleAgreesWithTheLibrary(t *testing.T) {
	random, near := rand.New(rand.NewPCG(5, 6)), 0
	const numbers = 100000
	for range numbers {
		value := math.Ldexp(1+random.Float64()*float64(random.IntN(2)), random.IntN(70)-15)
		text := []byte(strconv.FormatFloat(value, 'f', max(1, 16-random.IntN(2)-int(math.Floor(math.Log10(value)))), 64))
		if random.IntN(2) == 0 {
			text[len(text)-1] = byte('0' + random.IntN(10))
		}
		whole, fraction, _ := strings.Cut(string(text), ".")
		if isNearDouble(whole, fraction) {
			near++
			if !fitsDouble(string(text), strings.Trim(whole+fraction, "0")) {
				t.Fatalf("%s does not fit", text)
			}
		}
	}
	if near < numbers/2 {
		t.Errorf("it settled only %d of %d", near, numbers)
	}
}

// A space after a value has it take every step in SQL, which must find what Go and the quick conversions find without the space.
func TestSQLAgreesOnPlainValues(t *testing.T) {
	conn := connect(t)
	values := slices.Concat(slices.Concat(csvValues[:8]...), []string{
		"100", "1200.500", "0.000", "0e-5", "12e2", "1.25E+003", "1e-330", "1e308", "1e309", "007", "-01.5", "+4930123456", "46095",
		"46095.5",
		"\"1.234,50\"", "\"-0,5\"", "\"1,234,567.5\"", "31.12.2026", "12/31/2026 9:05", "29.02.2026", "13.1.2026 23:59:59",
		"9223372036854775808", "9007199254740993", "0.10000000000000001", "123456789012345678901234567890.5",
		"2026-03-14 10:00:00.123456789",
	})
	for _, value := range slices.DeleteFunc(values, func(value string) bool { return value == "" }) {
		plain, _, err := read(t, conn, "a,b\nx,"+value, false)
		odd, _, oddErr := read(t, conn, "a,b\nx,"+value+" ", false)
		isText := strings.HasSuffix(plain[1], "VARCHAR")
		if err != nil || oddErr != nil || plain[1] != odd[1] || (!isText && plain[0] != odd[0]) {
			t.Errorf("%s: Go gives %q, %v, and SQL %q, %v", value, plain, err, odd, oddErr)
		}
	}
}
