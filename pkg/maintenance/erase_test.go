package maintenance_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/iceberg/export"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// Every value of the person has this in it. They sort first or last, and so become bounds.
const secret = "q7secret"

func erasing(condition string) maintenance.ErasureOptions {
	return maintenance.ErasureOptions{Table: "t", Where: condition, Author: "dpo", AllowRecent: true}
}

func erase(ctx context.Context, opened *ducklake.Lake, options maintenance.ErasureOptions) (*maintenance.Erasure, error) {
	plan, err := maintenance.PlanErasure(ctx, opened, options)
	if err != nil {
		return nil, err
	}
	return plan.Apply(ctx)
}

func (l *lake) tryErase(options maintenance.ErasureOptions) (receipt *maintenance.Erasure, err error) {
	l.t.Helper()
	l.with(func(opened *ducklake.Lake) { receipt, err = erase(cmp.Or(l.ctx, l.t.Context()), opened, options) })
	return receipt, err
}

func (l *lake) erase(condition string) *maintenance.Erasure {
	l.t.Helper()
	receipt, err := l.tryErase(erasing(condition))
	if err != nil {
		l.t.Fatalf("%v: %+v", err, receipt)
	}
	text, err := json.Marshal(receipt)
	if err != nil || bytes.Contains(text, []byte(secret)) {
		l.t.Errorf("the receipt is %s, %v", text, err)
	}
	return receipt
}

// unfinished runs an erasure that must be partly done, and returns the kinds of what is left.
func (l *lake) unfinished(options maintenance.ErasureOptions) string {
	l.t.Helper()
	receipt, err := l.tryErase(options)
	if !errors.Is(err, ducklake.ErrPartial) {
		l.t.Fatalf("the erasure ends with %v: %+v", err, receipt)
	}
	var kinds []string
	for _, remain := range receipt.Remains {
		if remain.Unfinished {
			kinds = append(kinds, remain.Kind)
		}
	}
	slices.Sort(kinds)
	return strings.Join(kinds, " ")
}

// pictureWithout is [lake.picture] of t, less the rows that have some ids.
func (l *lake) pictureWithout(ids string, snapshots ...int) string {
	l.t.Helper()
	var picture strings.Builder
	for _, id := range snapshots {
		kept := " WHERE id + 0 * rowid NOT IN (" + ids + ") ORDER BY ALL"
		rows := l.stock().Text(fmt.Sprintf("SELECT rowid, * FROM t AT (VERSION => %d)", id) + kept)
		changes := l.stock().Text(fmt.Sprintf("FROM lake.table_changes('t', %d, %[1]d)", id) + kept)
		fmt.Fprintf(&picture, "at %d: %s\nby %[1]d: %[3]s\n", id, rows, changes)
	}
	return picture.String()
}

// traces returns the files that have the secret: in their name, in their bytes, or in their rows once those are decoded.
func (l *lake) traces() (found []string) {
	l.t.Helper()
	var parquet []string
	search := func(root string) {
		must(l.t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			var content []byte
			if !entry.IsDir() {
				content, err = os.ReadFile(path)
			}
			if strings.Contains(path, secret) || bytes.Contains(content, []byte(secret)) {
				found = append(found, path)
			} else if bytes.HasSuffix(content, []byte("PAR1")) {
				parquet = append(parquet, path)
			}
			if errors.Is(err, fs.ErrNotExist) { // PostgreSQL removes what it has emptied.
				return nil
			}
			return err
		}))
	}
	l.detach() // Reading a catalog's file would end this process's locks on it.
	search(l.place.Dir)
	if l.place.Kind == laketest.KindPostgres {
		laketest.PostgresExec(l.t, l.place.Catalog, "CHECKPOINT")
		const query = `SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database WHERE datname = current_database()`
		search(l.stock().Text("FROM postgres_query('__ducklake_metadata_lake', " + laketest.Quote(query) + ")"))
	}
	for _, path := range parquet {
		if l.stock().Text("SELECT count(*) FROM "+laketest.Quote(path)+" r WHERE contains(r::VARCHAR, '"+secret+"')") != "0" {
			found = append(found, path)
		}
	}
	for _, table := range l.stock().Rows("SELECT table_name FROM duckdb_tables() WHERE database_name = '__ducklake_metadata_lake'") {
		if l.stock().Text("SELECT count(*) FROM "+meta+table[0]+" r WHERE contains(r::VARCHAR, '"+secret+"')") != "0" {
			found = append(found, table[0])
		}
	}
	return found
}

