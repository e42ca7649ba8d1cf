package migrate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func TestEqualityDeletesHonourSequenceAndPartition(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long", "2 k int", "3 p string",
		structOf(4, "s", `{"id": 5, "name": "x", "type": "int", "required": false}`))
	tb.SetSpec("3 identity")
	a, b := ice.NewLiteral("a"), ice.NewLiteral("b")
	rows := func(values string) string {
		return "SELECT id::BIGINT AS id, k::INT AS k, {x: id::INT} AS s FROM (VALUES " + values + ") t(id, k)"
	}
	tb.Commit(tb.Data(rows("(1, 1), (2, NULL), (3, 3), (4, 4)"), a), tb.Data(rows("(5, 1), (6, NULL), (7, 7)"), b))
	upsert := tb.Commit(tb.Equality("SELECT unnest([1, NULL]) AS k", []int{2}, a), tb.Data(rows("(8, 1)"), a))
	tb.SetSchema("1 id long", "2 key long", "3 p string",
		structOf(4, "s", `{"id": 5, "name": "x", "type": "int", "required": false}`))
	global := tb.Commit(
		tb.Equality("SELECT 'b' AS p, unnest([3, 7])::BIGINT AS key", []int{2, 3}),
		tb.Equality("SELECT {x: 4} AS s", []int{5}))
	if report := l.bring(saved(tb), migrate.Options{Verify: migrate.VerifyRows}); report.Verified != migrate.NotVerified {
		t.Errorf("iceberg_scan cannot read this table, and yet: %+v", report)
	}
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, at(db, "t", upsert), "3 4 5 6 7 8")
		expectIDs(db, at(db, "t", global), "3 5 6 8")
		expectIDs(db, "t WHERE p = 'b'", "5 6")
	})
}

func TestVectorsReplacePositionDeletes(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	a := tb.Data(ids(0, 5))
	tb.Commit(a)
	positions := tb.Commit(tb.Positions(map[*icebergtest.File][]int64{a: {0, 99}}))
	tb.Version = 3
	vector := tb.Vector(a, []uint64{0, 1})
	first := tb.Commit(vector)
	second := tb.Replace(files(vector), tb.Vector(a, []uint64{0, 1, 4}))
	if report := l.bring(saved(tb), migrate.Options{}); report.CopiedFiles != 0 || report.DeleteFiles != 1 {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) {
		for snapshot, want := range map[string]string{positions: "1 2 3 4", first: "2 3 4", second: "2 3"} {
			expectIDs(db, at(db, "t", snapshot), want)
		}
		db.Expect("SELECT count(*) FROM t", "2")
	})
}

// modelFile is a file of the random history below, with what it holds or deletes.
type modelFile struct {
	*icebergtest.File
	ids       []int
	positions map[*icebergtest.File][]int64
	keys      []int // id % 5
}

func liveIDs(live []*modelFile) (ids []int) {
	for _, data := range live {
		for position, id := range data.ids {
			if !slices.ContainsFunc(live, func(d *modelFile) bool {
				return d.Sequence >= data.Sequence && slices.Contains(d.positions[data.File], int64(position)) ||
					d.Sequence > data.Sequence && slices.Contains(d.keys, id%5)
			}) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// Files and many-to-many deletes come and go at random, and the lake catches up at random moments.
func TestRandomHistoriesMatchAModelAtEverySnapshot(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			l, tb := newLake(t), newTable(t, "1 id long", "2 k long")
			var live []*modelFile
			var snapshots []string
			var states [][]int
			for step := range 24 {
				var add, remove []*icebergtest.File
				live = slices.DeleteFunc(live, func(f *modelFile) bool {
					if random.IntN(12) == 0 {
						remove = append(remove, f.File)
					}
					return slices.Contains(remove, f.File)
				})
				if step == 0 || random.IntN(2) == 0 {
					f := &modelFile{File: tb.Data(fmt.Sprintf("SELECT id, id %% 5 AS k %s", ids(10*step, 10*step+6)))}
					for i := range 6 {
						f.ids = append(f.ids, 10*step+i)
					}
					f.Sequence = int64(max(0, step+1-random.IntN(3)))
					live, add = append(live, f), append(add, f.File)
				}
				d := &modelFile{positions: map[*icebergtest.File][]int64{}}
				for _, f := range live {
					if f.ids != nil && random.IntN(3) == 0 {
						d.positions[f.File] = []int64{random.Int64N(3), 3 + random.Int64N(3)}
					}
				}
				if random.IntN(5) == 0 {
					d = &modelFile{keys: []int{random.IntN(5)}}
					d.File = tb.Equality(fmt.Sprintf("SELECT %d::BIGINT AS k", d.keys[0]), []int{2})
				} else if len(d.positions) > 0 {
					d.File = tb.Positions(d.positions)
				}
				if d.File != nil {
					live, add = append(live, d), append(add, d.File)
				}
				snapshots, states = append(snapshots, tb.Replace(remove, add...)), append(states, liveIDs(live))
				if step == 23 || random.IntN(6) == 0 {
					l.bring(saved(tb), migrate.Options{})
				}
			}
			l.stock(func(db *laketest.DuckDB) {
				text := func(ids []int) string { return strings.Trim(fmt.Sprint(ids), "[]") }
				for i, snapshot := range snapshots {
					table := at(db, "t", snapshot)
					expectIDs(db, table, text(states[i]))
					matching := slices.DeleteFunc(slices.Clone(states[i]), func(id int) bool { return id < 62 || id%5 != 3 })
					expectIDs(db, table+" WHERE id >= 62 AND k = 3", text(matching))
				}
				last := states[len(states)-1]
				db.Expect("SELECT count(*) FROM t", fmt.Sprint(len(last)))
				expectIDs(db, `(SELECT id FROM ducklake_table_changes('lake', 'main', 't', 1, 24)
					GROUP BY id HAVING sum(if(change_type IN ('insert', 'update_postimage'), 1, -1)) <> 0)`, text(last))
			})
		})
	}
}
