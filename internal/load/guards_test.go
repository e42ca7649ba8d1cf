package load

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestAnUpsertFindsEveryKeyAndEveryDifference(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	stock.Exec(`CREATE TABLE late AS SELECT range AS id, 1 AS v FROM range(100); ALTER TABLE late SET PARTITIONED BY (bucket(4, id));
		CREATE TABLE blobs AS SELECT unhex('00ff0' || range % 2) AS id, 1 AS v FROM range(100);
		CREATE TABLE close AS SELECT 1 AS id, 0.0::DOUBLE AS d, INTERVAL 1 MONTH AS i`)
	lake := open(t, place)
	for _, c := range []struct{ table, content, want string }{
		{"late", "id,v\n4,77", "+0 ~1"},
		{"blobs", `id,v` + "\n" + `\x00\xFF\x01,2`, "+0 ~50"},
		{"close", "id,d\n1,-0.0", "+0 ~1"},
		{"close", "id,i\n1,30 days", "+0 ~1"},
	} {
		_, result, err := run(t, lake, piped(Request{Table: c.table, Mode: Upsert, Key: []string{"id"}}, c.content))
		got := fmt.Sprintf("+%d ~%d", result.Inserted, result.Updated)
		if err != nil || got != c.want {
			t.Errorf("%q: got %s, %v", c.content, got, err)
		}
	}
	stock.Expect("SELECT count(*), sum(v), (SELECT sum(v) FROM blobs) FROM late", "100|176|150")
	stock.Expect("FROM close", "1|-0.0|30 days")
}

func TestAFolderGivesOnlyItsFinishedFiles(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock, dir := laketest.Stock(t, place), place.Dir+"/"
	write(dir+"in/a.csv", "id\n1")
	for _, name := range []string{
		"b.csv.tmp", "c.csv.part", "d.csv.crdownload", "e.csv._COPYING_", "f.tmp.csv",
		"a.csv~", "~$a.csv", "_temporary/0/g.csv", "_started_12",
	} {
		write(dir+"in/"+name, "id\n2")
	}
	write(dir+"odd/a.csv.Fe3a09bC", "id\n3")
	write(dir+"stream/out/_spark_metadata/0", "v1")
	write(dir+"stream/a.csv", "id\n4")
	lake := open(t, place)
	for i, c := range [][2]string{
		{"in", "1"}, {"in/*", "1"}, {"in/*.csv", "1"}, {"in/**/*.csv", "1"}, {"in/*.part", "2"}, {"in/b.csv.tmp", "2"},
		{"in/*/*/*.csv", "no file matches"}, {"odd", "may be half-written"}, {"odd/*.Fe3a09bC", "3"},
		{"stream", "the output of a Spark stream"}, {"stream/**/*.csv", "the output of a Spark stream"},
	} {
		table := fmt.Sprint("t", i)
		_, _, err := run(t, lake, Request{Table: table, Sources: []string{dir + c[0]}})
		if err == nil {
			stock.Expect("FROM "+table, c[1])
		} else if len(c[1]) == 1 || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: %v", c[0], err)
		}
	}
}

func TestPartitioningByDayMeansADate(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	laketest.Stock(t, place).Close()
	lake := open(t, place)
	content := "r,At\n" + strings.Repeat("1,2026-01-14 10:00:00\n1,2026-02-14 10:00:00\n1,2027-02-14 10:00:00\n", 4)
	for i, c := range [][2]string{
		{`day("At")`, `[year(At) month(At) day(At)]`},
		{`r, MONTH("at"), year("At")`, `[r year(At) month(At)]`},
		{"bucket(2, r)", "[bucket(2, r)]"},
	} {
		table := fmt.Sprint("t", i)
		if _, _, err := run(t, lake, piped(Request{Table: table, PartitionBy: c[:1]}, content)); err != nil {
			t.Fatal(err)
		}
		got := strings.ReplaceAll(fmt.Sprint(must(lake.Describe(t.Context(), table, nil)).PartitionBy), `"`, "")
		if got != c[1] {
			t.Errorf("%s: got %s", c[0], got)
		}
	}
	must(0, lake.Close())
	laketest.Stock(t, place).Expect("SELECT count(DISTINCT filename), count(DISTINCT (filename, \"At\")) FROM t0", "3|3")
}

func TestALoadNoticesATableThatWasReplacedMeanwhile(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t (n DOUBLE)")
	plan := must(NewPlan(t.Context(), open(t, place), piped(Request{Table: "t"}, "n\n1.5")))
	defer plan.Close()
	stock.Exec("CREATE OR REPLACE TABLE t (n INT)")
	_, err := plan.Apply(t.Context())
	if !errors.Is(err, ducklake.ErrConflict) {
		t.Errorf("got %v", err)
	}
	stock.Expect("FROM t", "")
}

func TestALoadIsExactOrRefused(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t (id INT, d DOUBLE, h HUGEINT, z TIMETZ)")
	lake := open(t, place)
	rows := func(header string, values ...string) string {
		for i := range 100 {
			header += fmt.Sprintf("\n%d,%s", i, values[i%len(values)])
		}
		return header
	}
	upsert := Request{Table: "t", Mode: Upsert, Key: []string{"id"}}
	for _, c := range []struct {
		request          Request
		content, refusal string
	}{
		{Request{Table: "t"}, rows("id,z", "10:00:00+02"), "in column z"},
		{Request{Table: "t"}, rows("id,d", "0.0", "-0.0"), ""},
		{upsert, rows("id,h", "1"), "both 0.0 and -0.0"},
		{upsert, rows("id,d", "1.5", "-0.0", "0.0", "-0.0"), ""},
		{upsert, rows("id,d", "0.0", "-0.0"), ""},
	} {
		_, _, err := run(t, lake, piped(c.request, c.content))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%.30q: %v", c.content, err)
		}
	}
	stock.Expect("SELECT id % 2, d::VARCHAR, count(h), count(*) FROM t GROUP BY ALL ORDER BY ALL", "0|0.0|0|50; 1|-0.0|0|50")
}
