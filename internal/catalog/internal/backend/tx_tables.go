package backend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// Has reports whether the catalog has a table: an inlined one, say, or one of lakectl's own.
func (tx *Tx) Has(ctx context.Context, table string) (bool, error) {
	db := tx.db
	if db.lake != nil && (db.Location.kind == DuckDB || db.Location.kind == MotherDuck) {
		// The extension hides the database from every listing.
		err := tx.Exec(ctx, "FROM "+db.Table(table)+" LIMIT 0")
		if failure.Why(err) == failure.NoTable {
			return false, nil
		}
		return err == nil, err
	}
	if tx.tables == nil {
		if db.listed[table] && !db.MayVanish(table) {
			return true, nil
		}
		if err := tx.listTables(ctx); err != nil {
			return false, err
		}
	}
	return tx.tables[table], nil
}

// TableNames returns those of all tables in the catalog's schema, in order. The lake must not be attached.
func (tx *Tx) TableNames(ctx context.Context) ([]string, error) {
	if err := tx.listTables(ctx); err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(tx.tables)), nil
}

// Columns names, in order and in lower case, the columns of those of the tables that exist.
func (tx *Tx) Columns(ctx context.Context, tables []string) (map[string][]string, error) {
	var existing, from, stars []string
	for _, table := range tables {
		has, err := tx.Has(ctx, table)
		if err != nil {
			return nil, err
		}
		if has {
			stars = append(stars, fmt.Sprintf(`COLUMNS(t%d.*) AS "%[1]d \0"`, len(existing)))
			from = append(from, fmt.Sprintf("%s t%d", tx.Table(table), len(existing)))
			existing = append(existing, table)
		}
	}
	columns := map[string][]string{}
	if len(existing) == 0 {
		return columns, nil
	}
	// One DESCRIBE of all tables takes a fraction of the time of one for each. A column's name follows its table's number.
	query := fmt.Sprintf("SELECT column_name FROM (DESCRIBE SELECT %s FROM %s)", strings.Join(stars, ", "), strings.Join(from, ", "))
	err := tx.Select(ctx, query, func(row engine.Row) error {
		var name string
		if err := row.Scan(&name); err != nil {
			return err
		}
		number, column, _ := strings.Cut(name, " ")
		n, err := strconv.Atoi(number)
		columns[existing[n]] = append(columns[existing[n]], engine.FoldName(column))
		return err
	})
	return columns, problem.During("read the columns of the catalog's tables", err)
}

// SurelyEmpty returns tables that have no rows, as far as the database can tell without looking into each.
func (tx *Tx) SurelyEmpty(ctx context.Context) (map[string]bool, error) {
	if tx.db.Location.kind != DuckDB {
		return nil, nil
	}
	// The estimate is the rows that are stored, deleted or not.
	return tableNames(ctx, tx.Conn, tx.db.dialect.listTables()+" AND estimated_size = 0")
}

// Definitions returns, by table, the SQL between the parentheses of its CREATE TABLE, in DuckDB's types.
// It has only the tables of a DuckDB file or of PostgreSQL, for which DuckDB holds them ready.
func (tx *Tx) Definitions(ctx context.Context) (map[string]string, error) {
	location := tx.db.Location
	if location.kind != DuckDB && location.kind != Postgres {
		return nil, nil
	}
	definitions := map[string]string{}
	query := "SELECT table_name, sql FROM duckdb_tables() WHERE " + inSchema(location)
	return definitions, tx.Select(ctx, query, func(row engine.Row) error {
		var name, statement string
		err := row.Scan(&name, &statement)
		_, rest, plainName := strings.Cut(statement, name+"(")
		if definition, whole := strings.CutSuffix(rest, ");"); plainName && whole {
			definitions[name] = definition
		}
		return err
	})
}

func (tx *Tx) listTables(ctx context.Context) (err error) {
	db := tx.db
	if db.listed != nil && tx.HasNoClient() && !tx.altered {
		tx.tables = maps.Clone(db.listed)
		return nil
	}
	if tx.tables, err = tableNames(ctx, tx.Conn, db.dialect.listTables()); err != nil {
		return err
	}
	if !tx.altered {
		db.listed = maps.Clone(tx.tables)
	}
	for name := range tx.tables {
		if !db.known[name] {
			db.known = maps.Clone(tx.tables)
			return db.dialect.refresh(ctx, db.conn)
		}
	}
	return nil
}

func tableNames(ctx context.Context, conn *engine.Conn, query string) (map[string]bool, error) {
	names, err := engine.Column[string](ctx, conn, query)
	if err != nil {
		return nil, err
	}
	tables := make(map[string]bool, len(names))
	for _, name := range names {
		tables[name] = true
	}
	return tables, nil
}

// alter comes before tables are copied in, renamed or dropped.
func (tx *Tx) alter() {
	tx.altered = true
	tx.db.listed = nil
}

// CreateTable makes a table unless it exists. columns is the SQL between the parentheses.
func (tx *Tx) CreateTable(ctx context.Context, table, columns string) error {
	if has, err := tx.Has(ctx, table); has || err != nil {
		return err
	}
	tx.altered = true
	err := tx.db.dialect.createTable(ctx, tx, table, columns)
	if failure.Why(err) == failure.Exists {
		return failure.WithReason(failure.LostRace, errors.New("another client has just created "+table))
	}
	if err == nil && tx.tables != nil {
		tx.tables[table] = true
	}
	if err == nil {
		tx.afterCommit = append(tx.afterCommit, func() { tx.db.noteCreated(table) })
	}
	return problem.During("create "+table, err)
}

// noteCreated spares later transactions listing all tables, and reading their definitions, again.
func (db *DB) noteCreated(table string) {
	db.known[table] = true
	if db.listed != nil {
		db.listed[table] = true
	}
}

// DropTables removes those that exist.
func (tx *Tx) DropTables(ctx context.Context, tables ...string) error {
	var existing []string
	for _, table := range tables {
		has, err := tx.Has(ctx, table)
		if err != nil {
			return err
		}
		if has {
			existing = append(existing, table)
			delete(tx.tables, table)
		}
	}
	if len(existing) == 0 {
		return nil
	}
	tx.alter()
	return problem.During("drop tables of the catalog", tx.db.dialect.dropTables(ctx, tx, existing))
}

// HasNoClient reports whether no extension has the lake attached, here or in another process.
func (tx *Tx) HasNoClient() bool { return tx.db.Location.IsExclusive() && tx.db.lake == nil }

// RenameTable needs [Location.RenamesUnderClients].
func (tx *Tx) RenameTable(ctx context.Context, from, to string) error {
	tx.alter()
	return problem.During("rename "+from, tx.Exec(ctx, "ALTER TABLE "+tx.Table(from)+" RENAME TO "+to))
}
