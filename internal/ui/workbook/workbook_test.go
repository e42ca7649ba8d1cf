package workbook

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/resultset"
)

func newWriter(t *testing.T) *Writer {
	t.Helper()
	w, err := New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func TestASheetsLimits(t *testing.T) {
	expect := func(err error, want string) {
		t.Helper()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
	column := []resultset.Column{{Name: "n", Type: "INTEGER"}}
	expect(newWriter(t).Columns(slices.Repeat(column, 16385)), "16385 columns")
	expect(newWriter(t).Columns([]resultset.Column{{Name: strings.Repeat("n", 32768)}}), "the name of column 1")

	w := newWriter(t)
	expect(w.Columns(column), "")
	empty := []resultset.Value{{Null: true}}
	for range 1048575 {
		if err := w.Row(empty); err != nil {
			t.Fatal(err)
		}
	}
	expect(w.Row(empty), "more than the 1048575 rows")
}
