package lifecycle

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func backUp(t *testing.T, place laketest.Place, destination string) (b *Backup, err error) {
	err = with(t, place, true, func(lake *ducklake.Lake) error {
		if b, err = PlanBackup(t.Context(), lake, BackupOptions{Destination: destination}); err != nil {
			return err
		}
		return b.Apply(t.Context())
	})
	return b, err
}

func TestBackupOutlivesMaintenanceUntilReleased(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		want := history(t, seed(t, place))
		destination := place.Dir + "/backups/"
		if place.Kind == laketest.KindPostgres {
			destination = laketest.S3(t)
		}
		first := must(backUp(t, place, destination))
		second := must(backUp(t, place, first.Destination))
		backup := laketest.Place{Kind: laketest.KindDuckDB, Catalog: second.Destination}

		stockExec(t, place, "DELETE FROM t")
		must(0, purge(t, place))
		if err := purge(t, backup); !errors.Is(err, ErrReadOnly) {
			t.Errorf("maintenance of the backup: %v", err)
		}
		sameHistory(t, history(t, backup), want)
		restored := elsewhere(t, laketest.KindSQLite, place)
		if m := must(move(t, backup, restored, false)); m.Supersedes || m.OwnsData {
			t.Errorf("the restore: %+v", m)
		}
		sameHistory(t, history(t, restored), want)

		must(0, with(t, place, true, func(lake *ducklake.Lake) error {
			holds := must(Holds(t.Context(), lake))
			if len(holds) != 1 || holds[0].ID != *second.HoldID || holds[0].Files != 3 {
				t.Fatalf("the holds are %+v", holds)
			}
			return must(PlanRelease(t.Context(), lake, holds[0].ID)).Apply(t.Context())
		}))
		must(0, purge(t, place))
		m, err := move(t, backup, elsewhere(t, laketest.KindDuckDB, place), false)
		if !errors.Is(err, ducklake.ErrUnsound) || m.MissingFiles != 3 {
			t.Errorf("a restore after the release: %+v, %v", m, err)
		}
	})
}

func TestBackupOverwritesNothingElse(t *testing.T) {
	t.Parallel()
	place, other := seed(t, laketest.NewPlace(t, laketest.KindDuckDB)), seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	notes := place.Dir + "/notes.txt"
	must(0, os.WriteFile(notes, []byte("mine"), 0o644))
	for _, destination := range []string{notes, place.Catalog, other.Catalog, must(backUp(t, other, other.Dir)).Destination} {
		_, err := backUp(t, place, destination)
		wantError(t, err, "is not a backup copy of this lake")
	}
}

func TestBackupIsConsistentBesideAWriter(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	writer := laketest.Stock(t, place)
	writer.Exec("CREATE TABLE t (i INT)")
	stop := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		for range 2000 {
			select {
			case <-stop:
				return
			default:
				writer.Exec("INSERT INTO t VALUES (1)")
			}
		}
	})
	b, err := backUp(t, place, place.Dir)
	close(stop)
	writing.Wait()
	laketest.Stock(t, laketest.Place{Kind: laketest.KindDuckDB, Catalog: must(b, err).Destination}, "READ_ONLY").Expect(`
		SELECT (SELECT sum(i) FROM t) - max(snapshot_id),
			(SELECT record_count FROM __ducklake_metadata_lake.ducklake_table_stats) - max(snapshot_id),
		       count(changes['inlined_insert']) - max(snapshot_id) FROM lake.snapshots()`, "-1|-1|-1")
}
