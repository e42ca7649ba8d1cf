package lifecycle

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func saveSeries(t *testing.T, place laketest.Place, destination string) (b *Backup) {
	t.Helper()
	must(0, with(t, place, true, func(lake *ducklake.Lake) (err error) {
		b, err = restarted(destination, 0).Save(t.Context(), lake)
		return err
	}))
	return b
}

func planRecovery(t *testing.T, destination, to string, options RecoverOptions) (*Recovery, error) {
	options.Destination, options.Target.To = destination, to
	r, err := PlanRecovery(t.Context(), options)
	if err == nil {
		t.Cleanup(r.Close)
	}
	return r, err
}

func recoverTo(t *testing.T, destination, to string, options RecoverOptions) *Recovery {
	r := must(planRecovery(t, destination, to, options))
	must(0, r.Apply(t.Context()))
	return r
}

func lose(t *testing.T, place laketest.Place) {
	if place.Kind == laketest.KindPostgres {
		laketest.PostgresExec(t, place.Catalog, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
		return
	}
	must(0, os.Remove(strings.TrimPrefix(place.Catalog, "sqlite:")))
}

func TestRecoveryLoadsEachNewerRowOnce(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		destination := place.Dir + "/backups/"
		if laketest.Everywhere() && place.Kind == laketest.KindPostgres {
			place, destination = place.OnS3(t), laketest.S3(t)
		}
		must(0, must(ducklake.Create(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath})).Close())
		stockExec(t, place, `CREATE TABLE t ("it's" INT, p VARCHAR, s STRUCT(a INT[])); ALTER TABLE t SET PARTITIONED BY (p);
			INSERT INTO t SELECT i, 'p' || i % 2, {a: [i]} FROM range(40) r(i);
			CREATE TABLE flushed (i INT); INSERT INTO flushed VALUES (1), (2);
			CREATE TABLE empty (i INT); CREATE TABLE altered (i INT); CREATE TABLE updated AS FROM range(40) r(i)`)
		saveSeries(t, place, destination)
		stockExec(t, place, `INSERT INTO t SELECT 7, 'p' || i % 2, NULL FROM range(40) r(i);
			INSERT INTO t VALUES (100, 'p0', {a: []}); INSERT INTO t VALUES (101, 'p1', NULL), (102, 'p0', NULL);
			INSERT INTO empty FROM range(20); CREATE SCHEMA s; CREATE TABLE s.later AS FROM range(20) r(k);
			ALTER TABLE altered ADD j INT; INSERT INTO altered SELECT i, -i FROM range(20) r(i);
			UPDATE updated SET i = -i WHERE i < 30`)
		must(0, with(t, place, true, func(lake *ducklake.Lake) error {
			_, err := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{Tables: []string{"t", "flushed"}})
			return err
		}))
		rows := func(tables ...string) (all string) {
			judge := laketest.Stock(t, place, "READ_ONLY")
			defer judge.Close()
			for _, table := range tables {
				all += judge.Text("FROM "+table+" ORDER BY ALL") + "\n"
			}
			return all
		}
		want := rows("t", "flushed", "empty", "s.later", "altered", "range(40)")
		lose(t, place)

		r := recoverTo(t, destination, place.Catalog, RecoverOptions{})
		kinds := map[string]bool{}
		for _, f := range r.NewerFiles {
			kinds[strings.Split(strings.TrimPrefix(f.Path, place.DataPath), "/")[1]+" "+string(f.Kind)] = true
		}
		wantKinds := map[string]bool{
			"t new_rows": true, "t some_new_rows": true, "flushed repeated_rows": true, "empty new_rows": true,
			"later new_rows": true, "altered new_rows": true, "updated changed_rows": true, "updated deletes": true,
		}
		delete(kinds, "t repeated_rows") // Which of two files with the same rows counts as the repeat depends on the partition.
		if !maps.Equal(kinds, wantKinds) || !*r.OwnsData || r.Failure != "" {
			t.Errorf("the files are %v, the data path is owned: %t, and the failure is %q", kinds, *r.OwnsData, r.Failure)
		}
		// The files outlast maintenance, which a later commit would otherwise allow to take them for orphans.
		stockExec(t, place, "CREATE TABLE other (i INT)")
		must(0, purge(t, place))
		must(0, with(t, place, true, func(lake *ducklake.Lake) error { return execute(t, lake, r.SQL) }))
		if got := rows("t", "flushed", "empty", "s.later", "altered_recovered", "updated"); got != want {
			t.Errorf("the rows are\n%s\nand should be\n%s", got, want)
		}
		err := with(t, place, true, func(lake *ducklake.Lake) error { return execute(t, lake, r.SQL) })
		if err == nil || !strings.Contains(err.Error(), "has run already") {
			t.Errorf("a second run of the script gave %v", err)
		}

		// Lost again before the next backup, the lake also has the files that the script wrote.
		lose(t, place)
		r = recoverTo(t, destination, place.Catalog, RecoverOptions{})
		must(0, with(t, place, true, func(lake *ducklake.Lake) error { return execute(t, lake, r.SQL) }))
		if got := rows("t", "flushed", "empty", "s.later"); !strings.HasPrefix(want, got) {
			t.Errorf("after a second recovery the rows are\n%s\nand should be the first of\n%s", got, want)
		}
	})
}

