package backend

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// TableCopy is a table to be made and filled from a query in this process.
type TableCopy struct {
	Name string
	// Definition is the SQL between the parentheses of its CREATE TABLE.
	Definition string
	// Query gives the columns of Definition, by name.
	Query string
}

// CopyIn makes and fills tables. explain words the failure of one.
func (tx *Tx) CopyIn(ctx context.Context, tables []TableCopy, explain func(table string, err error) error) error {
	db := tx.db
	tx.alter()
	for _, table := range tables {
		if err := db.dialect.createTable(ctx, tx, table.Name, table.Definition); err != nil {
			return explain(table.Name, err)
		}
	}
	database := Database
	if db.remote != nil {
		database = db.remote.name // that attach alone is inside the server's transaction
		if err := db.dialect.refresh(ctx, db.conn); err != nil {
			return err
		}
	}
	for _, table := range tables {
		target := engine.Ident(database, db.Location.Schema, table.Name)
		if err := db.conn.Exec(ctx, "INSERT INTO "+target+" BY NAME "+table.Query); err != nil {
			return explain(table.Name, err)
		}
	}
	return nil
}

// CopyToSchema copies tables of a PostgreSQL or served catalog as they are, to a new schema of its database.
func (tx *Tx) CopyToSchema(ctx context.Context, schema string, tables []string) error {
	statements := []string{"CREATE SCHEMA " + engine.Ident(schema)}
	for _, name := range tables {
		definition, err := tx.definitionLike(ctx, name)
		if err != nil {
			return err
		}
		target := engine.Ident(schema, name)
		statements = append(statements,
			"CREATE TABLE "+target+" "+definition,
			"INSERT INTO "+target+" SELECT * FROM "+tx.NativeTable(name), // whatever columns the format has, in the same order
		)
	}
	return tx.NativeExec(ctx, strings.Join(statements, "; "))
}

// definitionLike is what follows the name in the CREATE TABLE of a table's twin.
func (tx *Tx) definitionLike(ctx context.Context, table string) (string, error) {
	if tx.db.remote == nil {
		return "(LIKE " + tx.NativeTable(table) + " INCLUDING ALL)", nil
	}
	query := fmt.Sprintf(`
		SELECT sql FROM duckdb_tables()
		WHERE database_name = current_database() AND schema_name = %s AND table_name = %s`,
		engine.Literal(tx.db.Location.Schema), engine.Literal(table))
	var statement string
	err := tx.Get(ctx, query, &statement)
	_, definition, _ := strings.Cut(statement, table+"(")
	return "(" + strings.TrimSuffix(definition, ";"), err
}
