package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// A dump is a catalog in a DuckDB file: the one form that every backend is copied to and from.
const dumpName = "lakectl_dump"

type dumpedTable struct {
	name string
	// definition is the SQL between the parentheses of its CREATE TABLE.
	definition string
	columns    []dumpedColumn
}

type dumpedColumn struct{ name, sqlType string }

// additions are the statements that give the new lake in a dump the tables of a format.
func additions(f *format.Format) []string {
	var statements []string
	made := map[string]bool{}
	for _, column := range f.Added {
		table, definition := inDump(column.Table), engine.Ident(column.Name)+" "+column.Type
		if format.Created.Tables[column.Table] == nil && !made[column.Table] {
			made[column.Table] = true
			statements = append(statements, "CREATE TABLE "+table+" ("+definition+")")
		} else {
			statements = append(statements, "ALTER TABLE "+table+" ADD COLUMN "+definition)
		}
	}
	return statements
}

// inDump is the full name of a table of the attached dump.
func inDump(table string) string { return engine.Ident(dumpName, "main", table) }

func isCatalogTable(name string) bool {
	return strings.HasPrefix(name, format.Prefix) || strings.HasPrefix(name, "lakectl_")
}

func isInlined(table string) bool { return format.Created.Inlined.IsDataTable(table) }

// withDump attaches a dump while work runs. options, if any, are those of ATTACH with their parentheses.
func (c *Catalog) withDump(ctx context.Context, path, options string, work func([]dumpedTable) error) error {
	conn := c.db.Local()
	if err := conn.Exec(ctx, "ATTACH "+engine.Literal("duckdb:"+path)+" AS "+dumpName+" "+options); err != nil {
		return err
	}
	tables, err := describeDump(ctx, conn)
	if err == nil {
		err = work(tables)
	}
	closing := conn.Exec(context.WithoutCancel(ctx), "DETACH DATABASE IF EXISTS "+dumpName)
	return cmp.Or(err, closing)
}

func describeDump(ctx context.Context, conn *engine.Conn) ([]dumpedTable, error) {
	names, err := engine.Column[string](ctx, conn, "SELECT table_name FROM duckdb_tables() WHERE database_name = '"+dumpName+"' ORDER BY 1")
	if err != nil {
		return nil, err
	}
	tables := make([]dumpedTable, len(names))
	for i, name := range names {
		query := `SELECT column_name, column_type, if(key = 'PRI', ' PRIMARY KEY', if("null" = 'NO', ' NOT NULL', ''))
			FROM (DESCRIBE ` + inDump(name) + ")"
		var definitions []string
		err := conn.Select(ctx, query, func(row engine.Row) error {
			var column dumpedColumn
			var constraint string
			err := row.Scan(&column.name, &column.sqlType, &constraint)
			tables[i].columns = append(tables[i].columns, column)
			definitions = append(definitions, engine.Ident(column.name)+" "+column.sqlType+constraint)
			return err
		})
		if err != nil {
			return nil, err
		}
		tables[i].name = name
		tables[i].definition = strings.Join(definitions, ", ")
	}
	return tables, nil
}

// Dump copies one consistent state of the catalog over the new, empty lake in the DuckDB file at path.
// It calls also within the same read.
func (c *Catalog) Dump(ctx context.Context, path string, also func(*Tx) error) error {
	return c.dump(ctx, path, false, also)
}

func (c *Catalog) dump(ctx context.Context, path string, again bool, also func(*Tx) error) error {
	if err := c.DetachLake(ctx); err != nil {
		return err
	}
	var floats map[string]floatDigest
	err := c.withDump(ctx, path, "", func(earlier []dumpedTable) error {
		var statements []string
		if !again {
			earlier, statements = nil, additions(c.format())
		}
		for _, statement := range statements {
			if err := c.db.Local().Exec(ctx, statement); err != nil {
				return err
			}
		}
		return c.Read(ctx, func(tx *Tx) (err error) {
			if err := tx.Lake().CheckFormat(ctx); err != nil {
				return err
			}
			if err := tx.Lake().CheckColumns(ctx); err != nil {
				return err
			}
			if floats, err = tx.dump(ctx, earlier); err != nil {
				return err
			}
			return also(tx)
		})
	})
	if err != nil {
		return err
	}
	return c.checkFloats(ctx, path, floats)
}

// dump fills the tables that every lake has, and makes the others.
func (tx *Tx) dump(ctx context.Context, earlier []dumpedTable) (map[string]floatDigest, error) {
	queries, err := tx.portableQueries(ctx)
	if err != nil {
		return nil, err
	}
	if err := tx.reuse(ctx, earlier, queries); err != nil {
		return nil, err
	}
	floats := map[string]floatDigest{}
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		table, query := inDump(name), tx.sql.Localize(queries[name])
		statement := "CREATE TABLE " + table + " AS " + query
		if tx.format.Tables[name] != nil {
			statement = "DELETE FROM " + table + "; INSERT INTO " + table + " BY NAME " + query
		}
		if err := tx.sql.Local().Exec(ctx, statement); err != nil {
			return nil, explainCopy(ctx, name, err)
		}
		if !isInlined(name) {
			continue
		}
		if floats[name], err = digestFloats(ctx, tx.sql.Local(), table, query); err != nil {
			return nil, explainCopy(ctx, name, err)
		}
	}
	return floats, nil
}

func explainCopy(ctx context.Context, table string, err error) error {
	if ctx.Err() != nil || failure.Of(err) == failure.Conflict || !isInlined(table) {
		return problem.During("copy "+table, err)
	}
	return problem.New("cannot copy the inlined rows in %s: %v", table, err).Hint("run `lakectl flush` first").Because(err)
}

// portableQueries returns a query for each of the catalog's tables.
// Inlined rows come as the lake's types, but for [Inlined.IsHeldAsStored].
func (tx *Tx) portableQueries(ctx context.Context) (map[string]string, error) {
	names, err := tx.catalogTables(ctx)
	if err != nil {
		return nil, err
	}
	queries := map[string]string{}
	for _, name := range slices.DeleteFunc(names, isInlined) {
		queries[name] = "FROM " + tx.sql.Table(name)
	}
	if hidden, superseded := queries[hiddenQueueTable]; superseded {
		queries[queueTable] = hidden
		delete(queries, hiddenQueueTable)
	}
	inlined, err := tx.Inlined().Tables(ctx)
	if err != nil {
		return nil, err
	}
	histories, err := tx.Tables().Columns(ctx)
	if err != nil {
		return nil, err
	}
	own := tx.format.Inlined
	for _, table := range inlined {
		values := []string{own.RowID, own.Begin, own.End}
		for _, column := range histories[table.TableID].At(table.Version) {
			value := tx.catalog.inlinedValue(column)
			if tx.Inlined().IsHeldAsStored(column) {
				value = engine.Ident(column.Name)
			}
			values = append(values, value+" AS "+engine.Ident(column.Name))
		}
		if tx.sql.Location().InlinesAsDuckDB() {
			values = []string{"*"}
		}
		queries[table.Name] = "SELECT " + strings.Join(values, ", ") + " FROM " + tx.sql.Table(table.Name)
	}
	return queries, nil
}

// catalogTables names the format's tables and lakectl's own, of whatever version.
func (tx *Tx) catalogTables(ctx context.Context) ([]string, error) {
	names, err := tx.sql.TableNames(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return !isCatalogTable(name) }), err
}
