package lifecycle

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// handOver gives the data path to the new catalog, or for a restore sees what is left of it.
func (m *Move) handOver(ctx context.Context, target *session.Session, run state.Run) error {
	owner, err := ownership.Check(ctx, target.Catalog, target.Storage)
	switch {
	case err != nil:
		return err
	case m.Supersedes && m.OwnsData:
		return owner.Claim(ctx, target.Catalog, target.Storage, run.ID)
	case m.Supersedes:
		return nil
	}
	m.OwnsData = owner.Refusal == nil
	files, err := catalog.Get(ctx, target.Catalog, func(tx *catalog.Tx) (sizes, error) { return namedFiles(ctx, tx) })
	if err != nil {
		return err
	}
	missing, err := absent(ctx, target.Storage, files.paths())
	if err != nil {
		return err
	}
	m.MissingFiles = len(missing)
	// Where none of its files is, there is no data path to share.
	if owner.HasMarker || len(missing) < len(files) || (len(files) == 0 && !storage.IsRelative(target.DataPath())) {
		if err := m.protectOthers(ctx, target, owner, run); failure.Of(err) == failure.Denied {
			target.Engine.Notify("The data path cannot be written to, so other catalogs will not know that this one uses it.")
		} else if err != nil {
			return problem.New("the catalog was restored, but the files of other catalogs in its data path are not protected: %v", err).
				Hint("remove the new catalog, and run the command again").Kind(problem.ErrPartial).Because(err)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return problem.New("the catalog was restored, but it names files that are gone: %s", some(missing)).
		Hint("`lakectl relocate` if the data has moved; else `lakectl check` shows which tables they belong to").Kind(problem.ErrUnsound)
}

// succession is what a recovery adds to a restore: the new catalog is meant to take the lost one's place.
type succession struct {
	unknown reclaim.Unknown
	// granted is the user's word that the former catalog is out of use.
	granted bool
}

// succeed claims the data path, if that is granted or its owner is seen to be gone.
func (m *Move) succeed(ctx context.Context, target *session.Session, owner ownership.Status, run state.Run) (claimed bool, _ error) {
	if m.succession == nil || owner.IsAnotherLakes() {
		return false, nil
	}
	runs, err := catalog.Get(ctx, target.Catalog, func(tx *catalog.Tx) ([]state.Run, error) { return state.Runs(ctx, tx) })
	if err != nil {
		return false, err
	}
	last := slices.IndexFunc(runs, func(r state.Run) bool { return r.ID != run.ID })
	sameHost := last >= 0 && runs[last].Host == run.Host
	if !m.succession.granted && !owner.OwnerIsGone(sameHost) {
		return false, nil
	}
	if err := owner.Claim(ctx, target.Catalog, target.Storage, run.ID); err != nil {
		return false, err
	}
	m.OwnsData = true
	return true, nil
}

// protectOthers keeps a restored catalog and the lake that it was copied from out of each other's way.
// Each would take the other's new files for orphans.
func (m *Move) protectOthers(ctx context.Context, target *session.Session, owner ownership.Status, run state.Run) error {
	c := target.Catalog
	if m.source.Catalog.Settings.Retired() == catalog.Published {
		return recordFork(ctx, target)
	}
	if claimed, err := m.succeed(ctx, target, owner, run); err != nil || claimed {
		return err
	}
	var unknown reclaim.Unknown
	if m.succession == nil { // A recovery holds them already.
		var err error
		if unknown, err = reclaim.FindUnknown(ctx, c, target.Storage); err != nil {
			return err
		}
	}
	err := c.WriteLocked(ctx, func(tx *catalog.Tx) error {
		if err := m.holdUnknown(ctx, tx, unknown); err != nil {
			return err
		}
		if owner.Settled {
			return state.Protect(ctx, tx)
		}
		// The original may go on writing, and a plain DuckDB's cleanup knows of no owner.
		return state.SetForeignFiles(ctx, tx, true)
	})
	if err != nil || owner.Settled {
		return err
	}
	return ownership.PostNotice(ctx, c, target.Storage)
}

func (m *Move) holdUnknown(ctx context.Context, tx *catalog.Tx, unknown reclaim.Unknown) error {
	hold, err := unknown.Hold(ctx, tx)
	if err == nil && hold != "" {
		m.UnknownFiles = len(unknown.Paths)
		m.HoldID = &hold
	}
	return err
}

// recordFork keeps a later publication from deleting the files of a copy that has become a working lake's data path.
func recordFork(ctx context.Context, target *session.Session) error {
	if strings.HasPrefix(strings.ToLower(target.DataPath()), "http") { // which is only read
		return nil
	}
	lakeID, err := readLakeID(ctx, target.Catalog)
	if err != nil {
		return err
	}
	marker, err := ownership.ReadMarker(ctx, target.Storage, target.DataPath())
	if err != nil || marker == nil || marker.LakeID != publishedMarker(lakeID).LakeID {
		return err
	}
	return ownership.WriteMarker(ctx, target.Storage, target.DataPath(), forkedMarker(lakeID), storage.Condition{})
}
