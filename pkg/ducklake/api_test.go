package ducklake_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestEveryErrorHasOneKind(t *testing.T) {
	inDoubt := problem.New("no answer").Kind(problem.ErrInDoubt).Because(context.Canceled)
	for want, err := range map[ducklake.Kind]error{
		ducklake.KindNone:     nil,
		ducklake.KindFailed:   errors.New("plain"),
		ducklake.KindCanceled: fmt.Errorf("read: %w", context.DeadlineExceeded),
		ducklake.KindInDoubt:  problem.New("a table failed").Kind(problem.ErrPartial).Because(inDoubt),
		ducklake.KindPartial:  problem.New("a table failed").Kind(problem.ErrPartial).Because(ducklake.ErrNotFound),
		ducklake.KindUnsound:  ducklake.ErrUnsound,
		ducklake.KindBusy:     ducklake.ErrBusy,
		ducklake.KindUsage:    problem.Usage("wrong"),
		ducklake.KindConflict: ducklake.ErrConflict,
		ducklake.KindNotFound: errors.Join(errors.New("plain"), ducklake.ErrNotFound),
	} {
		got := ducklake.KindOf(err)
		if got != want {
			t.Errorf("%v is of kind %q, want %q", err, got, want)
		}
	}
}

func TestAPreviewChangesNothingAndAFailedApplyReports(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	plan, err := ducklake.PlanCreate(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath})
	if err != nil {
		t.Fatal(err)
	}
	preview, err := plan.Preview(t.Context())
	left, _ := os.ReadDir(place.Dir)
	if err != nil || len(left) > 0 {
		t.Fatalf("the preview left %v: %v", left, err)
	}
	applied, err := plan.Apply(t.Context())
	if err != nil || *applied != *preview {
		t.Fatalf("applied %+v of %+v: %v", applied, preview, err)
	}
	again, err := plan.Apply(t.Context())
	if err == nil || again == nil {
		t.Errorf("a second time gives %+v, %v", again, err)
	}
	laketest.Stock(t, place).Expect("FROM current_snapshot()", "0")
}
