package ducklake_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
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

func expectKind(t *testing.T, what string, err error, want ducklake.Kind) {
	t.Helper()
	if got := ducklake.KindOf(err); got != want {
		t.Errorf("%s: %v is of kind %q, want %q", what, err, got, want)
	}
}

func mustExec(t *testing.T, lake *ducklake.Lake, sql string, args ...any) {
	t.Helper()
	if _, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{}, args...); err != nil {
		t.Fatalf("%s with %v: %v", sql, args, err)
	}
}

func TestAnArgumentNeedNotHaveTheColumnsExactType(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	for i, test := range []struct {
		sqlType string
		arg     any
		want    string
	}{
		{"INTEGER[]", []int{1, 2}, "[1, 2]"},
		{"FLOAT[]", []any{0.5, nil}, "[0.5, NULL]"},
		{"INTEGER[][]", [][]int64{{1}, {}, nil}, "[[1], [], NULL]"},
		{"BLOB[]", [][]byte{[]byte(`\x41`)}, `[\x5Cx41]`},
		{"DECIMAL(4,2)[]", []string{"1.5"}, "[1.50]"},
		{"INTEGER[]", []int(nil), "null"},
		{"BLOB", []byte(nil), "null"},
		{`STRUCT("it's" VARCHAR, a INTEGER)`, map[string]any{"a": 1, "it's": "x"}, `{'it\'s': x, 'a': 1}`},
		{"MAP(VARCHAR, TINYINT)", map[string]int{"b": 2, "a": 1}, "{a=1, b=2}"},
		{"UBIGINT", uint64(math.MaxUint64), "18446744073709551615"},
		{"INTERVAL", 90 * time.Minute, "01:30:00"},
		{"DATE[]", []time.Time{time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}, "[2026-03-01]"},
	} {
		table := fmt.Sprint("typed", i)
		mustExec(t, lake, "CREATE TABLE "+table+" (v "+test.sqlType+")")
		mustExec(t, lake, "INSERT INTO "+table+" VALUES (?)", test.arg)
		query := "SELECT coalesce(v::VARCHAR, 'null') FROM " + table + " WHERE v IS NOT DISTINCT FROM ?::" + test.sqlType
		got := queryText(t, lake, query, test.arg)
		if got != test.want {
			t.Errorf("%v as %s reads %s, want %s", test.arg, test.sqlType, got, test.want)
		}
	}
	if got := queryText(t, lake, "SELECT sum(id)::INTEGER FROM t WHERE id IN ?", []int{3, 4, 1000}); got != "7" {
		t.Errorf("a list of ids finds %s", got)
	}
	for _, bad := range []any{struct{}{}, "\xff", []any{func() {}}} {
		_, err := lake.Query(t.Context(), "SELECT ?", bad)
		expectKind(t, fmt.Sprintf("%T", bad), err, ducklake.KindUsage)
	}
}

func TestASettingEndsWithItsScript(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	const first = "SELECT id FROM t ORDER BY id LIMIT 1"
	during := queryText(t, lake, "SET default_order = 'desc'; "+first)
	if after := queryText(t, lake, first); during != "99" || after != "0" {
		t.Errorf("the first row is %s with the setting, and %s after it", during, after)
	}
}

func TestAPointThatIsNotRetainedIsNotFound(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	ctx, at := t.Context(), &ducklake.Point{ID: 999}
	_, err := lake.Tables(ctx, at)
	expectKind(t, "Tables", err, ducklake.KindNotFound)
	_, err = lake.Files(ctx, "t", at)
	expectKind(t, "Files", err, ducklake.KindNotFound)
	_, err = lake.Describe(ctx, "t", at)
	expectKind(t, "Describe", err, ducklake.KindNotFound)
	_, err = lake.QueryAt(ctx, at, "FROM t")
	expectKind(t, "QueryAt", err, ducklake.KindNotFound)
}

func TestALakeCanBeUsedWhileItIsFollowedAndAfter(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	expectRows := func([]ducklake.Snapshot) error {
		if got := queryText(t, lake, "SELECT max(id) FROM t"); got != "99" {
			t.Errorf("the last id is %s", got)
		}
		return nil
	}
	for wait := range 8 {
		ctx, cancel := context.WithCancel(t.Context())
		err := lake.Follow(ctx, ducklake.SnapshotFilter{}, 0, func(all []ducklake.Snapshot) error {
			time.AfterFunc(time.Duration(7*wait)*time.Millisecond, cancel)
			return expectRows(all)
		})
		expectKind(t, "Follow", err, ducklake.KindCanceled)
		_ = expectRows(nil)
	}
}

func TestASettingIsNotAppliedToAnotherTableOfTheName(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	plan, err := lake.PlanSetting(t.Context(), ducklake.Scope{Table: "t"}, "parquet_compression", new("gzip"))
	expectKind(t, "the plan", err, ducklake.KindNone)
	mustExec(t, lake, "CREATE OR REPLACE TABLE t (id INTEGER)")
	_, err = plan.Apply(t.Context())
	expectKind(t, "Apply", err, ducklake.KindConflict)
	_, err = plan.Apply(t.Context())
	expectKind(t, "a second Apply", err, ducklake.KindUsage)
}

func TestAClosedLakeSaysSoAndStaysClosed(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	expectKind(t, "Close", lake.Close(), ducklake.KindNone)
	expectKind(t, "Recover", session.Of(lake).Recover(t.Context()), ducklake.KindUsage)
	_, err := lake.Query(t.Context(), "FROM t")
	expectKind(t, "Query", err, ducklake.KindUsage)
}
