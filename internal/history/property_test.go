package history_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// story is a random history of one table, with what it was at each snapshot as recorded at the time.
type story struct {
	fixture
	random *rand.Rand
	rows   map[int64]string
	shapes map[int64]string
	points []int64
	// dropped are the snapshots without the table.
	dropped []int64
}

// LAKECTL_TEST_HISTORIES=N runs N histories on each catalog. A subtest's name is its seed.
func TestRestoreToRandomPointsOfRandomHistories(t *testing.T) {
	t.Parallel()
	count, _ := strconv.Atoi(os.Getenv("LAKECTL_TEST_HISTORIES"))
	for k, kind := range laketest.Kinds {
		if kind != laketest.KindSQLite && count == 0 && !laketest.Everywhere() {
			continue
		}
		for n := range max(count, 1) {
			seed := uint64(n*len(laketest.Kinds) + k)
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				t.Parallel()
				f := newLake(t, laketest.NewPlace(t, kind), "CREATE TABLE t AS SELECT range AS id, range % 3 AS k, 'a' AS v FROM range(60)")
				s := &story{fixture: f, random: rand.New(rand.NewPCG(seed, 0)), rows: map[int64]string{}, shapes: map[int64]string{}}
				s.record()
				for step := range 20 {
					s.step(step)
				}
				s.judge()
			})
		}
	}
}

func (s *story) record() int64 {
	id := s.latest()
	d, err := s.Describe(s.t.Context(), "t", nil)
	must(s.t, err)
	s.shapes[id] = fmt.Sprint(d.PartitionBy, d.SortBy, d.Comment)
	for _, c := range d.Columns {
		s.shapes[id] += fmt.Sprint(" ", c.Name, c.Type, c.Nullable, c.Default != nil)
	}
	rows := s.fixture.rows("FROM t")
	expect(s.t, d.Rows, fmt.Sprint(len(rows)))
	s.rows[id], s.points = rows.sorted(), append(s.points, id)
	return id
}

func (s *story) step(n int) {
	pick := func(choices ...string) string { return choices[s.random.IntN(len(choices))] }
	some := fmt.Sprintf(pick("id %% 23 = %d", "id %% 3 = %d %% 3", "id %% 60 < 2 * %d"), s.random.IntN(23))
	before := s.latest()
	var sql string
	roll := s.random.IntN(10)
	switch {
	case n%5 == 4:
		target := s.points[s.random.IntN(len(s.points))]
		if s.random.IntN(5) == 0 {
			s.dropped = append(s.dropped, s.exec("DROP TABLE t"))
		}
		s.t.Log("restore to", target)
		s.restore(history.Restore{Names: []string{"t"}, To: target})
		id := s.record()
		expect(s.t, s.rows[id]+s.shapes[id], s.rows[target]+s.shapes[target])
		return
	case roll < 2:
		sql = fmt.Sprintf("INSERT INTO t (id, k) SELECT range + %d, range %% 3 FROM range(%s)", s.random.IntN(100), pick("2", "40"))
	case roll < 4:
		sql = "DELETE FROM t WHERE " + some
	case roll < 6:
		sql = "UPDATE t SET k = k + 1 WHERE " + some
	case roll < 8:
		sql = pick(fmt.Sprintf("ALTER TABLE t ADD c%d INT DEFAULT %[1]d", n), "ALTER TABLE t DROP IF EXISTS v",
			"ALTER TABLE t SET PARTITIONED BY (k)",
			"ALTER TABLE t SET SORTED BY (id DESC)", fmt.Sprintf("COMMENT ON TABLE t IS '%d'", n),
			"CREATE OR REPLACE TABLE t AS SELECT id, k FROM t WHERE "+some)
	default:
		s.t.Log("checkpoint")
		s.checkpoint(0)
		s.record()
		return
	}
	s.t.Log(before+1, sql)
	s.exec(sql)
	id := s.record()
	changed := slices.Contains([]string{"INSERT", "DELETE", "UPDATE"}, sql[:6]) && id > before
	if changed && s.random.IntN(4) == 0 {
		s.t.Log("revert")
		s.revert(id)
		expect(s.t, s.rows[s.record()], s.rows[before])
	}
}

// judge holds the feed and the audit log against what a plain DuckDB sees at each snapshot.
func (s *story) judge() {
	log, err := s.Snapshots(s.t.Context(), ducklake.SnapshotFilter{Since: "2"})
	must(s.t, err)
	events := map[string]lines{}
	for _, line := range s.changes(history.Range{Table: "t", From: 1, To: s.latest()}) {
		fields := strings.Split(line, "|")
		key := fmt.Sprint(fields[0], " ", fields[2] == "insert" || fields[2] == "update_postimage")
		events[key] = append(events[key], fields[3]+"|"+fields[4])
	}
	db := s.stock()
	at := func(columns string, id int64) (rows lines) {
		if slices.Contains(s.dropped, id) {
			return nil
		}
		for _, row := range db.Rows(fmt.Sprintf("SELECT %s FROM t AT (VERSION => %d)", columns, id)) {
			rows = append(rows, strings.Join(row, "|"))
		}
		return rows
	}
	previous := at("id, k", 1)
	for _, snapshot := range slices.Backward(log) {
		came, went := events[fmt.Sprint(snapshot.ID, true)], events[fmt.Sprint(snapshot.ID, false)]
		current := at("id, k", snapshot.ID)
		addsUp := slices.Concat(previous, came).sorted() == slices.Concat(current, went).sorted()
		if !addsUp || snapshot.Maintenance && len(came)+len(went) > 0 {
			s.t.Errorf("snapshot %d: the feed adds %v and removes %v", snapshot.ID, came, went)
		}
		for _, change := range snapshot.Changes {
			want := map[string]int{"inserted": len(came), "deleted": len(went)}[change.Kind]
			if change.Rows != nil && *change.Rows != int64(want) {
				s.t.Errorf("snapshot %d: the log has %d rows %s, and the feed %d", snapshot.ID, *change.Rows, change.Kind, want)
			}
		}
		previous = current
	}
	last := s.points[len(s.points)-1]
	db.Exec(stockMaintenance)
	expect(s.t, at("*", last).sorted(), s.rows[last])
}
