package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// MoveOptions say where a catalog goes.
type MoveOptions struct {
	// To is a location that holds no lake.
	To string
	// MetadataSchema is the schema there, if not the default.
	MetadataSchema string
}

// Move is a copy of a catalog to another place or backend. The data files stay where they are.
type Move struct {
	// From and To show no password.
	From string `json:"from"`
	To   string `json:"to"`
	Contents
	// Supersedes means that the source is a live catalog, which afterwards can only be read.
	// Otherwise it is a backup or the like, and the move restores it.
	Supersedes bool `json:"supersedes"`
	// OwnsData is whether the new catalog may delete files, without being told to take over.
	OwnsData bool `json:"owns_data"`
	// MissingFiles counts the files that a restored catalog names and that are gone.
	MissingFiles int `json:"missing_files"`
	// UnknownFiles counts those in the data path that a restored catalog does not name. They
	// may hold rows that were committed after the backup, so the hold HoldID keeps them from cleanup.
	UnknownFiles int     `json:"unknown_files"`
	HoldID       *string `json:"hold_id"`
	// Flush names the tables to flush before Apply. They have inlined rows that the target cannot hold.
	Flush []string `json:"flush_tables,omitempty"`

	source *session.Session
	target session.Config
	// succession is set for a recovery.
	succession *succession
	// placed means that the new catalog is there.
	placed bool
}

// PlanMove checks that the target is vacant. For Apply, a live source must be open for writing.
func PlanMove(ctx context.Context, lake *ducklake.Lake, options MoveOptions) (*Move, error) {
	return planMove(ctx, session.Of(lake), options)
}

func planMove(ctx context.Context, s *session.Session, options MoveOptions) (*Move, error) {
	location, err := catalog.ParseLocation(options.To, options.MetadataSchema)
	if err != nil {
		return nil, err
	}
	m := &Move{
		From:       s.Catalog.Location.String(),
		To:         location.StringWithSchema(),
		Supersedes: s.Catalog.Settings.Retired() == "",
		source:     s,
		target:     session.Config{Location: location, Writable: true, Engine: s.Config.Engine},
	}
	if location.Home() != "" && location.Home() == s.Catalog.Location.Home() {
		return nil, problem.Usage("the catalog is already at %s", location).Hint("give --to another location")
	}
	if err := location.CheckRestorable(); err != nil {
		return nil, err
	}
	if err := session.CheckVacant(ctx, m.target); err != nil {
		return nil, err
	}
	if m.Supersedes {
		owner, err := ownership.Check(ctx, s.Catalog, s.Storage)
		if err != nil {
			return nil, err
		}
		m.OwnsData = owner.Refusal == nil && (owner.HasMarker || isHere(s.DataPath()))
	}
	return m, s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		if err := m.findUnfit(ctx, tx); err != nil {
			return err
		}
		if err := m.read(ctx, tx); err != nil {
			return err
		}
		return m.checkNoLaterRows(ctx, tx)
	})
}

// isHere is false of a data path that may lie below another directory, or on another machine.
func isHere(dataPath string) bool {
	if !storage.IsLocal(dataPath) {
		return true
	}
	_, err := os.Stat(dataPath)
	return err == nil && !storage.IsRelative(dataPath)
}

// checkNoLaterRows refuses a copy whose files hold changes of snapshots that it lacks. New commits would take those ids, and show them.
func (m *Move) checkNoLaterRows(ctx context.Context, tx *catalog.Tx) error {
	later, err := tx.Files().CountLaterThan(ctx, m.SnapshotID)
	if err != nil || later == 0 {
		return err
	}
	return problem.New("%s of the catalog hold changes from after its newest snapshot, which a working lake would come to show",
		units.Plural(later, "file")).
		Hint("`lakectl publish` it to another folder, which leaves them out, and use that copy")
}

// findUnfit fills in Flush, and refuses inlined rows that the target cannot hold and no flush can move.
func (m *Move) findUnfit(ctx context.Context, tx *catalog.Tx) error {
	tables, err := tx.Inlined().UnfitFor(ctx, m.target.Location)
	m.Flush = nil
	for _, table := range tables {
		switch {
		case !m.Supersedes:
			return m.errUnfit(table.String()).Hint("restore it to a DuckDB file first, and move that")
		case table.End.Valid:
			return m.errUnfit("the dropped table "+table.String()).
				Hint("expire the snapshots before %d, which dropped it, or move to a DuckDB catalog", table.End.V)
		}
		m.Flush = append(m.Flush, table.String())
	}
	return err
}

func (m *Move) errUnfit(table string) *problem.Error {
	return problem.New("%s has inlined rows, and %s", table, m.target.Location.InliningLimits())
}

