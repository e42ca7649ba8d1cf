package lifecycle

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func relocate(ctx context.Context, t *testing.T, place laketest.Place, options RelocateOptions) (r *Relocation, err error) {
	err = with(t, place, true, func(lake *ducklake.Lake) error {
		if r, err = PlanRelocation(ctx, lake, options); err != nil {
			return err
		}
		return r.Apply(ctx)
	})
	return r, err
}

// addFile registers a file by its full path.
func addFile(t *testing.T, place laketest.Place, path string) {
	stockExec(t, place, "COPY (SELECT 300::BIGINT AS i, 'added' AS s, NULL::DATE AS d) TO "+laketest.Quote(path)+
		"; CALL ducklake_add_data_files('lake', 't', "+laketest.Quote(path)+")")
}

func TestRelocate(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		seed(t, place)
		addFile(t, place, place.DataPath+"inside.parquet")
		addFile(t, place, place.Dir+"/outside.parquet")
		want := history(t, place)
		must(backUp(t, place, place.Dir))

		moved := place.Dir + "/moved/"
		_, err := relocate(t.Context(), t, place, RelocateOptions{DataPath: moved})
		wantError(t, err, "4 of the lake's 4 files are missing")
		other := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
		_, err = relocate(t.Context(), t, place, RelocateOptions{DataPath: other.DataPath, Copy: true})
		wantError(t, err, "another lake")
		must(0, os.Rename(place.DataPath, moved))
		if r := must(relocate(t.Context(), t, place, RelocateOptions{DataPath: moved})); r.Files != 4 || r.ExternalFiles != 1 {
			t.Errorf("%+v", r)
		}
		place.DataPath = moved
		want = withRelocation(t, place, want)
		sameHistory(t, history(t, place), want)

		bucket := laketest.S3(t)
		ctx, interrupt := context.WithCancel(t.Context())
		_, err = relocate(ctx, t, place, RelocateOptions{DataPath: bucket, Copy: true, Progress: func(int, int) { interrupt() }})
		wantError(t, err, "canceled")
		sameHistory(t, history(t, place), want)
		if r := must(relocate(t.Context(), t, place, RelocateOptions{DataPath: bucket, Copy: true})); r.CopiedFiles >= 4 {
			t.Errorf("the second run copied everything again: %+v", r)
		}
		must(0, os.RemoveAll(moved))
		place.DataPath = bucket
		want = withRelocation(t, place, want)
		sameHistory(t, history(t, place), want)

		stockExec(t, place, "DROP TABLE t")
		must(0, purge(t, place))
		laketest.Stock(t, place).Expect("SELECT s FROM "+laketest.Quote(bucket+"inside.parquet"), "added") // the backup's hold moved too
	})
}

// withRelocation adds to a history the snapshot that tells attached writers of a relocation. A DuckDB file can have none.
func withRelocation(t *testing.T, place laketest.Place, before []string) []string {
	if place.Kind == laketest.KindDuckDB {
		return before
	}
	entry := ask(t, place, "FROM lake.snapshots() WHERE commit_message LIKE 'Relocate%' ORDER BY snapshot_id DESC LIMIT 1")
	return slices.Concat([]string{before[0] + "; " + strings.TrimSpace(entry)}, before[1:], before[len(before)-1:])
}