func (l *lake) expectNoTrace() {
	l.t.Helper()
	if found := l.traces(); len(found) > 0 {
		l.t.Errorf("the erased values are still in %q", found)
	}
}

// people has the rows 7 and 300 in every kind of place, and the snapshots 1 to 12.
const people = `
	BEGIN; CREATE TABLE t (id BIGINT, email VARCHAR, town VARCHAR, home STRUCT(street VARCHAR));
	ALTER TABLE t SET PARTITIONED BY (town); COMMIT;
	INSERT INTO t SELECT i, if(i = 7, '0q7secret-first', 'p' || i), 'town' || i % 2, {street: 's' || i} FROM range(100) r(i);
	INSERT INTO t SELECT i, 'p' || i, 'town' || i % 2, NULL FROM range(100, 200) r(i);
	UPDATE t SET email = 'zq7secret-second' WHERE id = 7;
	DELETE FROM t WHERE id BETWEEN 20 AND 50;
	DELETE FROM t WHERE id IN (5, 9);
	UPDATE t SET email = if(id = 7, 'zq7secret-third', email || '!'), town = if(id = 7, 'q7secret-town', town) WHERE id < 60;
	INSERT INTO t VALUES (300, 'zq7secret-third', 'town0', {street: 'q7secret street'}), (301, 'p301', 'town0', NULL);
	UPDATE t SET email = 'zq7secret-last' WHERE id = 300;
	DELETE FROM t WHERE id IN (3, 61, 301);
	ALTER TABLE t ADD COLUMN age INTEGER DEFAULT 30;
	DELETE FROM t WHERE id BETWEEN 70 AND 99`

const thePerson = "email = 'zq7secret-third'"

var peopleSnapshots = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}

func TestAnErasureLeavesNoTraceAndAllOtherHistory(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.exec(people)
		if l.place.Kind == laketest.KindPostgres {
			laketest.PostgresExec(t, l.place.Catalog, "ANALYZE")
		}
		want := l.pictureWithout("7, 300", peopleSnapshots...)
		l.tagSnapshot("audit", 4)
		equal(t, "the search finds the values", len(l.traces()) > 3, true)

		receipt := l.erase(thePerson)
		equal(t, "rows, versions and present rows", fmt.Sprint(receipt.Rows, receipt.Versions, receipt.PresentRows), "2 5 2")
		equal(t, "it has finished", receipt.Finished != nil, true)
		l.expectNoTrace()
		l.expectPicture(want, "t", peopleSnapshots...)
		l.expect("SELECT count(*) FROM t", l.stock().Text("SELECT count(id + 1) FROM t"))
		l.expect("SELECT author, commit_message FROM lake.snapshots() WHERE snapshot_id = 13", "dpo|Erase 2 rows from every snapshot")
		l.expect("FROM lake.table_changes('t', 13, 13)", "")
		l.expectSound()

		again := l.erase(thePerson)
		equal(t, "a second run", fmt.Sprint(again.Rows, again.SnapshotID, again.FilesDeleted), "0 <nil> 0")
		l.exec("INSERT INTO t VALUES (400, 'zz', 'town0', NULL, 1); UPDATE t SET age = 2 WHERE id = 11")
		l.expect("SELECT id FROM t WHERE email = 'zz' OR age = 2 ORDER BY id", "11; 400")
		l.run(checkpoint, atOnce())
		l.expectPicture(want, "t", peopleSnapshots...)
		l.expectSound()
	})
}

func TestAnErasureFindsWhatMaintenanceHasMoved(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		attach   []string
		format11 bool
		maintain func(*lake)
	}{
		"queued":     {maintain: func(l *lake) { l.run(checkpoint, maintenance.Options{DeleteThreshold: new(0.0)}) }},
		"encrypted":  {attach: []string{"ENCRYPTED"}, maintain: func(l *lake) { l.run(checkpoint, maintenance.Options{}) }},
		"format 1.1": {format11: true, maintain: func(l *lake) { l.run(maintenance.Flush, maintenance.Options{}) }},
		"by the extension": {maintain: func(l *lake) {
			l.exec("CALL ducklake_flush_inlined_data('lake'); CALL ducklake_merge_adjacent_files('lake')")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			l := localLake(t, test.attach...)
			l.format11 = test.format11
			l.exec(people)
			test.maintain(l)
			want := l.pictureWithout("7, 300", peopleSnapshots...)
			equal(t, "rows", l.erase(thePerson).Rows, 2)
			l.expectNoTrace()
			l.expectPicture(want, "t", peopleSnapshots...)
			l.expectSound()
		})
	}
}