// Apply copies the catalog, verifies the copy, and retires a live source. If the source
// changes meanwhile, it leaves all as it was and fails with ducklake.ErrConflict.
func (m *Move) Apply(ctx context.Context) error {
	s := m.source
	if m.Supersedes && !s.Config.Writable {
		return problem.Usage("the lake was opened read-only").Hint("open it with Options.Writable")
	}
	var before string
	d, err := takeDump(ctx, s, func(tx *catalog.Tx) (err error) {
		if before, err = fingerprint(ctx, tx); err != nil {
			return err
		}
		if err := m.findUnfit(ctx, tx); err != nil {
			return err
		}
		if len(m.Flush) > 0 {
			return m.errUnfit(m.Flush[0]).Hint("`lakectl flush --table` moves them to files, or says why they stay")
		}
		return m.read(ctx, tx)
	})
	if err != nil {
		return err
	}
	defer d.remove()
	if !m.target.Location.HoldsNUL() {
		if err := forgetBoundsWithNUL(ctx, d); err != nil {
			return err
		}
	}

	// The source is retired before the target exists. A crash in between leaves
	// one catalog to copy again, and never two that each take the other's files for orphans.
	retired := false
	var run state.Run
	err = m.restore(ctx, d, func(tx *catalog.Tx) (err error) {
		if run, err = m.enliven(ctx, tx); err != nil || !m.Supersedes {
			return err
		}
		failpoint.Reach(ctx, failpoint.CatalogCopied)
		if err := s.Catalog.WriteLocked(ctx, func(source *catalog.Tx) error { return m.supersede(ctx, source, before) }); err != nil {
			return err
		}
		retired = true
		return s.Catalog.Sync(ctx)
	})
	// From here on an interruption would only leave the switch half made.
	ctx = context.WithoutCancel(ctx)
	if err != nil && retired && session.CheckVacant(ctx, m.target) == nil {
		return errors.Join(err, s.Catalog.Write(ctx, func(tx *catalog.Tx) error { return tx.Lake().Revive(ctx) }))
	}
	if err != nil {
		return err
	}
	m.placed = true
	return withSession(ctx, m.target, func(target *session.Session) error { return m.handOver(ctx, target, run) })
}

func forgetBoundsWithNUL(ctx context.Context, d *dump) error {
	return withSession(ctx, d.config, func(copied *session.Session) error {
		return copied.Catalog.Write(ctx, func(tx *catalog.Tx) error { return tx.Stats().ForgetBoundsWithNUL(ctx) })
	})
}

func (m *Move) restore(ctx context.Context, d *dump, finish func(*catalog.Tx) error) error {
	build := func(location catalog.Location) error {
		return withEngine(m.target.Engine, func(e *engine.Engine) error { return catalog.Restore(ctx, e, location, d.path(), finish) })
	}
	if m.target.Location.Home() == "" {
		return build(m.target.Location)
	}
	return session.Place(ctx, m.source.Storage, m.target, build)
}

// enliven makes the copy a working catalog, with a run in its log that the source lacks.
func (m *Move) enliven(ctx context.Context, tx *catalog.Tx) (run state.Run, err error) {
	if err := tx.Lake().Revive(ctx); err != nil {
		return run, err
	}
	if m.source.Catalog.Settings.Retired() == catalog.Published {
		if err := tx.Options().SetDataPath(ctx, m.source.DataPath()); err != nil {
			return run, err
		}
	}
	if err := state.ForgetLeases(ctx, tx); err != nil {
		return run, err
	}
	if err := state.ForgetBackups(ctx, tx); err != nil {
		return run, err
	}
	if m.succession != nil { // No kill must leave the catalog without this hold.
		if err := m.holdUnknown(ctx, tx, m.succession.unknown); err != nil {
			return run, err
		}
	}
	if run, err = state.StartRun(ctx, tx, state.MoveCommand, ""); err != nil {
		return run, err
	}
	if err := state.SetLastMove(ctx, tx, run.ID); err != nil {
		return run, err
	}
	return run, state.FinishRun(ctx, tx, run.ID, state.Succeeded, state.CopiedFrom+m.From)
}

// fingerprint changes with every commit, expiry, option, tag and hold.
func fingerprint(ctx context.Context, tx *catalog.Tx) (string, error) {
	lake, err := tx.Lake().Fingerprint(ctx)
	if err != nil {
		return "", err
	}
	tags, err := state.Tags(ctx, tx)
	if err != nil {
		return "", err
	}
	holds, err := state.Holds(ctx, tx)
	return fmt.Sprint(lake, tags, holds), err
}

func (m *Move) supersede(ctx context.Context, source *catalog.Tx, before string) error {
	if err := checkIdle(ctx, source); err != nil {
		return err
	}
	now, err := fingerprint(ctx, source)
	if err != nil {
		return err
	}
	if now != before {
		return problem.New("the lake changed while its catalog was being copied, so nothing was moved").
			Hint("stop its writers, and run the command again").Kind(problem.ErrConflict)
	}
	return source.Lake().Retire(ctx, catalog.Superseded, m.To)
}
