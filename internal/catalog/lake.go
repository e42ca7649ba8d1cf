package catalog

import (
	"context"
	"regexp"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/problem"
)

// ID identifies the lake, and every copy of it, by the UUID of its first schema.
func (l Lake) ID(ctx context.Context) (id string, err error) {
	err = l.sql.Get(ctx, "SELECT schema_uuid::VARCHAR FROM ducklake_schema ORDER BY schema_id LIMIT 1", &id)
	return CanonicalID(id), err
}

var withoutHyphens = regexp.MustCompile(`\b([0-9a-f]{8})([0-9a-f]{4})([0-9a-f]{4})([0-9a-f]{4})([0-9a-f]{12})\b`)

// CanonicalID spells a lake's id, wherever it stands in a text, as DuckDB does. Other writers leave the hyphens out in SQLite.
func CanonicalID(text string) string { return withoutHyphens.ReplaceAllString(text, "$1-$2-$3-$4-$5") }

var probes = backend.Probes{
	First:    "ducklake_metadata",
	FirstRow: "key = 'created_by'",
	Keyed:    "ducklake_snapshot",
	Later:    "ducklake_table",
}

// Instance adds to [Catalog.Identity].
func (l Lake) Instance(ctx context.Context) (Instance, error) { return l.sql.Instance(ctx, probes) }

// RestoredSince reports whether the catalog was restored from a database's dump after the given
// maintenance run, or at all if there is none. It stands in where no [Instance] has been recorded.
func (l Lake) RestoredSince(ctx context.Context, run string) (bool, error) {
	return l.sql.RestoredSince(ctx, probes, RunTable, "run_id", run)
}

// CheckUnchanged refuses to go on if the catalog is no longer the one that was planned on: if since the
// last [Catalog.Reload] it has been upgraded, retired, pointed at another data path, or replaced by another lake's.
func (l Lake) CheckUnchanged(ctx context.Context) error {
	now, err := l.tx.readSettings(ctx)
	if err != nil {
		return err
	}
	if err := l.checkVersion(now.Version); err != nil {
		return err
	}
	then, location := l.tx.Settings(), l.sql.Location()
	pathNow, _ := now.Option(dataPathKey)
	pathThen, _ := then.Option(dataPathKey)
	switch {
	case now.Retired() != then.Retired() && now.Retired() != "":
		return now.checkLive(location)
	case now.lakeID != then.lakeID:
		return problem.New("another lake has taken the place of the one at %s, so nothing more was changed", location).
			Hint("run the command again, if it is meant for the new one")
	case pathNow != pathThen:
		return problem.New("the lake was relocated to %s meanwhile, so nothing more was changed", now.DataPath).
			Hint("run the command again")
	}
	return nil
}