func TestSoakRecoveryChoosesAmongLakesAndHistories(t *testing.T) {
	laketest.Soak(t)
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	destination, to := place.Dir+"/backups/", place.Dir+"/next.ducklake"
	chooses := func(options RecoverOptions, want *Backup) *Recovery {
		t.Helper()
		r := must(planRecovery(t, destination, to, options))
		if r.Backup != want.Destination {
			t.Errorf("it chose %s, not %s", r.Backup, want.Destination)
		}
		r.Close()
		return r
	}
	first := saveSeries(t, place, destination)
	between := time.Now()
	stockExec(t, place, "DELETE FROM t WHERE i = 100")
	second := saveSeries(t, place, destination)
	chooses(RecoverOptions{At: &between}, first)

	// Beside the original, a recovered catalog deletes nothing, and begins a series of its own.
	trial := place
	trial.Catalog = place.Dir + "/trial.ducklake"
	if r := recoverTo(t, destination, trial.Catalog, RecoverOptions{}); *r.OwnsData || r.Backup != second.Destination {
		t.Errorf("the recovery is %+v", r)
	}
	wantError(t, purge(t, trial), "cleanup failed")
	third := saveSeries(t, trial, destination)
	name, _ := parseBackupName(path.Base(third.Destination))
	stockExec(t, place, "DELETE FROM t WHERE i = 101")
	fourth := saveSeries(t, place, destination)
	_, err := planRecovery(t, destination, to, RecoverOptions{})
	wantError(t, err, "side by side")

	// Damage in the middle of a file shows only when all of it is read.
	content := must(os.ReadFile(fourth.Destination))
	const block = 256 << 10
	for i := len(content) / 2; i < len(content)-4*block; i += block {
		content[i] ^= 1
	}
	must(0, os.WriteFile(fourth.Destination, content, 0o600))
	must(0, os.WriteFile(destination+"lake-20200101T000000.000Z-1-00000000-00000000.ducklake", nil, 0o600))
	_, err = planRecovery(t, destination, to, RecoverOptions{})
	wantError(t, err, "several lakes")
	if r := chooses(RecoverOptions{LakeID: name.lake}, third); len(r.Skipped) != 1 || r.Skipped[0].Path != fourth.Destination {
		t.Errorf("it skipped %+v", r.Skipped)
	}
}

func TestSoakRecoveryHoldsEncryptedFilesThatItCannotRead(t *testing.T) {
	laketest.Soak(t)
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	lake := must(ducklake.Create(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath, Encrypted: true}))
	must(0, execute(t, lake, "CREATE TABLE t AS FROM range(20) r(i)"))
	backup := must(restarted(place.Dir+"/backups/", 0).Save(t.Context(), lake))
	must(0, errors.Join(execute(t, lake, "INSERT INTO t FROM range(20)"), lake.Close()))
	r := recoverTo(t, backup.Destination, place.Dir+"/next.ducklake", RecoverOptions{TakeOver: true})
	if len(r.NewerFiles) != 1 || r.NewerFiles[0].Kind != Encrypted || r.SQL != "" || r.HoldID == nil || !*r.OwnsData {
		t.Errorf("the recovery is %+v", r)
	}
	if mode := must(os.Stat(backup.Destination)).Mode(); mode.Perm() != 0o600 {
		t.Errorf("the backup has the mode %v", mode)
	}
}

func TestSoakAFailedRequestIsNoMissingFile(t *testing.T) {
	laketest.Soak(t)
	t.Parallel()
	status := http.StatusForbidden
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	defer web.Close()
	place := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	editor := laketest.Catalog(t, place)
	editor.Exec("UPDATE ducklake_delete_file SET path_is_relative = false, path = " + laketest.Quote(web.URL+"/deletes.parquet"))
	editor.Close()
	must(backUp(t, place, place.Dir+"/backups/"))
	for _, want := range []BackupStatus{BackupUnchecked, BackupFilesMissing} {
		backups := must(ListBackups(t.Context(), place.Dir+"/backups", ducklake.Options{}, nil))
		if len(backups) != 1 || backups[0].Status != want {
			t.Errorf("after the answer %d the backup is %+v", status, backups[0])
		}
		status = http.StatusNotFound
	}
}

func TestSoakASeriesIsRecoveredFromOtherCatalogsAndFormats(t *testing.T) {
	laketest.Soak(t)
	for _, kind := range []string{laketest.KindMySQL, "format 1.1"} {
		t.Run(kind, func(t *testing.T) {
			var place laketest.Place
			if kind == laketest.KindMySQL {
				place = laketest.NewPlace(t, kind)
				stockExec(t, place, "CREATE TABLE gone AS FROM range(40) r(i); DROP TABLE gone; CREATE TABLE t AS FROM range(80) r(i)")
			} else {
				place = seed(t, laketest.NewPlace(t, laketest.KindSQLite))
			}
			judge := laketest.Stock(t, place)
			want := judge.Text("FROM t ORDER BY ALL")
			judge.Close()
			if kind != laketest.KindMySQL {
				laketest.ToFormat11(t, place)
			}
			destination := place.Dir + "/backups/"
			must(0, with(t, place, true, func(lake *ducklake.Lake) error {
				backups := restarted(destination, 0)
				must(backups.Save(t.Context(), lake))
				_, err := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{
					Retain: new(time.Duration(0)), AllowRecent: true, Skip: []maintenance.Step{maintenance.Flush, maintenance.Compact},
				})
				must(0, err)
				must(backups.Save(t.Context(), lake))
				must(restarted(destination, 20*time.Hour).Save(t.Context(), lake))
				must(restarted(destination, 30*time.Hour).Save(t.Context(), lake))
				return nil
			}))
			recovered := elsewhere(t, laketest.KindSQLite, place)
			if r := recoverTo(t, destination, recovered.Catalog, RecoverOptions{}); r.Snapshots != 1 || len(filesIn(t, destination)) != 1 {
				t.Errorf("it recovered %+v from %q", r.Contents, filesIn(t, destination))
			}
			if kind != laketest.KindMySQL {
				laketest.ToFormat10(t, recovered)
			}
			laketest.Stock(t, recovered).Expect("FROM t ORDER BY ALL", want)
		})
	}
}
