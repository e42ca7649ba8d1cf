package lifecycle

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Upgrade takes a catalog from an older format to the one that lakectl creates. Older clients cannot open it afterwards.
type Upgrade struct {
	Catalog string `json:"catalog"`
	From    string `json:"from_format"`
	To      string `json:"to_format"`
	Contents
	// Backup is a file beside the catalog, or a schema in its database. It is empty if there is nothing to do.
	Backup string `json:"backup"`

	config session.Config
	// migration is what the rehearsal did to a copy of a served catalog.
	migration catalog.Migration
}

// PlanUpgrade takes a location, since ducklake.Open refuses an older format. A
// catalog that is a file or is served is upgraded in a temporary copy, to see that it works.
func PlanUpgrade(ctx context.Context, location string, options ducklake.Options) (*Upgrade, error) {
	config, err := session.Options(options).Config(location)
	if err != nil {
		return nil, err
	}
	config.Writable, config.AnyFormat = false, true
	u := &Upgrade{Catalog: config.Location.String(), To: catalog.FormatVersion, config: config}
	err = withSession(ctx, config, func(s *session.Session) error {
		u.From = s.Catalog.Settings.Version
		if !strings.HasPrefix(u.From, "0.") {
			u.To = u.From
			if err := s.Catalog.CheckFormat(ctx); err != nil {
				return err
			}
		}
		return s.Catalog.Read(ctx, func(tx *catalog.Tx) error { return u.read(ctx, tx) })
	})
	if err != nil || u.From == u.To {
		return u, err
	}
	if u.Backup, err = config.Location.UpgradeBackup(time.Now()); err != nil {
		return nil, err
	}
	if config.Location.Home() == "" && !u.replays() {
		return u, nil
	}
	return u, u.rehearse(ctx)
}

// replays reports whether the extension must migrate a copy, whose statements are then repeated in one transaction.
func (u *Upgrade) replays() bool { return u.config.Location.CommitsEachStatement() }

func (u *Upgrade) rehearse(ctx context.Context) error {
	dir, err := os.MkdirTemp(u.config.Engine.TempDir, "lakectl-upgrade-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	trial := u.config
	trial.Writable = true
	if trial.Location, err = u.copyToTry(ctx, filepath.Join(dir, "catalog")); err != nil {
		return problem.During("copy the catalog to try the upgrade", err)
	}
	return withSession(ctx, trial, func(s *session.Session) error { return u.migrate(ctx, s) })
}

func (u *Upgrade) copyToTry(ctx context.Context, path string) (catalog.Location, error) {
	if u.replays() {
		err := withSession(ctx, u.config, func(s *session.Session) error { return s.Catalog.CopyServed(ctx, path) })
		return catalog.LocalDuckDB(path), err
	}
	if err := u.copyFile(ctx, path); err != nil {
		return catalog.Location{}, err
	}
	return u.config.Location.Draft(path).Pulled(path), nil
}

// copyFile copies a catalog file that this process has closed, and the log that goes with it.
func (u *Upgrade) copyFile(ctx context.Context, to string) error {
	store, home := storage.New(), u.config.Location.Home()
	if err := store.Copy(ctx, home, to); err != nil {
		return err
	}
	for _, log := range catalog.LogSuffixes {
		if err := store.Copy(ctx, home+log, to+log); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (u *Upgrade) migrate(ctx context.Context, s *session.Session) error {
	var before, after Contents
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error { return before.read(ctx, tx) }); err != nil {
		return err
	}
	var err error
	if u.replays() { // and so this is its copy
		u.migration, err = s.Catalog.RecordUpgrade(ctx)
	} else {
		err = s.Catalog.Upgrade(ctx)
	}
	if ctx.Err() != nil || errors.Is(err, problem.ErrBusy) {
		return err
	}
	if err != nil {
		return problem.New("the extension cannot upgrade this catalog from format %s, and it is as it was: %v", u.From, err).
			Hint("copy the tables to a new lake with the DuckDB version that wrote it").Because(err)
	}
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error { return after.read(ctx, tx) }); err != nil || before == after {
		return err
	}
	return problem.New("the upgrade changed the number of snapshots, tables or files").
		Hint("go back to %s, if it exists", u.Backup).Kind(problem.ErrUnsound)
}

// replay repeats the rehearsal on the server.
func (u *Upgrade) replay(ctx context.Context, s *session.Session) error {
	return s.Catalog.Write(ctx, func(tx *catalog.Tx) error {
		var before, after Contents
		if err := before.read(ctx, tx); err != nil {
			return err
		}
		err := tx.Lake().Migrate(ctx, u.migration)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return problem.New("the server cannot upgrade this catalog from format %s, and it is as it was: %v", u.From, err).
				Hint("stop the server, and upgrade its file").Because(err)
		}
		if err := after.read(ctx, tx); err != nil || before == after {
			return err
		}
		return problem.New("the upgrade would change the number of snapshots, tables or files, so the catalog is as it was").
			Hint("copy the tables to a new lake with the DuckDB version that wrote it").Kind(problem.ErrUnsound)
	})
}

// Apply makes the backup, and then migrates the catalog in one transaction.
func (u *Upgrade) Apply(ctx context.Context) error {
	if u.From == u.To {
		return nil
	}
	config := u.config
	config.Writable = true
	isFile := config.Location.Home() != ""
	if isFile {
		// Opening it for writing shows that no other process has a DuckDB file open, and empties its log.
		if err := withSession(ctx, config, func(*session.Session) error { return nil }); err != nil {
			return err
		}
		if err := u.copyFile(ctx, u.Backup); err != nil {
			return err
		}
	}
	return withSession(ctx, config, func(s *session.Session) error {
		if !isFile {
			if err := s.Catalog.CopySchema(ctx, u.Backup); err != nil {
				return err
			}
		}
		if u.replays() {
			return u.replay(ctx, s)
		}
		return u.migrate(ctx, s)
	})
}
