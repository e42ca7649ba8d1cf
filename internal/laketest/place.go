package laketest

import (
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
)

// The kinds of catalog on which a lake can be made.
const (
	KindDuckDB   = "duckdb"
	KindSQLite   = "sqlite"
	KindPostgres = "postgres"
	KindMySQL    = "mysql"
	KindQuack    = "quack"
)

// Kinds lists the catalogs that [Backends] covers.
var Kinds = []string{KindDuckDB, KindSQLite, KindPostgres}

// Place is somewhere for a lake. It holds none yet.
type Place struct {
	Kind string
	// Catalog is a location as -c takes it.
	Catalog string
	// MetadataSchema is empty unless a test sets it.
	MetadataSchema string
	// DataPath is absolute, ends in a slash and does not exist yet.
	DataPath string
	// Dir is a scratch folder. It holds the catalog, if that is a file, and the local data path.
	Dir string
}

// NewPlace returns a place with a catalog of the given kind and data on local disk.
func NewPlace(t testing.TB, kind string) Place {
	t.Helper()
	if kind != KindDuckDB {
		NeedsExtensions(t)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	place := Place{Kind: kind, Dir: dir, DataPath: filepath.Join(dir, "data") + "/"}
	switch kind {
	case KindDuckDB:
		place.Catalog = filepath.Join(dir, "lake.ducklake")
	case KindSQLite:
		place.Catalog = "sqlite:" + filepath.Join(dir, "lake.sqlite")
	case KindPostgres:
		place.Catalog = Postgres(t)
	case KindQuack:
		place.Catalog = Quack(t, "ducklake")
	case KindMySQL:
		place.Catalog = MySQL(t)
	default:
		t.Fatalf("no catalog of kind %q", kind)
	}
	return place
}

// OnS3 returns the same place with its data in a bucket.
func (p Place) OnS3(t testing.TB) Place {
	t.Helper()
	p.DataPath = S3(t)
	return p
}

// Everywhere reports whether tests run on every catalog and store, as in `make soak`, and not on a sample.
func Everywhere() bool { return os.Getenv("LAKECTL_EVERYWHERE") != "" }

// AnyBackend is [Backends] for a slow test that is not about the catalog. Its name picks one kind, unless tests run [Everywhere].
func AnyBackend(t *testing.T, test func(t *testing.T, place Place)) {
	t.Helper()
	if Everywhere() {
		Backends(t, test)
		return
	}
	kind := Kinds[crc32.ChecksumIEEE([]byte(t.Name()))%uint32(len(Kinds))]
	t.Run(kind, func(t *testing.T) {
		t.Parallel()
		test(t, NewPlace(t, kind))
	})
}

// Backends runs test once for each kind of catalog, as parallel subtests.
func Backends(t *testing.T, test func(t *testing.T, place Place)) {
	t.Helper()
	for _, kind := range Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, NewPlace(t, kind))
		})
	}
}
