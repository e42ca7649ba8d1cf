package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Restore makes a catalog at location from a dump, in one transaction. It reads
// every row back and compares it with the dump, and then calls finish before it commits.
func Restore(ctx context.Context, e *engine.Engine, location Location, dump string, finish func(*Tx) error) error {
	version, asStored, err := inspectDump(ctx, e, dump)
	if err != nil {
		return err
	}
	db, err := backend.Create(ctx, e, backendConfig(location, true))
	if err != nil {
		return err
	}
	c := &Catalog{Location: location, Settings: Settings{Version: version}, db: db}
	defer c.Close()
	return c.withDump(ctx, dump, "(READ_ONLY)", func(tables []dumpedTable) error {
		return db.Fill(ctx, func(sql *backend.Tx) error {
			tx := c.newTx(sql)
			if err := tx.restoreTables(ctx, tables, asStored); err != nil {
				return err
			}
			return finish(tx)
		})
	})
}

// storedColumns has the columns of inlined tables that are [Inlined.IsHeldAsStored], by table and name.
type storedColumns map[[2]string]bool

// inspectDump reads what a restore needs to know beyond the types of the dump's tables.
func inspectDump(ctx context.Context, e *engine.Engine, path string) (version string, asStored storedColumns, err error) {
	dump, err := Open(ctx, e, LocalDuckDB(path), false)
	if err != nil {
		return "", nil, err
	}
	defer dump.Close()
	asStored = storedColumns{}
	err = dump.Read(ctx, func(tx *Tx) error {
		inlined, err := tx.Inlined().Tables(ctx)
		if err != nil {
			return err
		}
		histories, err := tx.Tables().Columns(ctx)
		for _, table := range inlined {
			for _, column := range histories[table.TableID].At(table.Version) {
				asStored[[2]string{table.Name, column.Name}] = tx.Inlined().IsHeldAsStored(column)
			}
		}
		return err
	})
	return dump.Settings.Version, asStored, err
}

// restoreTables leaves out an inlined table that the backend cannot have, if that is empty.
func (tx *Tx) restoreTables(ctx context.Context, tables []dumpedTable, asStored storedColumns) error {
	var copies []backend.TableCopy
	var restored []dumpedTable
	var leftOut []string
	for _, table := range tables {
		tableCopy, unfit := tx.tableCopy(table, asStored)
		if unfit == nil {
			copies = append(copies, tableCopy)
			restored = append(restored, table)
			continue
		}
		var rows int64
		if err := tx.sql.Local().Get(ctx, "SELECT count(*) FROM "+inDump(table.name), &rows); err != nil {
			return err
		}
		if rows > 0 {
			return unfit
		}
		leftOut = append(leftOut, table.name)
	}
	explain := func(table string, err error) error { return explainCopy(ctx, table, err) }
	if err := tx.sql.CopyIn(ctx, copies, explain); err != nil {
		return err
	}
	if err := tx.verifyRestored(ctx, restored); err != nil || len(leftOut) == 0 {
		return err
	}
	_, err := tx.sql.Delete(ctx, "ducklake_inlined_data_tables", "table_name IN ("+engine.Literals(leftOut)+")")
	return err
}

// tableCopy stores inlined rows as the extension would in this catalog, or says why it cannot.
func (tx *Tx) tableCopy(table dumpedTable, asStored storedColumns) (tableCopy backend.TableCopy, unfit error) {
	location := tx.sql.Location()
	tableCopy = backend.TableCopy{Name: table.name, Definition: table.definition, Query: "FROM " + inDump(table.name)}
	if !isInlined(table.name) {
		return tableCopy, nil
	}
	var definitions, values []string
	for _, column := range table.columns {
		sqlType, value := tx.storeInlined(location, column.name, column.sqlType)
		const message = "cannot copy the inlined rows in %s: a %s catalog cannot hold the column %s"
		refusal := problem.New(message, table.name, location.KindName(), DisplayName(column.name))
		switch {
		case sqlType == "":
			return tableCopy, refusal.Hint("run `lakectl flush` first")
		case !asStored[[2]string{table.name, column.name}] || column.sqlType == "VARIANT":
		case location.InlinesAsDuckDB():
			return tableCopy, refusal.Hint("flush it with DuckDB 2.0 first, or choose SQLite or PostgreSQL")
		default:
			sqlType, value = column.sqlType, engine.Ident(column.name)
		}
		definitions = append(definitions, engine.Ident(column.name)+" "+sqlType)
		values = append(values, value+" AS "+engine.Ident(column.name))
	}
	tableCopy.Definition = strings.Join(definitions, ", ")
	tableCopy.Query = "SELECT " + strings.Join(values, ", ") + " " + tableCopy.Query
	return tableCopy, nil
}

func (tx *Tx) verifyRestored(ctx context.Context, tables []dumpedTable) error {
	queries, err := tx.portableQueries(ctx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if queries[table.name] == "" { // an inlined table that nothing lists
			continue
		}
		// As text, which every type has and which tells -0.0 from 0.0.
		values := make([]string, len(table.columns))
		for i, column := range table.columns {
			value := engine.Ident(column.name)
			if column.sqlType == "VARIANT" { // which either side may hold as bytes
				value = backend.ReadInlined(LocalDuckDB(""), value, column.sqlType)
			}
			values[i] = "CAST(" + value + " AS " + column.sqlType + ")::VARCHAR"
		}
		query := fmt.Sprintf(`
			SELECT count(*) FROM (
				SELECT r FROM (SELECT [%[1]s] AS r, 1 AS side FROM (%[2]s) UNION ALL SELECT [%[1]s], -1 FROM %[3]s)
				GROUP BY r HAVING sum(side) <> 0)`,
			strings.Join(values, ", "), tx.sql.Localize(queries[table.name]), inDump(table.name))
		var differing int64
		if err := tx.sql.Local().Get(ctx, query, &differing); err != nil {
			return explainCopy(ctx, table.name, err)
		}
		if differing > 0 {
			return problem.New("the copy of %s differs from its source in %d rows, so nothing was moved", table.name, differing).
				Hint("run `lakectl flush` first, or choose another kind of catalog").Kind(problem.ErrUnsound)
		}
	}
	return nil
}
