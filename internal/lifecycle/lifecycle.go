// Package lifecycle backs up, publishes, upgrades and moves lakes.
//
// Each operation is a plan, which reads and changes nothing, and the plan's
// Apply. The plan is the report too: Apply fills in what only it can know.
package lifecycle

import (
	"context"
	"errors"
	"os"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// ErrReadOnly means that a lake cannot be opened for writing: it is a backup, a
// published or superseded catalog, or on a web server. [PlanMove] makes a working lake of it.
var ErrReadOnly = catalog.ErrReadOnly

// Progress is told how many of the files that are being copied are done. It may be nil.
type Progress func(done, total int)

// dump is a private copy of a catalog, in a DuckDB file.
type dump struct {
	dir    string
	config session.Config
}

// takeDump copies one consistent state of the lake's catalog, on which it also calls inspect.
func takeDump(ctx context.Context, s *session.Session, inspect func(*catalog.Tx) error) (*dump, error) {
	dir, err := os.MkdirTemp(s.Config.Engine.TempDir, "lakectl-copy-")
	if err != nil {
		return nil, err
	}
	d := &dump{dir: dir}
	if d.config, err = s.Dump(ctx, dir, inspect); err != nil {
		d.remove()
		return nil, err
	}
	return d, nil
}

func (d *dump) path() string { return d.config.Location.Path }
func (d *dump) remove()      { _ = os.RemoveAll(d.dir) }

func withEngine(config engine.Config, work func(*engine.Engine) error) error {
	e, err := engine.Open(config)
	if err != nil {
		return err
	}
	return errors.Join(work(e), e.Close())
}

func withSession(ctx context.Context, config session.Config, work func(*session.Session) error) error {
	s, err := session.Open(ctx, config)
	if err != nil {
		return err
	}
	if err := work(s); err != nil {
		_ = s.Close() // the first failure is the one to tell
		return err
	}
	return s.Close()
}

// Contents sums up a catalog.
type Contents struct {
	// SnapshotID is the newest snapshot.
	SnapshotID int64 `json:"snapshot_id"`
	Snapshots  int64 `json:"snapshots"`
	Tables     int64 `json:"tables"`
	// Files and Bytes count the data and delete files of all snapshots.
	Files int64 `json:"files"`
	Bytes int64 `json:"size_bytes"`
}

func (c *Contents) read(ctx context.Context, tx *catalog.Tx) error {
	contents, err := tx.Lake().Contents(ctx)
	*c = Contents(contents)
	return err
}

func readLakeID(ctx context.Context, c *catalog.Catalog) (string, error) {
	return catalog.Get(ctx, c, func(tx *catalog.Tx) (string, error) { return tx.Lake().ID(ctx) })
}

// checkIdle refuses while maintenance is running.
func checkIdle(ctx context.Context, tx *catalog.Tx) error {
	leases, err := state.Leases(ctx, tx)
	if err != nil {
		return err
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	for _, lease := range leases {
		if !lease.Dead(now) {
			return problem.New("%s is maintaining the lake", lease.Holder()).
				Hint("let it finish, and run the command again").Kind(problem.ErrBusy)
		}
	}
	return nil
}
