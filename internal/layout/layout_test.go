package layout

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
)

// sortedBy is a table of one column, k, with a file of 100 rows and bytes for each pair of bounds.
func sortedBy(expression, columnType string, bounds ...string) *Table {
	t := &Table{SortOrder: []catalog.SortKey{{Expression: expression}}, TargetSize: 100}
	t.Columns = catalog.ColumnHistory{{ID: 1, Name: "k", Type: columnType}}
	for pair := range slices.Chunk(bounds, 2) {
		t.Files = append(t.Files, fileOf(len(t.Files), 100, pair[0], pair[1]))
	}
	return t
}

func fileOf(id, rows int, low, high string) catalog.DataFile {
	bound := func(text string) sql.NullString { return sql.NullString{String: text, Valid: text != ""} }
	return catalog.DataFile{
		File:  catalog.File{ID: int64(id), Rows: int64(rows), Size: int64(rows)},
		Stats: []catalog.ColumnStats{{ColumnID: 1, Min: bound(low), Max: bound(high)}},
	}
}

func TestOverlap(t *testing.T) {
	const huge = "900719925474099200"
	days := []string{"2024-01-01", "2024-01-20", "2024-01-10", "2024-01-31"}
	for name, c := range map[string]struct {
		table *Table
		mean  float64
		high  bool
	}{
		"disjoint":          {sortedBy("k", "int32", "1", "9", "10", "19", "20", "100"), 1, false},
		"touching":          {sortedBy("k", "int32", "0", "10", "10", "20"), 1, false},
		"random":            {sortedBy(`"K"`, "int64", "0", "9998", "1", "9999", "2", "10000"), 3, true},
		"half":              {sortedBy("k", "float64", "0", "2", "1", "3"), 1.5, false},
		"infinite":          {sortedBy("k", "float64", "-inf", "inf", "-inf", "inf"), 2, true},
		"one key":           {sortedBy("k", "int32", "5", "5", "5", "5", "5", "5"), 3, false},
		"beyond a double":   {sortedBy("k", "int64", huge+"0", huge+"1", huge+"2", huge+"3"), 1, false},
		"text":              {sortedBy("k", "varchar", "user-a", "user-z", "user-a", "user-z"), 2, true},
		"days":              {sortedBy("k", "date", days...), 1.5, false},
		"one month":         {sortedBy("date_trunc('month', k)", "date", days...), 2, false},
		"one year":          {sortedBy(`"year"(k)`, "date", days...), 2, false},
		"cast":              {sortedBy("CAST(k AS DATE)", "timestamp", days...), 1.5, false},
		"some lack bounds":  {sortedBy("k", "int32", "1", "9", "", ""), 1, false},
		"no files, no mean": {sortedBy("k", "int32"), 0, false},
	} {
		got, err := c.table.Overlap()
		if err != nil || math.Abs(got.Mean-c.mean) > 0.01 || got.High != c.high {
			t.Errorf("%s: got %+v, %v; want the mean %v and high %v", name, got, err, c.mean, c.high)
		}
	}
}

func TestOverlapIsWithinPartitions(t *testing.T) {
	table := sortedBy("k", "int32", "0", "9", "0", "9", "0", "9", "0", "9")
	keys := []catalog.PartitionKey{{ColumnID: 1, Transform: "bucket(2)"}}
	table.Partitionings = []catalog.Partitioning{{ID: 7, Keys: keys}, {ID: 8, Keys: keys, Span: catalog.Span{End: catalog.Some(0)}}}
	for i := range table.Files {
		table.Files[i].PartitionID = catalog.Some(int64(7 + i/2))
		table.Files[i].PartitionValues = []sql.NullString{{String: fmt.Sprint(i % 2), Valid: true}}
	}
	if got, err := table.Overlap(); err != nil || got.Mean != 2 {
		t.Errorf("got %+v, %v; want 2, since twins are one partitioning", got, err)
	}
	if got := table.Outdated(); got != (Outdated{}) {
		t.Errorf("got %+v, want no outdated file", got)
	}
}

func TestOverlapThatCannotBeKnown(t *testing.T) {
	if _, err := new(Table).Overlap(); !errors.Is(err, ErrUnsorted) {
		t.Errorf("got %v without a sort order", err)
	}
	for _, table := range []*Table{
		sortedBy("(k % 10)", "int32", "1", "2"), sortedBy("lower(k)", "varchar", "a", "b"), sortedBy("month(k)", "date"),
		sortedBy("year(k)", "int32"), sortedBy("k", "blob", "00", "01"), sortedBy("k", "int32", "", ""), sortedBy("'k'", "int32"),
		sortedBy("", "int32"), sortedBy("year(", "date"), sortedBy("cast(", "date"), sortedBy("k.", "int32"),
		sortedBy("year(k)", "timestamptz"),
	} {
		if got, err := table.Overlap(); err == nil {
			t.Errorf("%v of %v: got %+v", table.SortOrder, table.Columns[0].Type, got)
		}
	}
}

