package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestMain(m *testing.M) { laketest.MainOnOneThread(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, place laketest.Place) *ducklake.Lake {
	lake := must(ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true, TempDir: place.Dir}))
	t.Cleanup(func() { _ = lake.Close() })
	return lake
}

func run(t testing.TB, lake *ducklake.Lake, request Request) (*Plan, Result, error) {
	plan, err := NewPlan(t.Context(), lake, request)
	if err != nil {
		return nil, Result{}, err
	}
	defer plan.Close()
	result, err := plan.Apply(t.Context())
	return plan, result, err
}

func piped(request Request, content string) Request {
	request.Sources, request.Stdin = []string{"-"}, strings.NewReader(content)
	return request
}

func write(path, content string) string {
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func TestModes(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		laketest.Stock(t, place).Close()
		lake := open(t, place)
		const table = `"o'd d"."t.é"`
		lines := []string{"id,region,n"}
		for i := range 40 {
			lines = append(lines, fmt.Sprintf("%d,r%d,%d", 39-i, i%2, 39-i))
		}
		many := strings.Join(lines, "\n")
		upsert := Request{Mode: Upsert, Key: []string{"ID"}}
		for _, step := range []struct {
			request       Request
			content, want string
		}{
			{Request{Mode: Append}, many, "there is no table"},
			{Request{PartitionBy: []string{"nope"}}, many, "--partition-by does not work"},
			{Request{PartitionBy: []string{"region"}, SortBy: []string{"id"}, Author: "etl", Message: "it's new"}, many, "1 +40 ~0 -0"},
			{Request{Mode: Create}, many, "exists"},
			{Request{}, "n,id\n-1,40", "2 +1 ~0 -0"},
			{Request{}, "id,n\n", "none +0 ~0 -0"},
			{upsert, "id,n\n1,100\n2,2\n40,400\n41,410", "3 +1 ~2 -0"},
			{upsert, "id,n\n1,100", "none +0 ~0 -0"},
			{upsert, "id,n\n1,1\n2,2\n1.0,3", `the key "1" is both in standard input, line 2 and in standard input, line 4`},
			{upsert, "id,n\n,1", "line 2: column id has no value"},
			{Request{Mode: Upsert, Key: []string{"id"}, AddColumns: true}, `{"id":2,"s":{"at":"x'y"}}`, "4 +0 ~1 -0"},
			{Request{Mode: Replace}, "id\n", "no rows"},
			{Request{Mode: Replace, IgnoreExtraColumns: true}, "id,other\n7,x", "5 +1 ~0 -42"},
		} {
			step.request.Table = table
			_, result, err := run(t, lake, piped(step.request, step.content))
			got := fmt.Sprintf("none +%d ~%d -%d", result.Inserted, result.Updated, result.Deleted)
			if result.SnapshotID != nil {
				got = strings.Replace(got, "none", fmt.Sprint(*result.SnapshotID), 1)
			}
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, step.want) {
				t.Fatalf("got %s, want %s", got, step.want)
			}
		}
		must(0, lake.Close())

		stock := laketest.Stock(t, place)
		stock.Expect("SELECT snapshot_id, author, commit_message FROM lake.snapshots() WHERE snapshot_id IN (1, 5, 6) ORDER BY 1",
			"1|etl|it's new; 5|NULL|Load standard input")
		stock.Expect("SELECT id, region, n, s.at FROM "+table+" AT (VERSION => 4) WHERE id IN (1, 2, 3, 40, 41) ORDER BY id",
			"1|r0|100|NULL; 2|r1|2|x'y; 3|r0|3|NULL; 40|NULL|400|NULL; 41|NULL|410|NULL")
		stock.Expect("FROM "+table, "7|NULL|NULL|NULL")
		partition := laketest.Quote(place.DataPath + "**/region=r1/*.parquet")
		stock.Expect("SELECT list(id)[:3] FROM read_parquet("+partition+", union_by_name = true) WHERE n = id AND id <> 2", "[0, 4, 6]")
		left := must(filepath.Glob(filepath.Join(place.Dir, "lakectl-*")))
		if len(left) > 0 {
			t.Errorf("left behind %v", left)
		}
	})
}

