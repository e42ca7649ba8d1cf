package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

// Without extension.Loaded, this ends in a segmentation fault.
func TestParallelScansOfSQLiteShareAConnectionSafely(t *testing.T) {
	laketest.NeedsExtensions(t)
	const columns, scans = 30, 16
	ctx, conn := t.Context(), connect(t, Config{})
	if err := conn.Engine().Load(ctx, "sqlite_scanner"); err != nil {
		t.Fatal(err)
	}
	if err := conn.Exec(ctx, "SET threads = 4; ATTACH "+Literal(t.TempDir()+"/numbers.sqlite")+" AS s (TYPE sqlite); BEGIN"); err != nil {
		t.Fatal(err)
	}
	var values, terms []string
	for i := range columns {
		values, terms = append(values, fmt.Sprintf("%d AS c%[1]d", i)), append(terms, fmt.Sprintf("c%d::BIGINT", i))
	}
	scan := "FROM sqlite_query('s', 'SELECT " + strings.Join(values, ", ") + "')"
	union := strings.Join(slices.Repeat([]string{scan}, scans), " UNION ALL ")
	query := "SELECT sum(" + strings.Join(terms, " + ") + ")::BIGINT FROM (" + union + ")"
	for range 150 {
		sums, err := Column[int64](ctx, conn, query)
		if want := int64(scans * columns * (columns - 1) / 2); err != nil || sums[0] != want {
			t.Fatalf("sum = %v, want %d; error %v", sums, want, err)
		}
	}
}
