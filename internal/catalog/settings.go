package catalog

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// Scope is what an option applies to.
type Scope string

// The scopes, from widest to narrowest.
const (
	LakeScope   Scope = ""
	SchemaScope Scope = "schema"
	TableScope  Scope = "table"
)

// Option is a row of ducklake_metadata.
type Option struct {
	Key, Value string
	Scope      Scope
	ScopeID    int64
}

// Settings is what ducklake_metadata holds.
type Settings struct {
	Version   string
	DataPath  string // as stored, with a trailing slash
	Encrypted bool
	// Options has the real values of those that are suspended.
	Options []Option
	// Suspended means that the extension's own expiry and cleanup do nothing; see [Options.Suspend].
	Suspended bool

	lakeID string
}

// Option returns a lake-wide option.
func (s Settings) Option(key string) (string, bool) { return s.find(key, LakeScope, 0) }

// TableOption returns the option in force for a table: its own, else its schema's, else the lake's.
func (s Settings) TableOption(key string, table Table) (string, bool) {
	if value, ok := s.find(key, TableScope, table.ID); ok {
		return value, true
	}
	if value, ok := s.find(key, SchemaScope, table.SchemaID); ok {
		return value, true
	}
	return s.Option(key)
}

func (s Settings) find(key string, scope Scope, id int64) (string, bool) {
	for _, option := range s.Options {
		if option.Key == key && option.Scope == scope && option.ScopeID == id {
			return option.Value, true
		}
	}
	return "", false
}

const dataPathKey = "data_path"

// PublishedData is the folder of a published lake's files, beside its catalog.
const PublishedData = "data/"

// Reload reads the catalog's settings again.
func (c *Catalog) Reload(ctx context.Context) error {
	if c.ExtensionOnly() {
		return c.askExtension(ctx)
	}
	return c.Read(ctx, func(tx *Tx) error {
		has, err := tx.sql.Has(ctx, "ducklake_metadata")
		if err != nil {
			return err
		}
		if !has {
			return ErrNoLake(c.Location)
		}
		settings, err := tx.readSettings(ctx)
		if failure.Of(err) == failure.Denied {
			return problem.New("there is no permission to read the catalog %s", c.Location).
				Hint("grant this role SELECT on the tables of schema %s", c.Location.Schema).Because(err)
		}
		if err != nil {
			return err
		}
		// A published lake works wherever it has been put.
		if home, _, _ := strings.Cut(c.Location.Home(), "?"); home != "" && settings.Retired() == Published {
			settings.DataPath = storage.Parent(home) + PublishedData
		}
		c.Settings = settings
		return nil
	})
}

// askExtension gets the settings for which lakectl needs no SQL of its own.
func (c *Catalog) askExtension(ctx context.Context) error {
	if c.Settings.Version != "" {
		return nil
	}
	if err := c.AttachLake(ctx, LakeMode{}); err != nil {
		return err
	}
	c.Settings.Version = FormatVersion // or the extension would have refused it
	return c.db.Local().Get(ctx, "SELECT data_path FROM ducklake_settings('"+LakeName+"')", &c.Settings.DataPath)
}

// readSettings returns what the catalog says now.
func (tx *Tx) readSettings(ctx context.Context) (Settings, error) {
	// The lake's id comes as one more row, which spares a statement. Format 0.1
	// has no scopes, and must still get as far as naming its version.
	const idKey = "lakectl_lake_id"
	options := tx.sql.Native("SELECT * FROM " + tx.sql.NativeTable("ducklake_metadata"))
	firstSchema := tx.sql.Native(
		"SELECT CAST(schema_uuid AS VARCHAR) AS value FROM " + tx.sql.NativeTable("ducklake_schema") + " ORDER BY schema_id LIMIT 1")
	query := `
		SELECT key, value, coalesce(scope::VARCHAR, ''), coalesce(scope_id::BIGINT, 0)
		FROM (FROM ` + options + `
		      UNION ALL BY NAME SELECT '` + idKey + `' AS key, value, NULL AS scope, NULL AS scope_id FROM ` + firstSchema + `)`
	stored, err := engine.Collect(ctx, tx.sql.Conn, query, func(o *Option) []any { return []any{&o.Key, &o.Value, &o.Scope, &o.ScopeID} })
	var s Settings
	s.Options, s.Suspended = asReal(stored)
	s.lakeID, _ = s.Option(idKey)
	s.Version, _ = s.Option("version")
	s.DataPath, _ = s.Option(dataPathKey)
	if s.DataPath != "" && !strings.HasSuffix(s.DataPath, "/") {
		s.DataPath += "/"
	}
	encrypted, _ := s.Option("encrypted")
	s.Encrypted = encrypted == "true"
	return s, err
}
