package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/problem"
)

// CheckFormat refuses a lake of a format that lakectl cannot work on.
// It leaves the columns to the extension if that will do all the reading, and nothing is written.
func (c *Catalog) CheckFormat(ctx context.Context) error {
	if err := checkFormat(c.Settings.Version); err != nil {
		return err
	}
	if c.ExtensionOnly() || c.format().Extension && !c.db.Writable || c.checkedFormat == c.Settings.Version {
		return nil
	}
	return c.Read(ctx, func(tx *Tx) error {
		err := tx.Lake().CheckColumns(ctx)
		if err == nil && tx.sql.HasNoClient() {
			c.checkedFormat = c.Settings.Version
		}
		return err
	})
}

// CheckFormat refuses to go on if another client has upgraded the lake since the last [Catalog.Reload].
func (l Lake) CheckFormat(ctx context.Context) error {
	version, err := l.version(ctx)
	if err != nil {
		return err
	}
	return l.checkVersion(version)
}

func (l Lake) version(ctx context.Context) (version string, err error) {
	query := "SELECT value FROM " + l.sql.NativeTable("ducklake_metadata") + " WHERE key = 'version'"
	err = l.sql.Get(ctx, "FROM "+l.sql.Native(query), &version)
	return version, err
}

func (l Lake) checkVersion(now string) error {
	if err := checkFormat(now); err != nil || now == l.tx.Settings().Version {
		return err
	}
	return problem.New("the lake was upgraded to format %s meanwhile, so nothing more was changed", now).Hint("run the command again")
}

func checkFormat(version string) error {
	known := strings.Join(Formats(), " and ")
	release, _, isDraft := strings.Cut(version, "-")
	switch {
	case format.Find(version) != nil:
		return nil
	case strings.HasPrefix(version, "0."):
		return problem.New("the lake has the older format %s, and lakectl works on formats %s", version, known).
			Hint("run `lakectl upgrade`, which backs the catalog up first")
	case isDraft && format.Find(release) != nil:
		return problem.New("the lake has format %q, a draft that may differ from the %s that lakectl knows", version, release).
			Hint("back the catalog up, and attach it once with AUTOMATIC_MIGRATION true in a DuckDB that has format %s", release)
	}
	return problem.New("the lake has format %q, which is newer than the %s that this lakectl knows", version, known).
		Hint("install a newer lakectl")
}

// CheckColumns refuses a catalog whose tables have other columns than its format gives them.
// An unknown one may change what a row means, and would be lost in every row that lakectl replaces.
func (l Lake) CheckColumns(ctx context.Context) error {
	f := l.tx.format
	found, err := l.sql.Columns(ctx, slices.Sorted(maps.Keys(f.Tables)))
	if err != nil {
		return err
	}
	for _, table := range slices.Sorted(maps.Keys(found)) {
		if column := firstAbsent(found[table], f.Tables[table]); column != "" {
			const message = "the catalog's table %s has a column %s, which format %s does not have"
			return problem.New(message, table, DisplayName(column), f.Version).
				Hint("install a newer lakectl if a newer DuckDB has added it; if it is your own, move it to a table of your own")
		}
		if column := firstAbsent(f.Tables[table], found[table]); column != "" {
			return problem.New("the catalog's table %s lacks the column %s, which format %s has", table, column, f.Version).
				Hint("a migration may have stopped halfway; restore the catalog from a backup")
		}
	}
	return nil
}

func firstAbsent(names, from []string) string {
	for _, name := range names {
		if !slices.Contains(from, name) {
			return name
		}
	}
	return ""
}
