package laketest

import (
	"context"
	"database/sql"

	_ "github.com/duckdb/duckdb-go/v2" // the driver

	"github.com/lakectl/lakectl/internal/engine/extension"
)

// localDuckDB is a connection to the DuckDB that this process links.
type localDuckDB struct {
	db   *sql.DB
	conn *sql.Conn
}

func openLocal(file string) (*localDuckDB, error) {
	// Signatures were checked on download. Checking them again takes each instance 0.1 to 0.3 s.
	db, err := sql.Open("duckdb", file+"?allow_unsigned_extensions=true&autoinstall_known_extensions=false&secret_directory="+absent)
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(context.Background())
	return &localDuckDB{db, conn}, err
}

func (l *localDuckDB) exec(statements string) error {
	_, err := l.conn.ExecContext(context.Background(), statements)
	return err
}

func (l *localDuckDB) load(name string) error {
	path, err := extension.Ensure(context.Background(), name, nil)
	if err != nil {
		return err
	}
	if err := l.exec("LOAD " + Quote(path)); err != nil {
		return err
	}
	extension.Loaded(name, path)
	return nil
}

func (l *localDuckDB) rows(query string) ([][]string, error) {
	rows, err := l.conn.QueryContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var result [][]string
	for rows.Next() {
		row := make([]string, len(names))
		targets := make([]any, len(names))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

func (l *localDuckDB) close() {
	_ = l.conn.Close()
	_ = l.db.Close()
}
