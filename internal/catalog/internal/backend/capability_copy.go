package backend

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// What differs between kinds of database when a catalog is described, served, moved or backed up.

// KindName is the kind of database, for reports.
func (l Location) KindName() string { return string(l.kind) }

// StringWithSchema is [Location.String], and the schema on a server unless that is PostgreSQL's default.
func (l Location) StringWithSchema() string {
	if l.Home() != "" || l.Schema == "public" {
		return l.String()
	}
	return l.String() + " (schema " + l.Schema + ")"
}

// CanBeServed reports whether a Quack server can share the catalog.
func (l Location) CanBeServed() bool { return l.kind == DuckDB && l.IsFile() }

// MayHaveOtherWriters reports whether a client that is attached can go on committing after this one has.
func (l Location) MayHaveOtherWriters() bool {
	return !l.IsExclusive() && l.URL == "" && l.CheckCommits() == nil
}

// HoldsNUL reports whether text may have a zero byte.
func (l Location) HoldsNUL() bool { return l.kind != Postgres }

// InliningLimits is a clause that says which inlined rows the catalog cannot hold, if it does not [Location.InlinesAsDuckDB].
func (l Location) InliningLimits() string {
	limits := fmt.Sprintf("a %s catalog cannot hold values of type VARIANT", l.kind)
	if l.kind == Postgres {
		limits += ", or a column with a name of over 63 bytes or of a system column, such as xmin"
	}
	return limits
}

// UpgradeBackup names where the catalog is copied before an upgrade: a file beside its [Location.Home], or else a schema of its database.
func (l Location) UpgradeBackup(now time.Time) (string, error) {
	stamp := now.UTC().Format("20060102T150405")
	if l.Home() != "" {
		return l.UpgradeBackupPrefix() + stamp, nil
	}
	if l.kind != Postgres && l.kind != Quack {
		return "", problem.New("lakectl cannot back up %s, and so does not upgrade it", l).
			Hint("back it up with the database's own tools, and attach it in DuckDB with AUTOMATIC_MIGRATION true")
	}
	return l.UpgradeBackupPrefix() + strings.ToLower(stamp), nil
}

// UpgradeBackupPrefix starts the name of each [Location.UpgradeBackup].
func (l Location) UpgradeBackupPrefix() string {
	if l.Home() != "" {
		return l.Home() + ".before-upgrade-"
	}
	const longestPrefix = 30 // PostgreSQL cuts names at 63 bytes
	return strings.ToValidUTF8(l.Schema[:min(len(l.Schema), longestPrefix)], "") + "_before_upgrade_"
}

// UpgradeBackups names those that are schemas of the database.
func (tx *Tx) UpgradeBackups(ctx context.Context) ([]string, error) {
	l := tx.db.Location
	if l.kind != Postgres && l.kind != Quack {
		return nil, nil
	}
	query := "SELECT CAST(schema_name AS VARCHAR) AS name FROM information_schema.schemata WHERE starts_with(schema_name, " +
		engine.Literal(l.UpgradeBackupPrefix()) + ")"
	return engine.Column[string](ctx, tx.Conn, "FROM "+tx.Native(query)+" ORDER BY 1")
}
