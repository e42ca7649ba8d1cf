package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestThinningIsBoundedAndLeavesNoWideGap(t *testing.T) {
	t.Parallel()
	var kept []state.Saved
	now := time.Date(2026, 3, 1, 7, 3, 0, 0, time.UTC)
	for range 10 * units.Day / (29 * time.Second) {
		now = now.Add(29 * time.Second)
		kept = append(kept, state.Saved{Time: now})
		removed := surplus(kept, now, DefaultKeep)
		kept = slices.DeleteFunc(kept, func(b state.Saved) bool { return slices.Contains(removed, b) })
		if len(kept) > 55 || kept[len(kept)-1].Time != now {
			t.Fatalf("at %v there are %d backups, up to %v", now, len(kept), kept[len(kept)-1].Time)
		}
	}
	if reach := now.Sub(kept[0].Time); reach < DefaultKeep || reach > DefaultKeep+units.Day {
		t.Errorf("the backups reach back for %v", reach)
	}
	for i, next := range kept[1:] {
		if gap := next.Time.Sub(kept[i].Time); gap > spacing(now.Sub(next.Time))+29*time.Second {
			t.Errorf("%v are without a backup before %v", gap, next.Time)
		}
	}
	afterQuietYear := []state.Saved{{Time: now.AddDate(-1, 0, 0)}, {Time: now}}
	if removed := surplus(afterQuietYear, now, DefaultKeep); len(removed) > 0 {
		t.Error("the state before the first change in a year was removed")
	}
}

// restarted is a new process's Backups, whose clock is ahead. It keeps backups for a day.
func restarted(destination string, ahead time.Duration) *Backups {
	b := must(NewBackups(BackupOptions{Destination: destination, Keep: new(units.Day)}))
	b.skew = ahead
	return b
}

func filesIn(t *testing.T, dir string) []string {
	return must(listSizes(t.Context(), storage.New(), dir)).paths()
}

// sameCatalog compares every row of the format's tables in two backups.
func sameCatalog(t *testing.T, got, want string) {
	t.Helper()
	if !storage.IsLocal(got) {
		local := t.TempDir() + "/got.ducklake"
		must(0, storage.New().Copy(t.Context(), got, local))
		got = local
	}
	judge := laketest.Plain(t)
	defer judge.Close()
	judge.Exec(fmt.Sprintf("ATTACH 'duckdb:%s' AS got (READ_ONLY); ATTACH 'duckdb:%s' AS want (READ_ONLY)", got, want))
	const tables = "SELECT table_name FROM duckdb_tables() WHERE table_name LIKE 'ducklake%%' AND database_name = '%s' ORDER BY 1"
	judge.Expect(fmt.Sprintf(tables, "got"), judge.Text(fmt.Sprintf(tables, "want")))
	for _, table := range judge.Rows(fmt.Sprintf(tables, "want")) {
		judge.Expect("FROM got."+table[0]+" ORDER BY ALL", judge.Text("FROM want."+table[0]+" ORDER BY ALL"))
	}
}

func TestBackupsFollowChangesAndFreeFiles(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		ctx, destination := t.Context(), place.Dir+"/backups/"
		if place.Kind == laketest.KindPostgres {
			destination = laketest.S3(t)
		}
		want := history(t, seed(t, place))
		var first, last *Backup
		must(0, with(t, place, true, func(lake *ducklake.Lake) error {
			backups := restarted(destination, 0)
			saves := func(after string, want bool) *Backup {
				t.Helper()
				backup := must(backups.Save(ctx, lake))
				if (backup != nil) != want {
					t.Fatalf("after %s, the backup is %+v", after, backup)
				}
				return backup
			}
			write := func(work func(*catalog.Tx) error) { must(0, session.Of(lake).Catalog.WriteLocked(ctx, work)) }
			first = saves("the start", true)
			saves("its own hold", false)
			backups = restarted(destination, 0)
			saves("a restart", false)
			write(func(tx *catalog.Tx) error {
				return state.AddLoad(ctx, tx, 1, catalog.Load{Files: []catalog.LoadedFile{{Path: "a.csv"}}})
			})
			saves("a load without a snapshot", true)
			must(0, execute(t, lake, "DELETE FROM t; INSERT INTO t SELECT i, 'x', NULL FROM range(50) r(i)"))
			must(0, purgeLake(t, lake))
			must(0, purgeLake(t, lake)) // which expires what the first has compacted
			last = saves("maintenance", true)
			must(0, purgeLake(t, lake))
			saves("maintenance with nothing to do", false)
			return nil
		}))
		sameHistory(t, history(t, laketest.Place{Kind: laketest.KindDuckDB, Catalog: first.Destination}), want)
		sameCatalog(t, last.Destination, must(backUp(t, place, place.Dir+"/fresh.ducklake")).Destination)
		must(0, with(t, place, true, func(lake *ducklake.Lake) error {
			return releaseWhere(ctx, session.Of(lake), func(h state.Hold) bool { return h.Purpose == state.BackupPurpose })
		}))

		must(0, with(t, place, true, func(lake *ducklake.Lake) error {
			// The hold is renewed on an idle lake, and the older backups then pass their day.
			for _, ahead := range []time.Duration{20 * time.Hour, 30 * time.Hour} {
				if backup := must(restarted(destination, ahead).Save(ctx, lake)); backup != nil {
					t.Errorf("an idle lake was backed up to %s", backup.Destination)
				}
			}
			must(0, purgeLake(t, lake))
			holds := must(Holds(ctx, lake))
			backups, data := filesIn(t, destination), filesIn(t, place.DataPath+"main/")
			if len(backups) != 1 || len(data) != 1 || len(holds) != 1 || holds[0].Files != 1 {
				t.Errorf("the backups are %q, the files %q and the holds %+v", backups, data, holds)
			}
			return nil
		}))
	})
}

