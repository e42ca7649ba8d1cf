package backend

import (
	"cmp"
	"context"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// The variables that a Quack client reads.
const (
	QuackTokenVariable = "LAKECTL_QUACK_TOKEN"
	quackPlainVariable = "LAKECTL_QUACK_PLAIN_HTTP"
)

// QuackPort is the port of a location that names none.
const QuackPort = "9494"

// quack is a DuckDB file behind a server. Through an attach, that takes
// no join, update or rollback, so transactions run on the server itself.
type quack struct{ duckDB }

func quackLocation(text, schema string) (Location, error) {
	address := strings.TrimPrefix(text, "//")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), QuackPort
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "@/?= ") {
		return Location{}, problem.Usage("the Quack location is not a host and a port").
			Hint("write quack:host:9494, and put the token in %s", QuackTokenVariable)
	}
	return Location{kind: Quack, Schema: cmp.Or(schema, "main"), name: net.JoinHostPort(host, port)}, nil
}

// WithToken is the location of a Quack server in this process, which speaks plain HTTP and whose token is in no variable.
func (l Location) WithToken(token string) Location {
	l.token = token
	return l
}

func (q quack) prepare(ctx context.Context, e *engine.Engine) error {
	token := cmp.Or(q.token, os.Getenv(QuackTokenVariable))
	if token == "" {
		return problem.New("%s needs a token", q.Location).Hint("set %s to the server's", QuackTokenVariable)
	}
	if err := e.Load(ctx, "httpfs", "quack"); err != nil {
		return err
	}
	return e.SetSecret(ctx, engine.Secret{
		Name: catalogSecret, Type: "quack", Plain: [][2]string{{"SCOPE", q.target()}}, Hidden: [][2]string{{"TOKEN", token}},
	})
}

func (q quack) target() string { return q.String() }

func (q quack) options() attachOptions {
	if q.isPlain() {
		return attachOptions{always: []string{"DISABLE_SSL true"}}
	}
	return attachOptions{}
}

func (l Location) isPlain() bool {
	plain, _ := strconv.ParseBool(os.Getenv(quackPlainVariable))
	return plain || l.token != ""
}

func (q quack) listTables() string {
	return "SELECT table_name FROM duckdb_tables() WHERE database_name = current_database() AND schema_name = " + engine.Literal(q.Schema)
}

func (quack) refresh(ctx context.Context, conn *engine.Conn) error {
	return conn.Exec(ctx, "CALL quack_clear_cache()")
}

func (quack) now(ctx context.Context, conn *engine.Conn) (now time.Time, err error) {
	err = conn.Get(ctx, "SELECT now()", &now)
	return now.UTC(), err
}

// It is the same catalog, whether its file is served or opened.
func (quack) identity(ctx context.Context, conn *engine.Conn) (path string, err error) {
	err = conn.Get(ctx, "SELECT coalesce(path, 'quack') FROM duckdb_databases() WHERE database_name = current_database()", &path)
	return path, err
}
