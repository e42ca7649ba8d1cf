package laketest

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// DuckDB is one connection to a plain DuckDB, in UTC. It shares no code with
// lakectl's engine, so that it can judge it. It is closed when the test ends.
type DuckDB struct {
	t    testing.TB
	conn connection
}

// connection is a [localDuckDB], or a [judge].
type connection interface {
	exec(statements string) error
	load(extension string) error
	rows(query string) ([][]string, error)
	close()
}

// Plain returns a DuckDB with the named extensions and no lake. With httpfs it can reach [S3].
func Plain(t testing.TB, extensions ...string) *DuckDB {
	t.Helper()
	return plainOn(t, "", extensions)
}

func plainOn(t testing.TB, file string, extensions []string) *DuckDB {
	t.Helper()
	d := &DuckDB{t: t}
	var err error
	if lacksExtensions() && len(extensions) > 0 {
		d.conn, err = startJudge()
	} else {
		d.conn, err = openLocal(file)
	}
	check(t, err)
	t.Cleanup(d.Close)
	d.Exec("SET TimeZone = 'UTC'")
	// Tests run side by side, where idle threads only spin. A benchmark's peer keeps them.
	if _, isBenchmark := t.(*testing.B); !isBenchmark {
		d.Exec("SET threads = 1")
	}
	for _, name := range extensions {
		d.Load(name)
	}
	return d
}

// Stock returns a DuckDB whose default database, "lake", is the lake at place,
// created if absent. Its catalog's tables are in __ducklake_metadata_lake.
// Each option, such as "READ_ONLY" or "ENCRYPTED", is added to the ATTACH.
//
// File locks do not work within one process: on a DuckDB catalog, close this
// before lakectl opens the lake, and the other way round.
func Stock(t testing.TB, place Place, options ...string) *DuckDB {
	t.Helper()
	d := Plain(t, "ducklake")
	catalog := place.Catalog
	switch place.Kind {
	case KindSQLite:
		d.Load("sqlite_scanner")
		options = append(options, "META_JOURNAL_MODE 'WAL'", "META_BUSY_TIMEOUT 10000")
	case KindQuack:
		d.Load("httpfs")
		d.Load("quack")
		options = append(options, "META_TOKEN "+Quote(QuackToken))
	case KindMySQL:
		d.Load("mysql_scanner")
	case KindPostgres:
		d.Load("postgres_scanner")
		if strings.Contains(catalog, "://") {
			catalog = "postgres:" + catalog
		}
	}
	for _, path := range []string{place.DataPath, catalog} {
		switch scheme, _, _ := strings.Cut(path, "://"); scheme {
		case "s3", "gs", "http":
			d.Load("httpfs")
		case "az":
			d.Load("azure")
		}
	}
	if place.DataPath != "" {
		options = append(options, "DATA_PATH "+Quote(place.DataPath))
	}
	if place.MetadataSchema != "" {
		options = append(options, "METADATA_SCHEMA "+Quote(place.MetadataSchema))
	}
	attach := "ATTACH " + Quote("ducklake:"+catalog) + " AS lake"
	if len(options) > 0 {
		attach += " (" + strings.Join(options, ", ") + ")"
	}
	d.Exec(attach + "; USE lake")
	return d
}

// Quote makes text a SQL string literal.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Load loads an extension, fetching it if need be.
func (d *DuckDB) Load(name string) {
	d.t.Helper()
	if _, isLocal := d.conn.(*localDuckDB); isLocal {
		NeedsExtensions(d.t)
	}
	check(d.t, d.conn.load(name))
	for kind, variable := range map[string]string{"s3": "AWS_ENDPOINT_URL", "gcs": gcsVariable} {
		if endpoint, ok := strings.CutPrefix(os.Getenv(variable), "http://"); ok && name == "httpfs" {
			d.Exec(fmt.Sprintf("CREATE OR REPLACE SECRET (TYPE %s, KEY_ID '%s', SECRET '%s', REGION '%s', "+
				"ENDPOINT %s, URL_STYLE 'path', USE_SSL false)",
				kind, S3KeyID, S3Secret, region, Quote(endpoint)))
		}
	}
	if connection := os.Getenv(azureVariable); connection != "" && name == "azure" {
		d.Exec("CREATE OR REPLACE SECRET (TYPE azure, CONNECTION_STRING " + Quote(connection) + ")")
	}
}

// Try runs one or more statements and returns their error. A transaction that the error aborted is rolled back.
func (d *DuckDB) Try(statements string) error {
	err := d.conn.exec(statements)
	if err != nil && d.conn.exec("SELECT 1") != nil {
		_ = d.conn.exec("ROLLBACK")
	}
	return err
}

// Exec is [DuckDB.Try] for statements that must succeed.
func (d *DuckDB) Exec(statements string) {
	d.t.Helper()
	if err := d.Try(statements); err != nil {
		d.t.Fatalf("%v\nin: %s", err, statements)
	}
}

// Rows runs one query and returns each value as DuckDB's text for it, and NULL as "NULL".
func (d *DuckDB) Rows(query string) [][]string {
	d.t.Helper()
	rows, err := d.TryRows(query)
	if err != nil {
		d.t.Fatalf("%v\nin: %s", err, query)
	}
	return rows
}

// TryRows is [DuckDB.Rows] for a query that may fail.
func (d *DuckDB) TryRows(query string) ([][]string, error) {
	query = strings.TrimRight(query, "; \t\n")
	return d.conn.rows("SELECT coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM (\n" + query + "\n)")
}

// Plan is a query's physical plan, as JSON.
func (d *DuckDB) Plan(query string) string {
	d.t.Helper()
	rows, err := d.conn.rows("EXPLAIN (FORMAT json) " + query)
	if err != nil {
		d.t.Fatalf("%v\nin: %s", err, query)
	}
	return rows[0][1]
}

// Text is [DuckDB.Rows] in a form to compare with a literal: "1|a; 2|b".
func (d *DuckDB) Text(query string) string {
	d.t.Helper()
	var lines []string
	for _, row := range d.Rows(query) {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "; ")
}

// Expect fails the test, and lets it go on, unless the query's [DuckDB.Text] is want.
func (d *DuckDB) Expect(query, want string) {
	d.t.Helper()
	if got := d.Text(query); got != want {
		d.t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

// Close detaches the lake. Closing twice does no harm.
func (d *DuckDB) Close() { d.conn.close() }