func TestAnErasureCoversDroppedColumnsAndReplacedTables(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t AS SELECT i AS id, if(i = 1, 'q7secret', 'p' || i) AS email FROM range(50) r(i);
		CREATE OR REPLACE TABLE t AS SELECT i AS id, if(i = 2, 'q7secret', 'p' || i) AS email, if(i = 3, 'q7secret', '') AS phone
			FROM range(50) r(i);
		ALTER TABLE t DROP COLUMN email; ALTER TABLE t ADD COLUMN email VARCHAR; ALTER TABLE t DROP COLUMN phone;
		INSERT INTO t SELECT i, if(i = 54, 'q7secret', NULL) FROM range(50, 99) r(i)`)
	equal(t, "rows", l.erase("email = 'q7secret'").Rows, 3)
	l.expect("SELECT list(id) FROM range(50) r(id) WHERE id NOT IN (SELECT id FROM t AT (VERSION => 1))", "[1]")
	l.expect("SELECT list(id ORDER BY id) FROM range(99) r(id) WHERE id NOT IN (SELECT id FROM t)", "[2, 54]")
	l.expect("SELECT email, phone FROM t AT (VERSION => 2) WHERE id = 3", "p3|q7secret")

	equal(t, "the first table has no phone", l.unfinished(erasing("phone = 'q7secret'")), "other_columns")
	l.expectNoTrace()
	l.expect("SELECT count(email), count(phone) FROM t AT (VERSION => 2)", "48|48")
	l.expectSound()
}

func TestAnErasureFollowsATableThatWasReplacedAndRenamed(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE old AS SELECT i AS id, if(i = 1, 'q7secret', 'p' || i) AS email FROM range(50) r(i);
		CREATE OR REPLACE TABLE old AS FROM old; CREATE TABLE t AS FROM old;
		BEGIN; ALTER TABLE t RENAME TO kept; ALTER TABLE old RENAME TO t; COMMIT`)
	options := erasing("email = 'q7secret'")
	equal(t, "a table that is still there is only named", l.unfinished(options), "renamed_table")
	l.expect("SELECT count(email) FROM old AT (VERSION => 1)", "49")
	l.expect("SELECT email FROM kept WHERE id = 1", secret)

	options.Table = "kept"
	_, err := l.tryErase(options)
	must(t, err)
	equal(t, "the first is finished", l.erase(options.Where).Resumed, true)
	l.expectNoTrace()
}

func TestAnErasureFollowsARowByItsKey(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t AS SELECT i AS id, if(i = 1, 'q7secret-first', 'p' || i) AS email FROM range(50) r(i);
		UPDATE t SET email = 'q7secret-second' WHERE id = 1;
		DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 'q7secret-second');
		UPDATE t SET email = 'q7secret-third' WHERE id = 1`)
	options := erasing("email = 'q7secret-third'")
	_, err := l.tryErase(options)
	says(t, err, "another row of main.t has had the same values")
	l.expect("SELECT email FROM t WHERE id = 1", "q7secret-third")

	for key, want := range map[string]int64{"rowid": 2, "ID": 4} {
		l.with(func(opened *ducklake.Lake) {
			options.Key = []string{key}
			plan, err := maintenance.PlanErasure(t.Context(), opened, options)
			must(t, err)
			preview, err := plan.Preview(t.Context())
			must(t, err)
			equal(t, "the versions by "+key, preview.Versions, want)
		})
	}
	options.Key = []string{"id"}
	_, err = l.tryErase(options)
	must(t, err)
	l.expect("SELECT list(id) FROM range(50) r(id) WHERE id NOT IN (SELECT id FROM t AT (VERSION => 1))", "[1]")
	l.expectNoTrace()
}

func TestEachErasureOfATableIsFinishedByItsOwnCondition(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t AS SELECT i AS id, if(i = 1, 'q7secret', 'p' || i) AS email FROM range(50) r(i);
		COPY (FROM t WHERE id = 1) TO '@/data/main/t/copy.parquet'`)
	options := erasing("email = 'q7secret'")
	first, err := l.tryErase(options)
	says(t, err, "is unfinished")

	mistyped, other := l.erase("email = 'typo'"), l.erase("id = 2")
	equal(t, "other conditions", fmt.Sprint(mistyped.Rows, mistyped.Resumed, other.Rows, other.Resumed), "0 false 1 false")
	_, err = l.tryErase(maintenance.ErasureOptions{Table: "t", Where: "id = 3", Continues: first.ID})
	says(t, err, "had another table or condition")
	equal(t, "the first", l.unfinished(options), "foreign_file")

	must(t, os.Remove(l.place.DataPath+"main/t/copy.parquet"))
	equal(t, "the receipt", l.erase("email='q7secret'").ID, first.ID)
	l.expectNoTrace()
}

