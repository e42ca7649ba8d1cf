package twin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestMain(m *testing.M) { laketest.MainOnOneThread(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lake is open for writing, so that only the twin protects it.
type lake struct {
	*ducklake.Lake
	t testing.TB
}

func open(t testing.TB, place laketest.Place) lake {
	t.Helper()
	opened, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true})
	must(t, err)
	t.Cleanup(func() { must(t, opened.Close()) })
	return lake{opened, t}
}

func newPyLake(t testing.TB, kind string) *laketest.PyLake {
	t.Helper()
	return laketest.NewPyLake(t, laketest.NewPlace(t, kind), "1.1")
}

// try returns a result as "1|a; 2|NULL".
func (l lake) try(at *ducklake.Point, query string) (string, error) {
	rows, err := l.QueryAt(l.t.Context(), at, query)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var lines []string
	for rows.Next() {
		values := make([]any, len(rows.Columns()))
		for i := range values {
			values[i] = &values[i]
		}
		must(l.t, rows.Scan(values...))
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = strings.ReplaceAll(fmt.Sprint(value), "<nil>", "NULL")
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return strings.Join(lines, "; "), rows.Err()
}

func (l lake) expectAt(at *ducklake.Point, query, want string) {
	l.t.Helper()
	if got, err := l.try(at, query); err != nil || got != want {
		l.t.Errorf("%s\n got %q, %v\nwant %q", query, got, err, want)
	}
}

func (l lake) expect(query, want string) {
	l.t.Helper()
	l.expectAt(nil, query, want)
}

func (l lake) expectRefusal(query string, phrases ...string) {
	l.t.Helper()
	_, err := l.try(nil, query)
	expectError(l.t, query, err, phrases...)
}

// expectError looks for the phrases in the error and its hint.
func expectError(t testing.TB, what string, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error()+"\n"+problem.HintOf(err), phrase) {
			t.Errorf("%s\n got %v (%s)\nwant %q", what, err, problem.HintOf(err), phrase)
		}
	}
}
