package lifecycle

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Existing is a lake that is there already. Its DataPath is as it is stored, and so may be relative.
type Existing struct {
	ducklake.CreateReport
	// Outdated means that nothing but an upgrade works on its format.
	Outdated bool
	// Published means that it is a copy, which is only read.
	Published bool
	// Misplaced is why the data path does not lead to the lake's files from here, or nil.
	Misplaced error
}

// FindExisting reads the lake at a location, and changes nothing. It fails with [problem.ErrNotFound] if there is none,
// and with [ErrReadOnly] for a backup or a superseded catalog.
func FindExisting(ctx context.Context, location string, options ducklake.Options) (*Existing, error) {
	config, err := session.Options(options).Config(location)
	if err != nil {
		return nil, err
	}
	config.Writable, config.AnyFormat = false, true
	e := &Existing{}
	if err := withSession(ctx, config, func(s *session.Session) error { return e.read(ctx, s) }); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Existing) read(ctx context.Context, s *session.Session) error {
	settings := s.Catalog.Settings
	e.Catalog = s.Catalog.Location.String()
	e.DataPath = settings.DataPath
	e.Format = settings.Version
	e.Encrypted = settings.Encrypted
	e.Retain, _ = settings.Option(catalog.RetentionKey)
	e.Published = settings.Retired() == catalog.Published
	if err := s.Catalog.CheckLive(); err != nil && !e.Published {
		return err
	}
	e.Outdated = strings.HasPrefix(e.Format, "0.")
	if e.Outdated {
		return nil
	}
	if err := s.Catalog.CheckFormat(ctx); err != nil {
		return err
	}
	e.Misplaced = s.CheckDataPath(ctx, true)
	return ctx.Err()
}

// IsRelative reports whether each client resolves the data path against its own working directory.
func (e *Existing) IsRelative() bool { return storage.IsRelative(e.DataPath) }

// FullDataPath is where the data path leads from the working directory.
func (e *Existing) FullDataPath() string { return fullFolder(e.DataPath) }

func fullFolder(path string) string {
	if full, err := storage.Absolute(path); err == nil {
		path = full
	}
	return strings.TrimRight(path, "/") + "/"
}

// Match refuses the options for a new lake that this one does not have.
func (e *Existing) Match(options ducklake.CreateOptions) error {
	const already, other = "there is already a lake at %s, and ", "or name another catalog with %s"
	if options.DataPath != "" && storage.Canonical(fullFolder(options.DataPath)) != storage.Canonical(e.FullDataPath()) {
		return problem.New(already+"its data path is %s", e.Catalog, e.DataPath).
			Hint("leave out %s to use that lake, "+other, remedy.DataPath, remedy.Catalog)
	}
	if options.Encrypted && !e.Encrypted {
		return problem.New(already+"it is not encrypted", e.Catalog).
			Hint("only a new lake can be encrypted; use that one as it is, "+other, remedy.Catalog)
	}
	if options.Retain == nil {
		return nil
	}
	if retain, err := units.ParseDuration(e.Retain); err == nil && retain == *options.Retain {
		return nil
	}
	keeps := "all history"
	if e.Retain != "" {
		keeps = "history for " + e.Retain
	}
	return problem.New(already+"it keeps %s", e.Catalog, keeps).
		Hint("leave out %s to use that lake, and then run `lakectl options set %s '%s'`",
			remedy.Retain, catalog.RetentionKey, units.FormatDuration(*options.Retain))
}

// catalogEndings are those of the files in which [FindInFolder] looks.
var catalogEndings = []string{".ducklake", ".sqlite", ".sqlite3", ".duckdb", ".db"}

// FindInFolder returns the live lakes whose catalogs are files in a folder. It fails on a file that may be one and cannot be read.
func FindInFolder(ctx context.Context, dir string, options ducklake.Options) ([]*Existing, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var found []*Existing
	for _, entry := range entries {
		path, err := filepath.Abs(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(catalogEndings, strings.ToLower(filepath.Ext(path))) || !catalog.IsDatabaseFile(path) {
			continue
		}
		lake, err := FindExisting(ctx, path, options)
		switch {
		case errors.Is(err, problem.ErrNotFound), errors.Is(err, ErrReadOnly):
		case err != nil:
			return nil, errUndecided(entry.Name(), err)
		case !lake.Published:
			found = append(found, lake)
		}
	}
	return found, nil
}

func errUndecided(name string, cause error) error {
	hint := "to create a lake beside it, name the new catalog with " + remedy.Catalog.String()
	if first := problem.HintOf(cause); first != "" {
		hint = first + "; or, " + hint
	}
	return problem.New("%s may be a lake to adopt, but %v", name, cause).Hint("%s", hint).Because(cause)
}