func TestAnErasureNamesCopiesOfHistoryThatIsGone(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS SELECT i AS id, if(i = 1, 'q7secret', 'p' || i) AS email FROM range(50) r(i)")
	l.publish(t.TempDir() + "/public")
	l.exec("DELETE FROM t; INSERT INTO t VALUES (2, 'p2'); CALL ducklake_expire_snapshots('lake', versions => [1])")
	equal(t, "what is left", l.unfinished(erasing("email = 'q7secret'")), "published_copy")
}

func (l *lake) publish(to string) {
	l.with(func(opened *ducklake.Lake) {
		ctx := l.t.Context()
		publication, err := lifecycle.PlanPublication(ctx, opened, lifecycle.PublishOptions{Destination: to})
		must(l.t, err)
		defer publication.Close()
		must(l.t, errors.Join(publication.Apply(ctx), publication.Record(ctx)))
	})
}

func TestAnErasureReadsOnlyFilesThatMayMatch(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t (id BIGINT, name VARCHAR)")
	for i := range 6 {
		l.exec(fmt.Sprintf("INSERT INTO t SELECT i, 'p' || i FROM range(%d00, %[1]d20) r(i)", i+1))
		if i == 2 {
			l.exec("DELETE FROM t WHERE id = 205")
		}
	}
	equal(t, "files read", l.erase("id = 205").FilesRead, 1)
}

func TestAnErasureNamesWhatItCannotClean(t *testing.T) {
	l := localLake(t)
	outside, options := t.TempDir(), erasing("email = 'q7secret'")
	l.exec(`CREATE TABLE t AS SELECT i AS id, if(i = 1, 'q7secret', 'p' || i) AS email FROM range(50) r(i);
		COPY (SELECT i AS id, if(i = 60, 'q7secret', 'p' || i) AS email FROM range(50, 99) r(i)) TO '` + outside + `/borrowed.parquet';
		CALL ducklake_add_data_files('lake', 't', '` + outside + `/borrowed.parquet');
		COPY t TO '@/data/main/t/copy.parquet'`)
	original := l.stored()[1]
	orphan := filepath.Join(filepath.Dir(original), "ducklake-01900000-0000-7000-8000-000000000000.parquet")
	must(t, os.Link(original, orphan))
	var hold string
	l.with(func(opened *ducklake.Lake) {
		backup, err := lifecycle.PlanBackup(t.Context(), opened, lifecycle.BackupOptions{Destination: outside + "/backup.ducklake"})
		must(t, err)
		must(t, backup.Apply(t.Context()))
		hold = *backup.HoldID
	})
	l.publish(outside + "/public")

	options.AllowRecent = false
	equal(t, "at first", l.unfinished(options), "backup foreign_file held_files published_copy recent_files")
	l.expect("SELECT count(id), count(*) FILTER (id IN (1, 60)) FROM t AT (VERSION => 2)", "97|0")
	equal(t, "the backup's file is kept", exists(original) && exists(orphan), true)

	must(t, errors.Join(os.Remove(outside+"/backup.ducklake"), os.Remove(l.place.DataPath+"main/t/copy.parquet")))
	l.publish(outside + "/public")
	l.with(func(opened *ducklake.Lake) {
		release, err := lifecycle.PlanRelease(t.Context(), opened, hold)
		must(t, err)
		must(t, release.Apply(t.Context()))
	})
	equal(t, "within the hour", l.unfinished(options), "recent_files")

	past := time.Now().Add(-2 * time.Hour)
	must(t, os.Chtimes(orphan, past, past))
	l.exec("UPDATE " + meta + "ducklake_files_scheduled_for_deletion SET schedule_start = schedule_start - INTERVAL 2 HOUR")
	receipt, err := l.tryErase(options)
	must(t, err)
	equal(t, "the receipt is the first run's", fmt.Sprint(receipt.Resumed, receipt.Rows, receipt.FilesDeleted), "true 2 2")
	equal(t, "what is beyond reach", fmt.Sprint(len(receipt.Remains), receipt.Remains[0].Place), "1"+outside+"/borrowed.parquet")
	equal(t, "the borrowed file is kept", exists(outside+"/borrowed.parquet"), true)
	l.expectNoTrace()
}

