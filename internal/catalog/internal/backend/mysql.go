package backend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// mySQL takes no native query: DuckDB reads the tables that a query names, and evaluates it.
type mySQL struct{ duckDB }

var (
	mysqlAliases  = map[string]string{"dbname": "database", "db": "database", "passwd": "password", "unix_socket": "socket"}
	mysqlSettings = []string{
		"host", "port", "database", "user", "password", "socket",
		"ssl_mode", "ssl_ca", "ssl_capath", "ssl_cert", "ssl_key", "ssl_cipher",
	}
)

func mysqlLocation(text, schema string) (Location, error) {
	var address serverAddress
	var err error
	if rest, isURL := strings.CutPrefix(strings.TrimPrefix(text, "mysql:"), "//"); isURL {
		address, err = parsePostgresURL(rest)
	} else {
		address, err = parseKeywords(text)
	}
	for i, pair := range address {
		address[i][0] = cmp.Or(mysqlAliases[pair[0]], pair[0])
	}
	unknown := slices.ContainsFunc(address, func(pair [2]string) bool { return !slices.Contains(mysqlSettings, pair[0]) })
	if err != nil || unknown || address.get("database") == "" { // The text is not repeated, as any part may be a password.
		return Location{}, problem.Usage("the MySQL location names no database, or is neither a URL nor a list of known settings").
			Hint("write mysql://user@host:3306/db or \"mysql:database=db host=h\", and put the password in MYSQL_PWD")
	}
	return Location{kind: MySQL, Schema: cmp.Or(schema, address.get("database")), server: address}, nil
}

func (m mySQL) prepare(ctx context.Context, e *engine.Engine) error {
	if err := e.Load(ctx, "mysql_scanner"); err != nil {
		return err
	}
	return e.SetSecret(ctx, engine.Secret{
		Name:   catalogSecret,
		Type:   "mysql",
		Plain:  m.server.without("password"),
		Hidden: [][2]string{{"PASSWORD", m.server.get("password")}},
	})
}

// connect keeps comparisons in DuckDB, since MySQL's ignore case and accents.
func (mySQL) connect(ctx context.Context, conn *engine.Conn) (*quackSession, error) {
	return nil, conn.Exec(ctx, `
		SET SESSION mysql_experimental_filter_pushdown = false;
		SET SESSION mysql_aggregate_pushdown_enabled = false;
		SET SESSION mysql_order_pushdown_enabled = false`)
}

func (mySQL) target() string { return "mysql:" }

func (mySQL) options() attachOptions {
	return attachOptions{always: []string{"SECRET " + catalogSecret}}
}

// MySQL lets a writer overwrite a change that it has not seen. So writers take turns,
// by locks that come before the first read, which fixes what the transaction sees.
func (m mySQL) begin(writing bool, locks []Column) string {
	// As on PostgreSQL. For a table's lock, MySQL's own limit is a year.
	settings := fmt.Sprintf("SET SESSION lock_wait_timeout = %[1]d, innodb_lock_wait_timeout = %[1]d", lockTimeout/time.Second)
	statements := "CALL mysql_execute('" + Database + "', " + engine.Literal(settings) + ")"
	if !writing {
		return statements
	}
	for _, lock := range locks {
		update := fmt.Sprintf("UPDATE %s SET %s = %[2]s", m.ownName(lock.Table), lock.Name)
		statements += "; CALL mysql_execute('" + Database + "', " + engine.Literal(update) + ")"
	}
	return statements
}

func (m mySQL) identity(context.Context, *engine.Conn) (string, error) {
	return "mysql:" + m.Schema, nil
}

func (mySQL) idList(ids string) string { return ids }

func (m mySQL) listTables() string {
	const query = "SELECT CAST(table_name AS CHAR) AS name FROM information_schema.tables WHERE table_schema = "
	return "FROM " + m.ownQuery(query+mysqlText(m.Schema))
}

func (mySQL) refresh(ctx context.Context, conn *engine.Conn) error {
	return conn.Exec(ctx, "CALL mysql_clear_cache()")
}

// MySQL keeps the writer's wall clock in whole seconds, and would round. The zone is DuckDB's, which reads the time back.
func (mySQL) timeText(ctx context.Context, conn *engine.Conn, t time.Time) (text string, err error) {
	err = conn.Get(ctx, "SELECT ("+engine.Time(t.Truncate(time.Second))+")::TIMESTAMP::VARCHAR", &text)
	return text, err
}

// ownQuery is a FROM item for a query in MySQL's own SQL. It runs outside the transaction.
func (mySQL) ownQuery(query string) string {
	return "mysql_query('" + Database + "', " + engine.Literal(query) + ")"
}

// ownName is a table's name in MySQL's own SQL.
func (m mySQL) ownName(table string) string { return backquoted(m.Schema) + "." + backquoted(table) }

// execute passes the statement as an argument, which keeps keys out of the trace.
func (mySQL) execute(ctx context.Context, conn *engine.Conn, statement string) error {
	return conn.Exec(ctx, "CALL mysql_execute('"+Database+"', ?)", statement)
}
