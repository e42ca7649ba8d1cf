package ducklake_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// updates has the id and the updated rows of each snapshot that meets the filter, oldest first.
func updates(t *testing.T, lake *ducklake.Lake, filter ducklake.SnapshotFilter) (text string) {
	t.Helper()
	log, err := lake.Snapshots(t.Context(), filter)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range slices.Backward(log) {
		text += fmt.Sprintf("%d:%d ", s.ID, s.RowsUpdated())
	}
	return text
}

func TestTheLogTellsAnUpdateFromADeleteAndAnInsert(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		const upsert = " s(id) USING (id) WHEN MATCHED THEN UPDATE SET v = 9 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 9);"
		lake := madeByStock(t, place, `CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(1000);
			UPDATE t SET v = 1 WHERE id < 30;
			UPDATE t SET v = 2 WHERE id IN (3, 500);
			UPDATE t SET v = 3 WHERE id = 500;
			BEGIN; DELETE FROM t WHERE id = 600; INSERT INTO t VALUES (600, 4); COMMIT;
			BEGIN; DELETE FROM t WHERE id BETWEEN 700 AND 749; INSERT INTO t SELECT range, 5 FROM range(700, 750); COMMIT;
			MERGE INTO t USING range(980, 1050)`+upsert+`
			MERGE INTO t USING range(1048, 1053)`+upsert+`
			BEGIN; DELETE FROM t WHERE id = 1; INSERT INTO t SELECT range, 6 FROM range(2000, 2050);
			UPDATE t SET v = 7 WHERE v = 6; COMMIT`)
		expect := func(filter ducklake.SnapshotFilter, want string) {
			t.Helper()
			if got := updates(t, lake, filter); got != want {
				t.Errorf("%+v gives %s, want %s", filter, got, want)
			}
		}
		deletes := ducklake.SnapshotFilter{Kinds: []string{"delete"}, FindUpdates: true}
		expect(deletes, "2:30 3:2 4:1 5:0 6:0 7:20 8:2 9:0 ")
		expect(ducklake.SnapshotFilter{Kinds: []string{"update"}, Limit: 3}, "4:1 7:20 8:2 ")

		// The files of maintenance store the id of every row.
		const own = `UPDATE t SET v = 8 WHERE id BETWEEN 100 AND 139;
			BEGIN; DELETE FROM t WHERE id = 200; UPDATE t SET v = 8 WHERE id = 201; COMMIT`
		if _, err := lake.Exec(t.Context(), own, ducklake.ExecOptions{}); err != nil {
			t.Fatal(err)
		}
		if _, err := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{}); err != nil {
			t.Fatal(err)
		}
		deletes.Since, deletes.Until = "5", "6"
		expect(deletes, "5:0 6:0 ")
		expect(ducklake.SnapshotFilter{Since: "10", Until: "11"}, "10:40 11:0 ")
	})
}