// An export of inlined rows holds none of the lake's files, so only its record tells of it.
func TestAnErasureNamesTheExportsOfItsTable(t *testing.T) {
	l := localLake(t)
	outside, options := t.TempDir(), erasing("email = 'q7secret'")
	l.exec(`CALL lake.set_option('data_inlining_row_limit', 100);
		CREATE TABLE t AS SELECT i AS id, if(i = 1, 'q7secret', 'p' || i) AS email FROM range(50) r(i);
		CREATE TABLE other AS SELECT 1 AS id`)
	l.with(func(opened *ducklake.Lake) {
		plan, err := export.Plan(t.Context(), opened, export.Options{Tables: []string{"t", "other"}, To: outside})
		must(t, err)
		_, err = plan.Apply(t.Context())
		must(t, err)
	})
	equal(t, "while it exists", l.unfinished(options), "export")

	must(t, os.RemoveAll(outside+"/main/t"))
	_, err := l.tryErase(options)
	must(t, err)
	l.expectNoTrace()
}

func TestAnErasureRefusesBeforeItChangesAnything(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS SELECT i AS id, 'p' || i AS email FROM range(100) r(i)")
	for phrase, options := range map[string]maintenance.ErasureOptions{
		"more than a tenth":            erasing("id < 11"),
		"does not apply to main.t":     erasing("mail = 'x'"),
		"and not true or false":        erasing("id"),
		"names no column":              erasing("true"),
		"is not one SQL expression":    erasing("id = 1); DROP TABLE t; --"),
		"has a value from the conditi": {Table: "t", Where: "email = 'Ann@example.com'", Message: "asked by ann@example.com"},
	} {
		_, err := l.tryErase(options)
		says(t, err, phrase)
		equal(t, "it is wrong usage", errors.Is(err, ducklake.ErrUsage), true)
	}
	l.with(func(opened *ducklake.Lake) {
		plan, err := maintenance.PlanErasure(t.Context(), opened, erasing("id = 7"))
		must(t, err)
		preview, err := plan.Preview(t.Context())
		must(t, err)
		text, err := json.Marshal(preview.Sample[0].Rows)
		must(t, err)
		equal(t, "the rows of a dry run", string(text), `[["7","1",null,"7","p7"]]`)
	})
	l.expectSnapshots("0 1")
	l.expect("SELECT count(*) FROM duckdb_tables() WHERE table_name LIKE 'lakectl%'", "0")
	equal(t, "a tenth", l.erase("id < 10").Rows, 10)
}

func TestAnErasureBesideWritersAndMaintenance(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	l.exec(`CREATE TABLE t AS SELECT i AS id, if(i = 7, 'q7secret', 'p') AS email FROM range(100) r(i);
		INSERT INTO t SELECT i, 'p' FROM range(100, 200) r(i)`)
	rivals := []string{
		"DELETE FROM t WHERE id BETWEEN 50 AND 79",
		"UPDATE t SET email = 'q7secret-new' WHERE id = 7",
		"UPDATE t SET email = 'changed' WHERE id IN (3, 11); DELETE FROM t WHERE id = 12",
	}
	l.ctx = laketest.At(t, failpoint.FilesWritten, func() {
		if len(rivals) > 0 {
			l.exec(rivals[0])
			rivals = rivals[1:]
		}
	})
	l.with(func(other *ducklake.Lake) {
		stale, err := maintenance.PlanStep(t.Context(), other, maintenance.Compact, maintenance.Options{})
		must(t, err)
		options := erasing("email = 'q7secret'")
		options.AllowRecent = false
		equal(t, "what is left", l.unfinished(options), "recent_files")
		_, err = stale.Apply(t.Context()) // Its inputs are still there to be read.
		must(t, err)
	})
	equal(t, "rivals left", len(rivals), 0)
	l.expect("SELECT count(id), list(id ORDER BY id) FILTER (email <> 'p'), count(*) FILTER (id IN (7, 12)) FROM t", "168|[3, 11]|0")
	l.expect("SELECT count(id), count(*) FILTER (email <> 'p') FROM t AT (VERSION => 4)", "169|0")
	l.erase("email = 'q7secret'")
	l.expectNoTrace()
	l.expectSound()
}

