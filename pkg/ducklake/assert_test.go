package ducklake_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestAFailedAssertionLeavesNothing(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite).OnS3(t)
	lake, db := filledLake(t, place), laketest.Stock(t, place)
	state := "SELECT (SELECT list(id ORDER BY id) FROM t), (FROM current_snapshot()), list(file ORDER BY file) " +
		"FROM glob(" + laketest.Quote(place.DataPath+"**") + ")"
	before := db.Text(state)
	const script = "DELETE FROM t WHERE id < 50; INSERT INTO t FROM range(-30, 0); CREATE TABLE u AS FROM range(20)"
	result, err := lake.Exec(t.Context(), script, ducklake.ExecOptions{
		Assertions: []string{"FROM t WHERE id = 7", "FROM t WHERE id < 0 ORDER BY id;", "SELECT NULL AS a FROM u -- all"},
	})
	if ducklake.KindOf(err) != ducklake.KindUnsound || len(result.FailedAssertions) != 2 || len(result.Statements) > 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	negative, all := result.FailedAssertions[0], result.FailedAssertions[1]
	if len(negative.Rows) != 20 || !negative.More || *negative.Rows[19][0] != "-11" {
		t.Errorf("got %+v", negative)
	}
	if len(all.Rows) != 20 || all.More || all.Rows[0][0] != nil {
		t.Errorf("got %+v", all)
	}
	for _, refused := range []struct{ sql, assertion, want string }{
		{script, "FROM tt", "cannot run, so nothing was committed"},
		{script, "DELETE FROM t", "is not a query"},
		{script, "FROM t; FROM u", "more than one statement"},
		{script, "FROM t AT (VERSION => 1)", "earlier snapshots"},
		{script, "FROM lake.set_option('auto_compact', false)", "cannot call set_option"},
		{"BEGIN; DELETE FROM t; COMMIT;\nDROP TABLE t", "SELECT 1", "line 2 starts a second transaction"},
		{"BEGIN; DELETE FROM t; ROLLBACK", "SELECT 1", "nothing to assert"},
		{"DELETE FROM t; COPY t TO '" + place.DataPath + "t.csv'", "SELECT 1", "COPY TO cannot be rolled back"},
		{"INSERT INTO t VALUES (1); CREATE TABLE u AS FROM t AT (VERSION => 1)", "SELECT 1", "would mix those changes in"},
		{"SET VARIABLE n = 5; BEGIN; DELETE FROM t; COMMIT", "SELECT 1 WHERE getvariable('n') = 5", "the assertion returned rows"},
	} {
		_, err := lake.Exec(t.Context(), refused.sql, ducklake.ExecOptions{Assertions: []string{refused.assertion}})
		if err == nil || !strings.Contains(err.Error(), refused.want) {
			t.Errorf("%+v: %v", refused, err)
		}
	}
	db.Expect(state, before)

	result, err = lake.Exec(t.Context(), script, ducklake.ExecOptions{Assertions: []string{"FROM t WHERE id = 7"}})
	if err != nil || len(result.Snapshots) != 1 {
		t.Fatalf("got %+v, %v", result, err)
	}
	db.Expect("SELECT id FROM t ORDER BY id", db.Text("FROM range(-30, 0) UNION ALL FROM range(50, 100) ORDER BY 1"))
}

func TestAnAssertionSeesTheWriterThatCommitsFirst(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	lake, rival := filledLake(t, place), laketest.Stock(t, place)
	raced := false
	_, err := lake.Exec(t.Context(), "INSERT INTO t FROM range(200, 220); INSERT INTO t VALUES (1000)", ducklake.ExecOptions{
		Assertions: []string{"SELECT id FROM t GROUP BY id HAVING count(*) > 1"},
		Progress: func(done, _ int) {
			if done == 1 && !raced {
				raced = true
				rival.Exec("INSERT INTO t VALUES (1000)")
			}
		},
	})
	if !errors.Is(err, ducklake.ErrUnsound) {
		t.Errorf("got %v", err)
	}
	rival.Expect("FROM t WHERE id >= 100", "1000")
}

// A Bloom filter hides a blob from a filter, and the catalog does not know the column yet.
func TestAnAssertionFindsRowsThatAFilterWouldSkip(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	_, err := lake.Exec(t.Context(), `ALTER TABLE t ADD b BLOB; INSERT INTO t SELECT range, '\xAA'::BLOB FROM range(500)`,
		ducklake.ExecOptions{Assertions: []string{`FROM t WHERE b = '\xAA'::BLOB`}})
	if !errors.Is(err, ducklake.ErrUnsound) {
		t.Errorf("got %v", err)
	}
}
