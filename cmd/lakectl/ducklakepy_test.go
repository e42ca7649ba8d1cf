package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/laketest"
)

// TestDuckLakePy shares the features out between the catalogs, and takes only one on the whole tour.
func TestDuckLakePy(t *testing.T) {
	t.Parallel()
	for i, f := range features {
		f.tour(t, laketest.PyKinds[i%2], f.wholeTour)
	}
}

func TestSoakDuckLakePy(t *testing.T) {
	laketest.Soak(t)
	for _, f := range features {
		for _, kind := range laketest.PyKinds {
			f.tour(t, kind, true)
		}
	}
}

// toured is a lake with one feature.
type toured struct {
	*judged
	feature
	// rounds has the last snapshot of each.
	rounds []int64
}

func (f feature) tour(t *testing.T, kind string, whole bool) {
	t.Run(f.name+"/"+kind, func(t *testing.T) {
		t.Parallel()
		l := &toured{feature: f}
		l.start(t, kind)
		if f.leftAlone == "" {
			l.rewrite()
		} else {
			l.leaveAlone()
		}
		if whole {
			l.goOn()
			l.prune()
			l.copyOut()
			l.move()
			l.goOn()
		}
	})
}

func (l *toured) start(t *testing.T, kind string) {
	version := "1.1"
	if l.migrated {
		version = "1.0"
	}
	l.judged = newJudged(t, kind, version, l.options...)
	l.write(l.setUp)
	l.writeRound()
	if l.migrated {
		l.firstFile = l.py.NextFile()
		l.py.Migrate()
	}
	l.writeRound()
	l.expectAll(l.written)
}

func (l *toured) expectAll(answers map[string]string) {
	l.Helper()
	for query, want := range answers {
		l.expect(query, want)
	}
}

func (l *toured) writeRound() {
	l.Helper()
	l.write(fmt.Sprintf("\n\t\t\tn = %d; ids = range(10 * n, 10 * n + 6); few = range(10 * n + 6, 10 * n + 9)%s", len(l.rounds), l.round))
	l.rounds = append(l.rounds, l.latest())
}

var noGrace = []string{"--grace", "0s", "--allow-recent"}

// rewrite must leave nothing in the catalog and no two files to merge, with all history kept.
func (l *toured) rewrite() {
	before := l.retained()
	l.lakectl("flush")
	l.lakectl("compact", "--delete-threshold", "0.01")
	l.verify()
	if after := l.retained(); len(after) <= len(before) || !slices.Equal(after[:len(before)], before) {
		l.Fatalf("the snapshots were %v, and are %v", before, after)
	}
	const inlined = `print(sum(rows.num_rows for t in read.tables(lake.current_snapshot()) for rows in t.scan().plan_read().inlined_rows))`
	if left := l.py.Run(inlined); left != "0" {
		l.Fatalf("%s rows are still inlined", left)
	}
	l.expect("SELECT count(*) FROM ducklake_delete_file d JOIN ducklake_data_file f USING (data_file_id) WHERE f.end_snapshot IS NULL", "0")
	l.expectAll(l.rewritten)
}

func (l *toured) leaveAlone() {
	const files = "SELECT path FROM ducklake_data_file ORDER BY 1"
	before := l.py.Query(files)
	if said := l.lakectl("flush"); !strings.Contains(said, l.leftAlone) {
		l.Fatalf("the flush does not say why it leaves the table: %s", said)
	}
	if said := l.lakectl("compact"); before != "" && !strings.Contains(said, l.leftAlone) {
		l.Fatalf("the compaction does not say why it leaves the table: %s", said)
	}
	if l.leftAlone != "VARIANT" {
		l.findings = []string{"unread_table"}
	}
	l.verify()
	l.expect(files, before)
}

// goOn has ducklakepy write to and maintain what lakectl has left.
func (l *toured) goOn() {
	l.writeRound()
	if !l.beyondItsMaintenance {
		l.ownMaintenance()
	}
}

// prune keeps a tagged snapshot and the last two, and no file but theirs.
func (l *toured) prune() {
	l.writeRound()
	tagged := l.rounds[1]
	l.lakectl("options", "set", "parquet_row_group_size", "2048")
	l.lakectl("tag", "add", "kept", strconv.FormatInt(tagged, 10))
	l.lakectl("expire", "--snapshot", strconv.FormatInt(tagged-1, 10), "--allow-recent")
	l.lakectl(append([]string{"checkpoint", "--keep-last", "2", "--retain", "0s"}, noGrace...)...)
	l.leaveOrphans()
	l.lakectl(append([]string{"cleanup", "--orphans", "--allow-many-orphans"}, noGrace...)...)
	l.verify()
	if left := l.retained(); left[0] != tagged || len(left) > 5 {
		l.Fatalf("with %d tagged, the snapshots left are %v", tagged, left)
	}
	l.expectOnlyNamedFiles()
	l.expectAll(l.pruned)
}