func killErasureAt(t *testing.T, kind string, order childOrder) {
	t.Run(fmt.Sprint(kind, "/", order.At, "/", order.Nth), func(t *testing.T) {
		t.Parallel()
		l := crashLake{lake: newLake(t, laketest.NewPlace(t, kind))}
		l.exec(people)
		whole, erased := l.picture("t", 2, 7, 9, 12), l.pictureWithout("7, 300", 2, 7, 9, 12)
		l.detach()
		order.Erase = thePerson
		if _, err := l.child(order); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the erasure was not killed: %v", err)
		}
		if got := l.picture("t", 2, 7, 9, 12); got != whole && got != erased {
			t.Errorf("the rows are half erased\n%s", firstDifference(got, erased))
		}
		l.expectSound()
		l.erase(thePerson)
		l.expectNoTrace()
		l.expectPicture(erased, "t", 2, 7, 9, 12)
		l.with(func(opened *ducklake.Lake) {
			all, err := maintenance.Erasures(t.Context(), opened)
			must(t, err)
			first := all[len(all)-1]
			equal(t, "the first receipt", fmt.Sprint(first.Rows, first.Finished != nil), "2 true")
		})
	})
}

func TestAKilledErasureIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	laketest.NeedFailpoints(t)
	killErasureAt(t, laketest.KindSQLite, childOrder{At: failpoint.InputsRemoved, Nth: 1})
	killErasureAt(t, laketest.KindDuckDB, childOrder{At: failpoint.RowsErased, Nth: 1})
	killErasureAt(t, laketest.KindDuckDB, childOrder{At: failpoint.CatalogRewritten, Nth: 1})
}

func TestSoakAnErasureKilledAtEachStatement(t *testing.T) {
	laketest.Soak(t)
	for turn, kind := range laketest.Kinds {
		l := crashLake{lake: newLake(t, laketest.NewPlace(t, kind))}
		l.exec(people)
		l.detach()
		out, err := l.child(childOrder{Erase: thePerson})
		must(t, err)
		var statements int64
		_, err = fmt.Sscan(out, &statements)
		must(t, err)
		// PostgreSQL's count varies with how long it waits for older transactions.
		for nth := int64(1 + turn); nth < statements*9/10 || kind != laketest.KindPostgres && nth <= statements; nth += 3 {
			killErasureAt(t, kind, childOrder{Nth: nth})
		}
	}
}

func TestAnErasurePurgesAVersionedBucket(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	bucket := laketest.VersionedBucket(t)
	place.DataPath = bucket + "data/"
	l := newLake(t, place)
	l.exec(`CREATE TABLE t AS SELECT i AS id, if(i = 7, 'q7secret', 'p') AS email FROM range(100) r(i);
		INSERT INTO t SELECT i, 'p' FROM range(100, 200) r(i); CREATE TABLE other AS FROM range(20); DROP TABLE other;
		INSERT INTO t VALUES (200, 'p')`)
	l.run(checkpoint, everything())
	versionsIn := func(folder string) int {
		versions, err := storage.New().OldVersions(t.Context(), place.DataPath+folder)
		must(t, err)
		return len(versions)
	}
	others := versionsIn("main/other/")
	equal(t, "the bucket keeps deleted files", versionsIn("main/t/") > 0 && others > 0, true)

	equal(t, "some are purged", l.erase("email = 'q7secret'").ObjectVersionsDeleted >= 3, true)
	equal(t, "versions of the table's files", versionsIn("main/t/"), 0)
	equal(t, "versions of the other table's", versionsIn("main/other/"), others)
	l.expect("SELECT count(*), max(email) FROM read_parquet('"+place.DataPath+"**/*.parquet', union_by_name = true)", "200|p")
	l.expectNoTrace()
}
