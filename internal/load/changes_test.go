package load

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
)

// Change files come in any order, with several versions of a key, to a table whose rows are in files and in the catalog.
func TestChangeFilesAgainstAModel(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		stock := laketest.Stock(t, place)
		stock.Exec(`CREATE TABLE t (id INT, seq INT, v TEXT NOT NULL); ALTER TABLE t SET PARTITIONED BY (bucket(2, id));
			INSERT INTO t SELECT range, 0, 'first' FROM range(40)`)
		stock.Close()
		lake, random := open(t, place), rand.New(rand.NewPCG(3, 4))
		model, wanted := map[int]int{}, map[int64]string{}
		for id := range 40 {
			model[id] = 0
		}
		sequence := random.Perm(1000)
		for round, size := range []int{3, 60, 5, 45, 30} {
			lines, latest := []string{"op,id,seq,v"}, map[int]int{}
			for _, seq := range sequence[:size] {
				id := random.IntN(50)
				line := fmt.Sprintf("U,%d,%d,v%[2]d", id, seq+1)
				if (seq+1)%3 == 0 {
					line = fmt.Sprintf("D,%d,%d,", id, seq+1)
				}
				lines, latest[id] = append(lines, line, line), max(latest[id], seq+1)
			}
			sequence = sequence[size:]
			request := Request{
				Table: "t", Mode: Upsert, Key: []string{"id"}, LatestBy: "seq", DeleteWhen: "op = 'D'", DeleteMissing: round == 3,
			}
			var want Result
			for id := range model {
				if request.DeleteMissing && latest[id] == 0 {
					delete(model, id)
					want.Deleted++
				}
			}
			for id, seq := range latest {
				old, exists := model[id]
				switch {
				case old > seq:
					want.Stale++
				case seq%3 == 0 && exists:
					delete(model, id)
					want.Deleted++
				case seq%3 == 0:
				case exists:
					model[id] = seq
					want.Updated++
				default:
					model[id] = seq
					want.Inserted++
				}
			}
			_, got, err := run(t, lake, piped(request, strings.Join(lines, "\n")))
			want.SnapshotID = got.SnapshotID
			if err != nil || got != want {
				t.Fatalf("round %d: got %+v, %v, want %+v", round, got, err, want)
			}
			logged := must(lake.Snapshot(t.Context(), fmt.Sprint(*got.SnapshotID)))
			if got.Updated > 0 && (*logged.RowsAdded() != got.Inserted+got.Updated || *logged.RowsRemoved() != got.Deleted+got.Updated) {
				t.Errorf("round %d: the log has %+v", round, logged.Changes)
			}
			var rows []string
			for _, id := range slices.Sorted(maps.Keys(model)) {
				rows = append(rows, strings.Replace(fmt.Sprintf("%d|%d|v%[2]d", id, model[id]), "|v0", "|first", 1))
			}
			wanted[*got.SnapshotID] = strings.Join(rows, "; ")
		}
		must(0, lake.Close())
		stock = laketest.Stock(t, place)
		for snapshot, rows := range wanted {
			stock.Expect(fmt.Sprintf("FROM t AT (VERSION => %d) ORDER BY id", snapshot), rows)
		}
	})
}

func TestPartsAndAssertions(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS SELECT range AS id, DATE '2026-03-14' + (range % 2)::INT AS day FROM range(4)")
	lake := open(t, place)
	day := Request{Mode: Replace, Where: "day = '2026-03-14'"}
	dump := Request{Mode: Upsert, Key: []string{"id"}, DeleteMissing: true, Rejects: place.Dir + "/rejects.csv"}
	latest := Request{Mode: Upsert, Key: []string{"id"}, LatestBy: "seq"}
	for _, c := range []struct {
		request          Request
		content, refusal string
	}{
		{day, "id,day\n7,2026-03-14\n8,2026-03-15\n9,", "line 3: the row is outside --where\nstandard input, line 4: the row is outside"},
		{day, "id,day\n", "no rows"},
		{day, "id\n7", "--where does not work on the input"},
		{dump, "id,day\n", "no rows"},
		{dump, "id,day\n1,2026-03-15\n2,never", `"never" is not a date`},
		{
			latest, "id,seq,day\n1,5,2026-01-01\n1,4,\n1,5,2026-01-02",
			"line 2 and in standard input, line 4, with other values and the same seq",
		},
		{latest, "id,seq\n1,9\n1,10\n2,n/a", "in which 9 comes after 10"},
		{Request{Mode: Upsert, Key: []string{"id"}, DeleteWhen: "op = 3"}, "id,op\n1,U", `the condition "op = 3" does not work`},
		{latest, "id,seq\n1,5\n2,", "line 3: column seq has no value"},
		{Request{Mode: Upsert, Key: []string{"id"}}, "id\n1\n2\n1\n2", "2 keys are repeated"},
		{Request{Assert: []string{"FROM t WHERE id > 8"}}, "id" + strings.Repeat("\n9", 50), "the assertion returned rows"},
		{Request{Mode: Replace, Where: day.Where, Assert: []string{"FROM t WHERE id = 0"}}, "id,day\n7,2026-03-14", ""},
	} {
		c.request.Table = "t"
		_, _, err := run(t, lake, piped(c.request, c.content))
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%q: %v", c.content, err)
		}
	}
	stock.Expect("FROM t ORDER BY id", "1|2026-03-15; 3|2026-03-15; 7|2026-03-14")
	stock.Expect("SELECT max(snapshot_id) FROM lake.snapshots()", "2")
	stock.Expect("FROM glob("+laketest.Quote(place.DataPath+"**/*.parquet")+")", "")
}

