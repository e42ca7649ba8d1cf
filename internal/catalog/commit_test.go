package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
)

func TestMain(m *testing.M) { laketest.MainOnOneThread(m) }

// open returns the catalog at place, and a function that closes it.
func open(t *testing.T, place laketest.Place) (*Catalog, func()) {
	t.Helper()
	location, err := ParseLocation(place.Catalog, place.MetadataSchema)
	must(t, err)
	e, err := engine.Open(engine.Config{})
	must(t, err)
	c, err := Open(t.Context(), e, location, true)
	must(t, err)
	closeAll := func() { c.Close(); _ = e.Close() }
	t.Cleanup(closeAll)
	return c, closeAll
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCommitWritesSnapshotsThatTheExtensionReads(t *testing.T) {
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		laketest.Stock(t, place).Close()
		c, closeCatalog := open(t, place)
		ctx := t.Context()
		past := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

		refused := errors.New("refused")
		_, err := c.Commit(ctx, func(commit *Commit) error { commit.Begin(SnapshotInfo{}); return refused })
		if !errors.Is(err, refused) {
			t.Fatalf("error = %v", err)
		}
		last, err := c.Commit(ctx, func(commit *Commit) error {
			must(t, commit.Backdate(ctx, past.Add(-time.Hour)))
			commit.Begin(SnapshotInfo{Author: "o'etl", Time: past})
			list := Column{ID: 1, Name: "xs", Type: "list", Nullable: true, Children: []Column{intColumn(2, "element")}}
			editor := createTable(t, commit, `a,"b`, Definition{Columns: []Column{list}})
			commit.Begin(SnapshotInfo{Changes: FilesMoved(editor.Table.ID), Message: "second", Time: past.Add(-time.Minute)})
			return nil
		})
		if err != nil || last.ID != 2 {
			t.Fatalf("snapshot %d, error %v", last.ID, err)
		}
		closeCatalog()

		stock := laketest.Stock(t, place)
		stock.Exec(`INSERT INTO "a,""b" VALUES ([1, 2])`)
		stock.Expect(`FROM "a,""b"`, "[1, 2]")
		stock.Expect("SELECT snapshot_id, snapshot_time, author, commit_message FROM lake.snapshots() WHERE snapshot_id < 3 ORDER BY 1",
			"0|2019-12-31 23:00:00+00|NULL|NULL; 1|2020-01-01 00:00:00+00|o'etl|NULL; 2|2020-01-01 00:00:00.000001+00|NULL|second")
	})
}

func TestRacingCommitsEachGetTheirOwnSnapshot(t *testing.T) {
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		laketest.Stock(t, place).Close()
		c, _ := open(t, place)
		const writers, each = 3, 8
		var group errgroup.Group
		for range writers {
			fork, done, err := c.Fork(t.Context())
			must(t, err)
			group.Go(func() error {
				defer done()
				for range each {
					if _, err := fork.Commit(t.Context(), func(commit *Commit) error {
						snapshot := commit.Begin(SnapshotInfo{})
						mapping := backend.NewRows("ducklake_column_mapping", "mapping_id", "table_id", "type")
						return commit.sql.InsertRows(t.Context(), mapping.Add(commit.NewFileID(), snapshot.ID, ""))
					}); err != nil {
						return err
					}
				}
				return nil
			})
		}
		must(t, group.Wait())
		const query = "SELECT table_id || ':' || mapping_id FROM ducklake_column_mapping ORDER BY table_id"
		got, err := engine.Column[string](t.Context(), c.db.Local(), query)
		must(t, err)
		var want []string
		for i := 1; i <= writers*each; i++ {
			want = append(want, fmt.Sprintf("%d:%d", i, 2*i-1))
		}
		if !slices.Equal(got, want) {
			t.Errorf("snapshots and file ids = %v, want %v", got, want)
		}
	})
}

func TestCommitRefusesALakeUpgradedMeanwhile(t *testing.T) {
	for version, want := range map[string]string{"1.1": "upgraded to format 1.1 meanwhile", "1.2": `format "1.2", which is newer`} {
		place := laketest.NewPlace(t, laketest.KindDuckDB)
		laketest.Stock(t, place).Close()
		c, _ := open(t, place)
		must(t, c.Write(t.Context(), func(tx *Tx) error { return tx.Options().Set(t.Context(), Option{Key: "version", Value: version}) }))

		_, err := c.Commit(t.Context(), func(commit *Commit) error { commit.Begin(SnapshotInfo{}); return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v", err)
		}
	}
}

func TestATransactionSeesItsOwnNativeWritesInEitherAttachMode(t *testing.T) {
	laketest.NeedsExtensions(t)
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		laketest.Stock(t, place).Close()
		c, _ := open(t, place)
		ctx := t.Context()
		for i, mode := range []*LakeMode{nil, {}, {At: Some(0)}} {
			if mode != nil {
				must(t, c.AttachLake(ctx, *mode))
			}
			name := fmt.Sprint("lakectl_probe", i)
			must(t, c.Write(ctx, func(tx *Tx) error {
				must(t, tx.sql.CreateTable(ctx, name, "n BIGINT"))
				return nil
			}))
			must(t, c.Write(ctx, func(tx *Tx) error {
				has, err := tx.sql.Has(ctx, name)
				must(t, err)
				must(t, tx.sql.NativeExec(ctx, "INSERT INTO "+tx.sql.NativeTable(name)+" VALUES (7)"))
				seen, err := engine.Column[int](ctx, tx.sql.Conn, "FROM "+name)
				if !has || !slices.Equal(seen, []int{7}) {
					t.Errorf("mode %d: has %v, rows %v", i, has, seen)
				}
				return err
			}))
		}
	})
}
