package migrate_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func TestMain(m *testing.M) {
	if order := os.Getenv(childVariable); order != "" {
		os.Exit(runChild(order))
	}
	laketest.MainOnOneThread(m)
}

// lake is a test's lake, which is open only while something is done to it.
type lake struct {
	t     testing.TB
	place laketest.Place
}

func newLake(t testing.TB) lake { return lakeAt(t, laketest.NewPlace(t, laketest.KindDuckDB)) }

func lakeAt(t testing.TB, place laketest.Place, options ...string) lake {
	laketest.Stock(t, place, options...).Close()
	return lake{t, place}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l lake) open() *ducklake.Lake {
	l.t.Helper()
	opened, err := ducklake.Open(l.t.Context(), l.place.Catalog, ducklake.Options{Writable: true})
	must(l.t, err)
	return opened
}

func (l lake) try(source migrate.Source, options migrate.Options) (*migrate.Report, error) {
	l.t.Helper()
	opened := l.open()
	defer opened.Close()
	plan, err := migrate.PlanImport(l.t.Context(), opened, source, options)
	if err != nil {
		return nil, err
	}
	return plan.Apply(l.t.Context())
}

func (l lake) bring(source migrate.Source, options migrate.Options) *migrate.Table {
	l.t.Helper()
	m, err := l.try(source, options)
	must(l.t, err)
	return &m.Tables[0]
}

func (l lake) refuses(source migrate.Source, options migrate.Options, want string) {
	l.t.Helper()
	_ = l.refusal(source, options, want)
}

func (l lake) refusal(source migrate.Source, options migrate.Options, want string) error {
	l.t.Helper()
	_, err := l.try(source, options)
	if err == nil || !strings.Contains(err.Error(), want) {
		l.t.Fatalf("got the error %v, want %q", err, want)
	}
	return err
}

func (l lake) stock(work func(db *laketest.DuckDB)) {
	db := laketest.Stock(l.t, l.place)
	defer db.Close()
	work(db)
}

// newTable makes an Iceberg table called t.
func newTable(t testing.TB, columns ...string) *icebergtest.Table {
	return icebergtest.New(t, filepath.Join(t.TempDir(), "t"), columns...)
}

func saved(tables ...*icebergtest.Table) migrate.Iceberg {
	var source migrate.Iceberg
	for _, table := range tables {
		table.Save()
		source.Tables = append(source.Tables, table.Dir)
	}
	return source
}

func files(list ...*icebergtest.File) []*icebergtest.File { return list }

// ids is a query for the column id, from one number up to another.
func ids(from, to int) string { return fmt.Sprintf("FROM range(%d, %d) r(id)", from, to) }

// at is a table at the lake snapshot that was made of one of the source's.
func at(db *laketest.DuckDB, table, sourceSnapshot string) string {
	id := db.Text(`SELECT max(snapshot_id) FROM lake.snapshots()
		WHERE commit_extra_info ->> 'source_snapshot_id' = ` + laketest.Quote(sourceSnapshot))
	return "(FROM " + table + " AT (VERSION => " + id + "))"
}

func expectIDs(db *laketest.DuckDB, from, want string) {
	db.Expect("SELECT coalesce(string_agg(id, ' ' ORDER BY id), '') FROM "+from, want)
}

func expectSame(db *laketest.DuckDB, a, b string) {
	db.Expect(fmt.Sprintf(`FROM (
		(SELECT 'extra', * FROM (FROM %[1]s EXCEPT ALL FROM %[2]s))
		UNION ALL (SELECT 'missing', * FROM (FROM %[2]s EXCEPT ALL FROM %[1]s))
	) LIMIT 5`, a, b), "")
}

func expectNote(t testing.TB, notes []string, want string) {
	t.Helper()
	if !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, want) }) {
		t.Errorf("no note says %q among %q", want, notes)
	}
}

func expectFilesRead(t testing.TB, db *laketest.DuckDB, query string, want int) {
	t.Helper()
	profile := filepath.Join(t.TempDir(), "profile.txt")
	db.Exec("SET enable_profiling = 'query_tree'; SET profiling_output = " + laketest.Quote(profile))
	db.Text(query)
	plan, err := os.ReadFile(profile)
	must(t, err)
	db.Exec("RESET enable_profiling")
	if !strings.Contains(string(plan), fmt.Sprintf("Total Files Read: %d ", want)) {
		t.Errorf("%s should read %d files:\n%s", query, want, plan)
	}
}

// fingerprint changes with any file's name or content below dir.
func fingerprint(t testing.TB, dir string) string {
	sum := sha256.New()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		fmt.Fprint(sum, path, sha256.Sum256(content))
		return err
	}))
	return fmt.Sprintf("%x", sum.Sum(nil))
}