func TestOutdated(t *testing.T) {
	table := sortedBy("k", "int32")
	table.SortStart = catalog.SortStart{Snapshot: 5, NextFileID: 10, Exact: true}
	file := func(id, begin int64, storesRowIDs bool) catalog.DataFile {
		f := fileOf(int(id), 100, "1", "2")
		f.Begin, f.RowIDStart.Valid = begin, !storesRowIDs
		return f
	}
	inserted, merged, rewritten, later := file(1, 2, false), file(9, 2, true), file(10, 2, true), file(11, 6, false)
	later.Size = 300
	table.Files = []catalog.DataFile{inserted, merged, rewritten, later}
	if got, want := table.Outdated(), (Outdated{Files: 3, Bytes: 500, SortOrder: 2, TooLarge: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	table.SortStart = catalog.SortStart{Snapshot: 5}
	table.Partitionings = []catalog.Partitioning{{ID: 7, Keys: []catalog.PartitionKey{{ColumnID: 1, Transform: "identity"}}}}
	if got, want := table.Outdated(), (Outdated{Files: 4, Bytes: 600, Partitioning: 4, SortOrder: 1, TooLarge: 1}); got != want {
		t.Errorf("after expiry: got %+v, want %+v", got, want)
	}
}

// clustered plays clustering to its end on files of keys, with one byte a row. It returns the overlap and the rows written.
func clustered(t *testing.T, files [][]int) (mean float64, written int) {
	table := sortedBy("k", "int64")
	key, _ := table.Key()
	for range 200 {
		table.Files = nil
		for id, keys := range files {
			table.Files = append(table.Files, fileOf(id, len(keys), fmt.Sprint(slices.Min(keys)), fmt.Sprint(slices.Max(keys))))
		}
		clusters := key.Ranges(table.Files).Clusters(table.TargetSize, nil)
		if len(clusters) == 0 {
			overlap, _ := table.Overlap()
			return overlap.Mean, written
		}
		for _, cluster := range clusters {
			var keys []int
			for _, id := range cluster.Files {
				keys = append(keys, files[id]...)
				files[id] = nil
			}
			if len(keys) > int(MostBytesSorted(table.TargetSize)) {
				t.Fatalf("a cluster has %d bytes", len(keys))
			}
			slices.Sort(keys)
			written += len(keys)
			pieces := (len(keys) + 99) / 100
			files = slices.AppendSeq(files, slices.Chunk(keys, (len(keys)+pieces-1)/pieces))
		}
		files = slices.DeleteFunc(files, func(keys []int) bool { return keys == nil })
	}
	t.Fatal("clustering does not end")
	return 0, 0
}

func TestClusteringEndsNearlyDisjoint(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	filesOf := func(files, rows int, key func(file int) int) (all [][]int) {
		for file := range files {
			keys := make([]int, rows)
			for i := range keys {
				keys[i] = key(file)
			}
			all = append(all, keys)
		}
		return all
	}
	uniform := func(int) int { return random.IntN(1e9) }
	inOrder := func(file int) int { return file*2e6 + random.IntN(2e6) }
	for name, c := range map[string]struct {
		files      [][]int
		mean       float64
		mostPasses float64
	}{
		"two":              {filesOf(2, 100, uniform), 1, 1},
		"random":           {filesOf(500, 100, uniform), 1.05, 3},
		"skewed":           {filesOf(500, 100, func(int) int { return int(math.Exp(40 * random.Float64())) }), 1.25, 3},
		"late rows":        {filesOf(500, 100, func(file int) int { return file*1000 + random.IntN(5000) }), 1.15, 2},
		"barely touching":  {filesOf(500, 100, func(file int) int { return file*1000 + random.IntN(1050) }), 1.1, 0},
		"a small new file": {append(filesOf(500, 100, inOrder), filesOf(1, 5, uniform)...), 2, 0},
		"large new files":  {append(filesOf(500, 100, inOrder), filesOf(8, 100, uniform)...), 1.15, 2},
	} {
		rows := len(slices.Concat(c.files...))
		mean, written := clustered(t, c.files)
		if passes := float64(written) / float64(rows); mean > c.mean || passes > c.mostPasses {
			t.Errorf("%s: an overlap of %v after %.2f passes, want at most %v after %v", name, mean, passes, c.mean, c.mostPasses)
		}
	}
}
