package catalog

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
)

func TestTheFormatHasTheTablesThatTheExtensionMakes(t *testing.T) {
	t.Parallel()
	c, _ := open(t, newLake(t, laketest.KindDuckDB))
	made := map[string][]string{}
	const query = "SELECT table_name, column_name FROM duckdb_columns() WHERE starts_with(table_name, 'ducklake_') ORDER BY column_index"
	must(t, c.db.Local().Select(t.Context(), query, func(row engine.Row) error {
		var table, column string
		err := row.Scan(&table, &column)
		made[table] = append(made[table], column)
		return err
	}))
	if known := format.Find(c.Settings.Version); known == nil || !reflect.DeepEqual(made, known.Tables) {
		t.Errorf("the extension makes format %s with the tables %v", c.Settings.Version, made)
	}
}

func TestACommitRefusesAChangeThatTheExtensionWouldNotKnow(t *testing.T) {
	t.Parallel()
	c, _ := open(t, newLake(t, laketest.KindDuckDB))
	_, err := c.Commit(t.Context(), func(commit *Commit) error {
		commit.Begin(SnapshotInfo{Changes: []Change{TableChange("repaired_table", 1)}})
		return nil
	})
	if !strings.Contains(fmt.Sprint(err), "would not know the change repaired_table") {
		t.Errorf("got the error %v", err)
	}
}
