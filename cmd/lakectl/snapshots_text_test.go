package main

import (
	"fmt"
	"testing"

	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestATerminalsListSumsUpAWideCommit(t *testing.T) {
	var s ducklake.Snapshot
	for i := range 20 {
		table := fmt.Sprint("main.t", i)
		s.Changes = append(s.Changes,
			ducklake.Change{Kind: "deleted", Object: table, Rows: new(int64(2)), Updated: 2},
			ducklake.Change{Kind: "inserted", Object: table, Rows: new(int64(5)), Updated: 2})
	}
	expect := func(want string) {
		t.Helper()
		if got, shortened := snapshotSummary(s); got != want || !shortened {
			t.Errorf("got %q, %t; want %q", got, shortened, want)
		}
	}
	expect("updated 40 rows in 20 tables; inserted 60 rows into 20 tables")
	s.Changes[6].Matches, s.Changes[7].Matches, s.Changes[1].Rows = true, true, nil
	expect("updated 2 rows in main.t3; inserted 3 rows into main.t3; updated 38 rows in 19 other tables (may have inserted others); " +
		"inserted 54 rows into 18 other tables")
}