func TestRevisionFollowsWhatMakesNoSnapshot(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		ctx := t.Context()
		lake := must(ducklake.Create(ctx, place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath}))
		defer lake.Close()
		c := session.Of(lake).Catalog
		revision := func() string {
			return must(catalog.Get(ctx, c, func(tx *catalog.Tx) (string, error) { return state.Revision(ctx, tx) }))
		}
		for i, step := range []struct {
			changes bool
			work    func(*catalog.Tx) error
		}{
			{false, func(tx *catalog.Tx) error {
				return state.AddHold(ctx, tx, state.Hold{ID: "a", Purpose: state.SeriesPurpose}, nil)
			}},
			{false, func(tx *catalog.Tx) error { _, err := state.StartRun(ctx, tx, "checkpoint", ""); return err }},
			{true, func(tx *catalog.Tx) error { return state.AddTag(ctx, tx, state.Tag{Name: "v1", Created: time.Now()}) }},
			{true, func(tx *catalog.Tx) error {
				return tx.Options().Set(ctx, catalog.Option{Key: catalog.GraceKey, Value: "1 day"})
			}},
			{false, func(tx *catalog.Tx) error { return state.Protect(ctx, tx) }},
			{true, func(tx *catalog.Tx) error { return state.AddHold(ctx, tx, state.Hold{ID: "b", Purpose: "export"}, nil) }},
		} {
			before := revision()
			must(0, c.WriteLocked(ctx, step.work))
			if changed := revision() != before; changed != step.changes {
				t.Errorf("step %d changed the revision: %t", i, changed)
			}
		}
	})
}

func TestSoakBackupsOutliveKillsAndShareAFolder(t *testing.T) {
	laketest.Soak(t)
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindSQLite))
	destination := place.Dir + "/backups/"
	others := []string{
		destination + "lake-20200101T000000.000Z-1-00000000-00000000.ducklake",
		destination + "lake-20200101T000000Z-1.ducklake",
	}
	must(0, os.Mkdir(destination, 0o700))
	for _, path := range others {
		must(0, os.WriteFile(path, nil, 0o600))
	}
	must(0, with(t, place, true, func(lake *ducklake.Lake) error {
		stopAt := func(moment failpoint.Name, ahead time.Duration) {
			var stop context.CancelFunc
			ctx, stop := context.WithCancel(laketest.At(t, moment, func() { stop() }))
			defer stop()
			if _, err := restarted(destination, ahead).Save(ctx, lake); err == nil {
				t.Fatalf("it was not stopped at %s", moment)
			}
		}
		stopAt(failpoint.BackupRecorded, 0)

		// A second process saves, and thins, while the first has yet to write its backup.
		var second *Backup
		ctx := laketest.At(t, failpoint.BackupRecorded, func() {
			must(0, with(t, place, true, func(other *ducklake.Lake) (err error) {
				must(0, execute(t, other, "INSERT INTO t VALUES (7, 'seven', NULL)"))
				second, err = restarted(destination, 0).Save(t.Context(), other)
				return err
			}))
		})
		first := must(restarted(destination, 0).Save(ctx, lake))
		if got := filesIn(t, destination); !slices.Equal(got, append(others, first.Destination, second.Destination)) {
			t.Fatalf("the backups are %q", got)
		}

		// The newest is cut short, so it is made again before any other goes.
		must(0, os.Truncate(second.Destination, 100))
		stopAt(failpoint.BackupsDeleted, 2*time.Hour)
		if backup := must(restarted(destination, 2*time.Hour).Save(t.Context(), lake)); backup != nil {
			t.Errorf("the lake was saved again, to %s", backup.Destination)
		}
		return nil
	}))
	left := filesIn(t, destination)
	if len(left) != 4 || !slices.Equal(left[:2], others) {
		t.Fatalf("the backups are %q", left)
	}
	sameHistory(t, history(t, laketest.Place{Kind: laketest.KindDuckDB, Catalog: left[3]}), history(t, place))
	laketest.Catalog(t, place).Expect("SELECT name FROM lakectl_backup ORDER BY 1",
		fmt.Sprint(filepath.Base(left[2]), "; ", filepath.Base(left[3])))
}

func TestSoakAServersBackupsAreTriedAgainAndSavedAtTheEnd(t *testing.T) {
	laketest.Soak(t)
	place := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	obstacle := place.Dir + "/mount"
	backups := restarted(obstacle+"/backups/", 0)
	must(0, os.WriteFile(obstacle, nil, 0o600))
	server := must(Serve(t.Context(), place.Catalog, ServeOptions{Listen: "127.0.0.1:0"}))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var pauses []time.Duration
	var last *Backup
	backups.Follow(ctx, server.Open, func(attempt Attempt) {
		pauses = append(pauses, attempt.Retry)
		switch last = attempt.Backup; len(pauses) {
		case 2:
			must(0, os.Remove(obstacle))
		case 3:
			lake := must(server.Open(ctx))
			must(0, errors.Join(execute(t, lake, "DELETE FROM t WHERE i = 100"), lake.Close()))
			stop()
		}
	})
	must(0, server.Close())
	if want := []time.Duration{2 * time.Second, 4 * time.Second, time.Second, 0}; !slices.Equal(pauses, want) || last == nil {
		t.Fatalf("the pauses were %v, and the last backup is %+v", pauses, last)
	}
	sameHistory(t, history(t, laketest.Place{Kind: laketest.KindDuckDB, Catalog: last.Destination}), history(t, place))
	editor := laketest.Catalog(t, place)
	editor.Expect("SELECT count(*) FROM lakectl_backup", "2")
}
