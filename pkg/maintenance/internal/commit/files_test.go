package commit

import (
	"errors"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/session"
)

func TestFilesThatAreNotOnTheDiskAreNotCommitted(t *testing.T) {
	for _, kind := range []string{laketest.KindDuckDB, laketest.KindSQLite} {
		place := laketest.NewPlace(t, kind)
		stock := laketest.Stock(t, place)
		stock.Exec("CREATE TABLE t (a INT)")
		stock.Close()
		location, err := catalog.ParseLocation(place.Catalog, "")
		must(t, err)
		s, err := session.Open(t.Context(), session.Config{Location: location, Writable: true})
		must(t, err)
		run, lease := state.NewRun("flush"), state.TableResource(1)
		must(t, s.Catalog.WriteLocked(t.Context(), func(tx *catalog.Tx) error {
			_, err := state.Acquire(t.Context(), tx, run, lease)
			return err
		}))
		for _, failure := range []error{errors.New("the disk has failed"), nil} {
			c := Committer{Run: run.ID, Synced: func() error { return failure }}
			rewrites := []Rewrite{{Lease: lease, Inputs: catalog.Inputs{TableID: 1}}}
			err := c.Files(t.Context(), s.Catalog, catalog.SnapshotInfo{Message: "ours"}, rewrites)
			if !errors.Is(err, failure) {
				t.Errorf("%s: the error is %v, want %v", kind, err, failure)
			}
		}
		must(t, s.Close())
		laketest.Stock(t, place).Expect("SELECT count(*) FROM lake.snapshots() WHERE commit_message = 'ours'", "1")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