func TestSources(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite).OnS3(t)
	bucket, dir := laketest.S3(t), filepath.Join(place.Dir, "in")
	write(dir+"/a.csv", "id,day\n1,03/04/2026")
	write(dir+"/sub/b.CSV", "DAY,id\n13.04.2026,2")
	foreign := write(place.Dir+"/foreign.csv", "id;day\n3;13.04.2026")
	write(dir+"/sub/.b.csv.crc", "junk")
	write(dir+"/_SUCCESS", "")
	write(place.Dir+"/delta/_delta_log/0.json", "{}")
	odd := place.Dir + "/p [1]*.parquet"
	stock := laketest.Stock(t, place)
	for target, rows := range map[string]string{
		bucket + "p/k=a/1.parquet": "SELECT 1 AS id, 1.5 AS x", bucket + "p/k=b/2.parquet": "SELECT 'y' AS y, 2 AS id",
		bucket + "c.json.gz": "SELECT 3 AS id", odd: "SELECT 4 AS id, unnest([2, 2.5]) AS n", place.Dir + "/p 1x.parquet": "SELECT 5 AS id",
	} {
		stock.Exec("COPY (" + rows + ") TO " + laketest.Quote(target))
	}
	stock.Exec("CREATE TABLE whole (id BIGINT, n INT)")
	web := httptest.NewServer(http.FileServer(http.Dir(place.Dir)))
	defer web.Close()

	lake := open(t, place)
	for table, c := range map[string]struct {
		sources []string
		want    string
	}{
		"folder": {[]string{dir, dir + "/a.csv"}, "1|2026-04-03; 2|2026-04-13"},
		"unlike": {
			[]string{foreign, dir + "/a.csv"},
			dir + `/a.csv, line 2: "03/04/2026" in column day could have the day or the month first`,
		},
		"glob":    {[]string{dir + "/**/b.*"}, "2026-04-13|2"},
		"bucket":  {[]string{bucket + "p/*/*.parquet"}, "1|1.5|NULL|a; 2|NULL|y|b"},
		"object":  {[]string{bucket + "c.json.gz"}, "3"},
		"literal": {[]string{odd}, "4|2.0; 4|2.5"},
		"web":     {[]string{web.URL + "/p%201x.parquet?key=hush"}, "5"},
		"whole":   {[]string{odd}, odd + `, row 2: "2.5" does not fit column n, which is INTEGER`},
		"absent":  {[]string{web.URL + "/no.csv?key=hush"}, "there is no file " + web.URL + "/no.csv"},
		"none":    {[]string{dir + "/*.json"}, "no file matches " + dir + "/*.json"},
		"delta":   {[]string{place.Dir + "/delta"}, place.Dir + "/delta/ is an Iceberg or Delta table, not just a folder of files"},
	} {
		var got string
		if _, _, err := run(t, lake, Request{Table: table, Sources: c.sources}); err != nil {
			got = err.Error()
		} else {
			got = stock.Text(`FROM "` + table + `" ORDER BY ALL`)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", table, got, c.want)
		}
	}
	stock.Expect("FROM lake.snapshots() WHERE commit_message LIKE '%hush%'", "")
}

func TestRacingUpsertsKeepKeysUnique(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS SELECT 0 AS id, 0 AS n")
	var writers sync.WaitGroup
	for range 3 {
		lake := open(t, place)
		writers.Go(func() {
			for i := 1; i <= 3; i++ {
				request := piped(Request{Table: "t", Mode: Upsert, Key: []string{"id"}}, fmt.Sprintf("id,n\n%d,%[1]d", i))
				if _, _, err := run(t, lake, request); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	stock.Expect("FROM t ORDER BY id", "0|0; 1|1; 2|2; 3|3")
}

func TestASilentPipeCanBeInterrupted(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	laketest.Stock(t, place).Close()
	lake := open(t, place)
	silent, end := io.Pipe()
	defer end.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := NewPlan(ctx, lake, Request{Table: "t", Sources: []string{"-"}, Stdin: silent})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
