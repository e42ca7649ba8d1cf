package ducklake_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestALimitGivesTheStartOfTheWholeLog(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		stock := laketest.Stock(t, place)
		stock.Exec(`CREATE TABLE rare AS FROM range(30); CREATE TABLE t AS FROM range(100) r(i); INSERT INTO rare VALUES (1);
			DELETE FROM t WHERE i < 20; DELETE FROM t WHERE i < 40; DELETE FROM t WHERE i = 50; INSERT INTO t FROM range(200, 220);
			CALL ducklake_expire_snapshots('lake', versions => [3]); DELETE FROM t WHERE i = 51; CALL ducklake_flush_inlined_data('lake')`)
		stock.Close()
		lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer lake.Close()
		for _, test := range []struct {
			filter ducklake.SnapshotFilter
			want   string // ids, each with how many have expired before it
		}{
			{ducklake.SnapshotFilter{}, "10/0 9/0 8/0 7/0 6/0 5/0 4/1 2/0 1/0 0/0 "},
			{ducklake.SnapshotFilter{HideMaintenance: true, Since: "4"}, "8/0 7/0 6/0 5/0 4/1 "},
			{ducklake.SnapshotFilter{Kinds: []string{"delete"}}, "8/0 6/0 5/0 4/1 "},
			{ducklake.SnapshotFilter{Tables: []string{"rare"}, Until: "8"}, "1/0 "},
		} {
			whole, err := lake.Snapshots(t.Context(), test.filter)
			var got strings.Builder
			for _, s := range whole {
				fmt.Fprintf(&got, "%d/%d ", s.ID, s.ExpiredBefore)
			}
			if err != nil || got.String() != test.want {
				t.Fatalf("%+v gives %s, %v; want %s", test.filter, &got, err, test.want)
			}
			for _, limit := range []int{1, 2, 6, 100} {
				test.filter.Limit = limit
				got, err := lake.Snapshots(t.Context(), test.filter)
				if err != nil || !reflect.DeepEqual(got, whole[:min(limit, len(whole))]) {
					t.Errorf("%+v gives %+v, %v", test.filter, got, err)
				}
			}
		}
	})
}