// copyOut publishes the present. ducklakepy opens no DuckDB file, so it reads the copy once that is moved to SQLite.
func (l *toured) copyOut() {
	l.writeRound()
	site, place := l.py.Place.Dir+"/site", laketest.NewPlace(l.T, laketest.KindSQLite)
	if l.leftAlone != "" {
		if r := l.try("publish", site); r.code == 0 || !strings.Contains(r.err, l.leftAlone) {
			l.Fatalf("publish does not refuse: %s", r)
		}
		return
	}
	l.lakectl("publish", site, "--include-keys")
	l.lakectl("migrate", "catalog", "-c", site+"/lake.ducklake", "--to", place.Catalog)
	place.DataPath = site + "/data/"
	published := laketest.Py(l.T, place)
	last := published.Latest()
	l.expectState("the published copy", published.History(last)[last], l.want[l.latest()], false)
	l.expectNone("the published copy's statistics", slices.Concat(published.FileFaults(l.firstFile), published.TableFaults()))
}

// move takes the catalog to the other kind of database, comes back through a backup, and moves the data.
func (l *toured) move() {
	home := l.py.Place.Kind
	l.moveCatalog(l.py.Place.Catalog, laketest.PyKinds[1-slices.Index(laketest.PyKinds, home)])
	l.verifyHistory(true)

	backup := l.TempDir() + "/backup.ducklake"
	l.lakectl("backup", backup)
	l.moveCatalog(backup, home)
	l.lakectl("cleanup", "--take-over")

	l.py.Place.DataPath = l.py.Place.Dir + "/moved/"
	l.lakectl("relocate", l.py.Place.DataPath, "--copy")
	l.verify()
	l.expect("SELECT value FROM ducklake_metadata WHERE key = 'version'", "1.1")
}

func (j *judged) moveCatalog(from, kind string) {
	to := laketest.NewPlace(j.T, kind)
	j.lakectl("migrate", "catalog", "-c", from, "--to", to.Catalog)
	j.py.Place.Kind, j.py.Place.Catalog = to.Kind, to.Catalog
}

// In SQLite, ducklakepy stores UUIDs without hyphens, and a copy in a DuckDB file has them.
func TestALakeKnowsItsCopiesHoweverItsIDIsSpelled(t *testing.T) {
	t.Parallel()
	j := newJudged(t, laketest.KindSQLite, "1.1")
	j.write(`create("main.t", id="int64"); append("main.t", id=[1, 2])`)
	for range 2 {
		j.lakectl("backup", j.py.Place.Dir+"/backup.ducklake")
		j.lakectl("publish", j.py.Place.Dir+"/site")
	}

	// The first release copied the id into the marker as it was stored.
	j.lakectl("cleanup")
	stored, path := j.py.Query("SELECT schema_uuid FROM ducklake_schema"), j.py.Place.DataPath+".lakectl-lake.json"
	marker, err := os.ReadFile(path)
	failOn(t, err)
	old := strings.Replace(string(marker), uuid.MustParse(stored).String(), stored, 1)
	if old == string(marker) {
		t.Fatalf("the id is %s, and the marker %s", stored, marker)
	}
	failOn(t, os.WriteFile(path, []byte(old), 0o600))
	j.verify()
}

func TestFilesThatCannotBeDecryptedAreLeftWithAReason(t *testing.T) {
	t.Parallel()
	j := newJudged(t, laketest.KindSQLite, "1.1", "encrypted=True")
	j.write(`
		import pyarrow.parquet as pq
		pq.ParquetWriter.__init__ = vars(pq.ParquetWriter)["__init__"].func  # with its own default for data pages
		create("main.t", id="int64"); append("main.t", id=range(500)); append("main.t", id=range(500))`)
	for _, command := range [][]string{{"compact"}, {"query", "FROM t"}, {"check", "--deep", "--repair", "--drop-lost-rows"}} {
		if r := j.try(command...); r.code == 0 || !strings.Contains(r.String(), "data pages of version 2") {
			t.Errorf("%s gave %s", command, r)
		}
	}
	j.verifyHistory(true)
}
