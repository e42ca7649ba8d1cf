package catalogs

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// sqlCatalog is the iceberg_tables table that pyiceberg's SQL catalog and Java's JDBC catalog share.
type sqlCatalog struct {
	config engine.Config
	uri    string
	name   string // which of the database's catalogs; empty for all
}

// driverName is what JDBC and SQLAlchemy put around a URL's scheme.
var driverName = regexp.MustCompile(`^(?:jdbc:)?(\w+)(?:\+\w+)?:`)

func (c sqlCatalog) list(ctx context.Context, _ []string) ([]Table, error) {
	uri := driverName.ReplaceAllString(c.uri, "$1:")
	if file, ok := strings.CutPrefix(uri, "sqlite:///"); ok { // SQLAlchemy's form: a fourth slash makes it absolute
		uri = "sqlite:" + file
	}
	location, err := catalog.ParseLocation(uri, "")
	if err != nil {
		return nil, problem.Usage("the SQL catalog's URI is of no known kind").
			Hint("give %s as sql:sqlite:PATH or sql:postgresql://user@host/db", remedy.IcebergCatalog).Because(err)
	}
	var listings []Table
	owners := map[string]string{}
	err = catalog.Visit(ctx, c.config, location, func(conn *engine.Conn) error {
		// Older catalogs lack iceberg_type, which the empty half of the union adds.
		query := `
			SELECT catalog_name, table_namespace, table_name, metadata_location
			FROM (FROM iceberg_tables UNION ALL BY NAME SELECT NULL AS iceberg_type WHERE false)
			WHERE coalesce(iceberg_type::VARCHAR, 'TABLE') = 'TABLE'
			  AND metadata_location IS NOT NULL
			  AND ` + engine.Literal(c.name) + ` IN ('', catalog_name)`
		return conn.Select(ctx, query, func(row engine.Row) error {
			var owner, namespace, name, metadata string
			if err := row.Scan(&owner, &namespace, &name, &metadata); err != nil {
				return err
			}
			l := Table{strings.Split(namespace, "."), name, storedAt(metadata)}
			if other, twice := owners[l.String()]; twice {
				return problem.Usage("the catalogs %q and %q in this database both have %s", other, owner, l).
					Hint("choose one with %s name=NAME", remedy.Property)
			}
			owners[l.String()] = owner
			listings = append(listings, l)
			return nil
		})
	})
	if failure.Why(err) == failure.NoTable || errors.Is(err, problem.ErrNotFound) {
		return nil, problem.New("there is no Iceberg SQL catalog at %s", location).
			Hint("check the URI").Kind(problem.ErrNotFound).Because(err)
	}
	return listings, err
}
