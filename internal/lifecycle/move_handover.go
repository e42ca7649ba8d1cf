package lifecycle

import (
	"context"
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
		if err := m.protectOthers(ctx, target, owner); failure.Of(err) == failure.Denied {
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

// protectOthers keeps a restored catalog and the lake that it was copied from out of each other's way.
// Each would take the other's new files for orphans.
func (m *Move) protectOthers(ctx context.Context, target *session.Session, owner ownership.Status) error {
	c := target.Catalog
	if m.source.Catalog.Settings.Retired() == catalog.Published {
		return recordFork(ctx, target)
	}
	unknown, err := reclaim.FindUnknown(ctx, c, target.Storage)
	if err != nil {
		return err
	}
	var hold string
	err = c.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		if hold, err = unknown.Hold(ctx, tx); err != nil {
			return err
		}
		if owner.Settled {
			return state.Protect(ctx, tx)
		}
		// The original may go on writing, and a plain DuckDB's cleanup knows of no owner.
		return state.SetForeignFiles(ctx, tx, true)
	})
	if err != nil {
		return err
	}
	if hold != "" {
		m.UnknownFiles = len(unknown.Paths)
		m.HoldID = &hold
	}
	if owner.Settled {
		return nil
	}
	return ownership.PostNotice(ctx, c, target.Storage)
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