func TestBadRowsAreNamedOrSetAside(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock, dir := laketest.Stock(t, place), place.Dir+"/"
	stock.Exec("CREATE TABLE t (id TINYINT NOT NULL, day DATE, note TEXT)")
	stock.Exec("COPY (SELECT unnest([6, 6.5]) AS id) TO " + laketest.Quote(dir+"c.parquet"))
	write(dir+"a.csv", "id,day,note\r\n1,2026-03-14,\"two\r\nlines\"\r\n\r\nx,soon,\"a,b\"\r\n"+
		"2\r\n300,,\r\n,,no id\r\n3,,\"5\" nail\r\n4,,\r\n")
	write(dir+"b.jsonl", "{\"id\":5}\n{\"id\":\n{\"id\":1.5}\n[]\n")
	lake := open(t, place)
	text := Request{Table: "t", Sources: []string{dir + "a.csv", dir + "b.jsonl"}}
	const named = `a.csv|5|"x" is not a number, and column id is TINYINT; "soon" is not a date, and column day is DATE; ` +
		`a.csv|6|the row has 1 value, and should have 3; ` +
		`a.csv|7|"300" does not fit column id, which is TINYINT; a.csv|8|column id has no value, and needs one; ` +
		`a.csv|9|text follows the closing quote of a value; b.jsonl|2|the JSON ends too early; ` +
		`b.jsonl|3|"1.5" would be rounded, and column id is TINYINT; b.jsonl|4|a row must be an object, not "[]"`
	_, _, err := run(t, lake, text)
	bad, _ := BadRowsOf(err)
	var got []string
	for _, row := range bad.First {
		got = append(got, fmt.Sprintf("%s|%d|%s", strings.TrimPrefix(row.File, dir), row.Line, row.Reason))
	}
	if strings.Join(got, "; ") != named || strings.Count(err.Error(), "\n") != 8 {
		t.Errorf("got %v", err)
	}

	text.Rejects, text.Assert = dir+"rejects.csv", []string{"FROM t"}
	if _, _, err := run(t, lake, text); !errors.Is(err, problem.ErrUnsound) {
		t.Errorf("got %v", err)
	}
	text.Assert = nil
	for _, request := range []Request{text, {Table: "t", Sources: []string{dir + "c.parquet"}, Rejects: text.Rejects}} {
		plan, _, err := run(t, lake, request)
		if err != nil || !errors.Is(plan.Partial(false), problem.ErrPartial) {
			t.Fatalf("got %v", err)
		}
	}
	stock.Expect("FROM t ORDER BY id", "1|2026-03-14|two\r\nlines; 4|NULL|NULL; 5|NULL|NULL; 6|NULL|NULL")
	rejects := "read_csv(" + laketest.Quote(text.Rejects) + ")"
	stock.Expect("SELECT parse_filename(file), line, reason FROM "+rejects+" LIMIT 8", named)
	stock.Expect("SELECT text FROM "+rejects, `x,soon,"a,b"; 2; 300,,; ,,no id; 3,,"5" nail; {"id":; {"id":1.5}; []; {"id":6.5}`)

	for want, request := range map[string]Request{
		"150 rows are bad":            piped(Request{Rejects: text.Rejects}, "id"+strings.Repeat("\n1.5", 150)),
		"\nand 50 more":               piped(Request{}, "id\n1"+strings.Repeat("\n1.5", 150)),
		"cannot be told apart":        piped(Request{Rejects: text.Rejects}, "id,note\n1,a\n2,\"b\n3,\"c\"\n4,d"),
		"is no file of rejected rows": piped(Request{Rejects: dir + "a.csv"}, "id\n1"),
		"is among the files to load":  {Sources: []string{dir + "*.csv"}, Rejects: text.Rejects},
	} {
		request.Table = "t"
		before := must(os.ReadFile(text.Rejects))
		if _, _, err := run(t, lake, request); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if string(must(os.ReadFile(text.Rejects))) != string(before) {
			t.Errorf("%s: the rejects have changed", want)
		}
	}
}

func TestCleanFilesNeedNoCopy(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	stock.Exec(`CREATE TABLE source AS SELECT range::INT AS id, 'a,"b"' || chr(10) || range AS text, range / 7 AS share,
		(range / 4)::DECIMAL(9,2) AS price, DATE '2026-01-30' + range::INT AS day, TIMESTAMPTZ '2026-01-01 00:00:00.5+00' AS moment,
		nullif(range, 3) % 2 = 0 AS even, uuid() AS key FROM range(40)`)
	lake := open(t, place)
	for _, format := range []string{"csv", "jsonl"} {
		file := place.Dir + "/rows." + format
		stock.Exec("COPY source TO " + laketest.Quote(file) + "; CREATE TABLE old_" + format + " AS FROM source LIMIT 0")
		for _, table := range []string{"old_" + format, "new_" + format} {
			plan := must(NewPlan(t.Context(), lake, Request{Table: table, Sources: []string{file}}))
			must(plan.Apply(t.Context()))
			if copies := must(os.ReadDir(plan.scratch)); len(copies) > 0 {
				t.Errorf("%s: made %v", table, copies)
			}
			must(0, plan.Close())
			stock.Expect("(FROM source EXCEPT ALL FROM "+table+") UNION ALL (FROM "+table+" EXCEPT ALL FROM source)", "")
		}
	}
}
