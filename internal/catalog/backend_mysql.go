package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// mysqlBackend is read and changed through a [mirror], so its SQL is DuckDB's.
type mysqlBackend struct{ duckdbBackend }

var (
	mysqlAliases  = map[string]string{"dbname": "database", "db": "database", "passwd": "password", "unix_socket": "socket"}
	mysqlSettings = []string{"host", "port", "database", "user", "password", "socket", "ssl_mode", "ssl_ca", "ssl_capath", "ssl_cert", "ssl_key", "ssl_cipher"}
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
	return Location{Kind: MySQL, Schema: cmp.Or(schema, address.get("database")), server: address}, nil
}

func (b mysqlBackend) prepare(ctx context.Context, e *engine.Engine) error {
	if err := e.Load(ctx, "mysql_scanner"); err != nil {
		return err
	}
	return e.SetSecret(ctx, engine.Secret{
		Name: catalogSecret, Type: "mysql", Plain: b.server.without("password"), Hidden: [][2]string{{"PASSWORD", b.server.get("password")}},
	})
}

func (mysqlBackend) target() string          { return "mysql:" }
func (mysqlBackend) attachOptions() []string { return []string{"SECRET " + catalogSecret} }

func (b mysqlBackend) identity(context.Context, *engine.Conn) (string, error) {
	return "mysql:" + b.Schema, nil
}

func (mysqlBackend) inlinedValue(column Column) string {
	return castInlined(engine.Ident(column.Name), column)
}

// CheckCommits refuses a catalog on which no snapshot can be added safely.
func (l Location) CheckCommits() error {
	if l.Kind != MySQL {
		return nil
	}
	return problem.New("the DuckLake extension cannot keep writing to a MySQL catalog, so lakectl adds no snapshot to one").
		Hint("move it with `lakectl migrate catalog --to postgres://...`; until then queries, listings, `expire` and `cleanup` work")
}
