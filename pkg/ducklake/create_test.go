package ducklake_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) || problem.HintOf(err) == "" {
		t.Errorf("error = %v with hint %q, want one that says %q and has a hint", err, problem.HintOf(err), phrase)
	}
}

func createAt(t *testing.T, location string, options ducklake.CreateOptions) {
	t.Helper()
	lake, err := ducklake.Create(t.Context(), location, options)
	if err != nil {
		t.Fatal(err)
	}
	if err := lake.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestCreateMakesALakeThatAPlainDuckDBUses(t *testing.T) {
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		if place.Kind != laketest.KindSQLite {
			place = place.OnS3(t)
			place.MetadataSchema = "team one"
		}
		options := ducklake.CreateOptions{DataPath: place.DataPath, Encrypted: true, Retain: new(48 * time.Hour)}
		options.MetadataSchema = place.MetadataSchema
		createAt(t, place.Catalog, options)

		_, err := ducklake.Create(t.Context(), place.Catalog, options)
		wantError(t, err, "there is already a lake")

		stock := laketest.Stock(t, place)
		stock.Load("httpfs")
		stock.Exec("CREATE TABLE t AS FROM range(100) r(id)")
		stock.Expect("SELECT sum(id) FROM t", "4950")
		stock.Expect(`SELECT value FROM lake.options()
			WHERE option_name IN ('data_path', 'encrypted', 'expire_older_than') ORDER BY option_name`,
			place.DataPath+"; true; 2 days")
	})
}

func TestCreateRefusesADataPathThatIsNotItsOwn(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	createAt(t, in("first.ducklake"), ducklake.CreateOptions{})
	if err := errors.Join(os.Mkdir(in("photos"), 0o700), os.WriteFile(in("photos/a.jpg"), nil, 0o600),
		os.Symlink(in("first.ducklake.files"), in("link"))); err != nil {
		t.Fatal(err)
	}
	for path, phrase := range map[string]string{
		"first.ducklake.files": "belongs to another lake", "first.ducklake.files/a/b": "lies inside",
		"link/inner": "lies inside", "photos": "already holds files", ".": "already holds files",
	} {
		_, err := ducklake.Create(t.Context(), in("second.ducklake"), ducklake.CreateOptions{DataPath: in(path)})
		wantError(t, err, phrase)
	}
	_, err := os.Stat(in("second.ducklake"))
	if err == nil {
		t.Error("a refused run left a catalog")
	}
}

func TestOpenCreatesNothing(t *testing.T) {
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		_, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true})
		wantError(t, err, "there is no lake")
		left, _ := os.ReadDir(place.Dir)
		if !errors.Is(err, ducklake.ErrNotFound) || len(left) > 0 {
			t.Errorf("error %v left %v", err, left)
		}
	})
}

func TestOpenNamesWhatIsWrongWithAServer(t *testing.T) {
	t.Parallel()
	url := laketest.Postgres(t)
	var trace strings.Builder
	options := ducklake.Options{Trace: func(sql string) { trace.WriteString(sql) }}
	for location, phrase := range map[string]string{
		strings.Replace(url, laketest.PostgresPassword, "wr0ng", 1): "password authentication failed",
		url + "?dbname=absent":       `database "absent" does not exist`,
		url + "?host=" + t.TempDir(): "No such file or directory",
	} {
		_, err := ducklake.Open(t.Context(), location, options)
		wantError(t, err, phrase)
		trace.WriteString(err.Error())
	}
	if strings.Contains(trace.String(), "wr0ng") || strings.Contains(trace.String(), laketest.PostgresPassword) {
		t.Errorf("a password shows in %s", trace.String())
	}
}

func TestOneProcessCannotOpenADuckDBCatalogTwice(t *testing.T) {
	location := filepath.Join(t.TempDir(), "lake.ducklake")
	lake, err := ducklake.Create(t.Context(), location, ducklake.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	_, err = ducklake.Open(t.Context(), location, ducklake.Options{})
	if !errors.Is(err, ducklake.ErrBusy) {
		t.Errorf("error = %v", err)
	}
}
