package catalog

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/laketest"
)

// mysqlLake has a table of names that MySQL's collation takes for the same, and that need escapes.
func mysqlLake(t *testing.T) (laketest.Place, *Catalog, backend.LazyTable) {
	place := newLake(t, laketest.KindMySQL)
	c, _ := open(t, place)
	table := backend.LazyTable{Name: "lakectl_names", Definition: "id BIGINT, name VARCHAR"}
	must(t, c.WriteLocked(t.Context(), func(tx *Tx) error {
		return table.Insert(t.Context(), tx.sql, []any{1, "e"}, []any{1, "E"}, []any{1, "é"}, []any{2, `it's \`}, []any{3, nil})
	}))
	return place, c, table
}

func expectNames(t *testing.T, c *Catalog, want string) {
	t.Helper()
	var got string
	must(t, c.Read(t.Context(), func(tx *Tx) error {
		return tx.sql.Get(t.Context(), "SELECT string_agg(concat(id, name), ' ' ORDER BY id, name) FROM lakectl_names", &got)
	}))
	if got != want {
		t.Errorf("the rows are %s, want %s", got, want)
	}
}

func TestMySQLChangesJustTheRowsThatDuckDBChooses(t *testing.T) {
	t.Parallel()
	_, c, table := mysqlLake(t)
	ctx := t.Context()
	expectNames(t, c, `1E 1e 1é 2it's \ 3`)
	change := func(tx *Tx) error {
		if _, err := table.Delete(ctx, tx.sql, "name = 'E' OR name IS NULL AND id IN (SELECT max(id) FROM lakectl_names)"); err != nil {
			return err
		}
		return tx.sql.Update(ctx, backend.Update{
			Table: table.Name,
			Set:   map[string]string{"id": "t.id + step"},
			From:  "range(10, 11) r(step)",
			Where: "name > 'f'",
		})
	}

	refused := errors.New("refused")
	err := c.WriteLocked(ctx, func(tx *Tx) error {
		return errors.Join(change(tx), tx.sql.DropTables(ctx, table.Name), refused)
	})
	if err == nil || err.Error() != refused.Error() {
		t.Fatalf("got the error %v", err)
	}
	expectNames(t, c, `1E 1e 1é 2it's \ 3`)

	must(t, c.WriteLocked(ctx, change))
	expectNames(t, c, `1e 11é 12it's \`)
}

func TestMySQLsWritersTakeTurns(t *testing.T) {
	t.Parallel()
	place, first, table := mysqlLake(t)
	second, _ := open(t, place)
	// Each adds a row after the highest that it sees, so two that saw the same would add the same.
	addNext := func(tx *Tx) error {
		return tx.sql.InsertFrom(t.Context(), table.Name, table.Columns(), "SELECT max(id) + 1, 'next' FROM lakectl_names")
	}
	var writers errgroup.Group
	for _, c := range []*Catalog{first, second} {
		writers.Go(func() error {
			return errors.Join(c.Write(t.Context(), addNext), c.Write(t.Context(), addNext), c.Write(t.Context(), addNext))
		})
	}
	must(t, writers.Wait())
	expectNames(t, first, `1E 1e 1é 2it's \ 3 4next 5next 6next 7next 8next 9next`)
}

func TestAWriteOnMySQLHoldsOffOtherClientsCommits(t *testing.T) {
	t.Parallel()
	place, c, _ := mysqlLake(t)
	other, _ := open(t, place)
	native := func(statement string) error {
		return other.db.Local().Exec(t.Context(), "CALL mysql_execute('"+backend.Database+"', ?)", statement)
	}
	commit := func() error {
		return errors.Join(
			other.db.Local().Exec(t.Context(), "BEGIN"),
			native("SET SESSION innodb_lock_wait_timeout = 1"),
			native("INSERT INTO ducklake_snapshot (snapshot_id) VALUES (99)"),
			other.db.Local().Exec(t.Context(), "ROLLBACK"))
	}
	must(t, c.Write(t.Context(), func(*Tx) error {
		if err := commit(); err == nil || !strings.Contains(err.Error(), "Lock wait timeout") {
			t.Errorf("a commit during the write gave %v", err)
		}
		return nil
	}))
	must(t, commit())
}
