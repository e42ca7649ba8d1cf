package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// DefaultKeep is how long a backup's files are held unless [BackupOptions] say otherwise.
const DefaultKeep = 7 * 24 * time.Hour

// BackupOptions say where a backup goes.
type BackupOptions struct {
	// Destination is a file or an object. One that is a folder, or ends in a slash, gets a file named by the time.
	Destination string
	// Keep is how long cleanup must leave the files that the backup names. With zero, nothing is held and the lake may be read-only.
	Keep *time.Duration
}

// Backup is a copy of the catalog in one DuckDB file. It does not hold the data files, only their names.
type Backup struct {
	Destination string `json:"destination"`
	Contents
	// Replaces means that an earlier backup of the same lake is at the destination.
	Replaces bool `json:"replaces"`
	// HasKeys means that the backup holds the keys of an encrypted lake.
	HasKeys bool `json:"has_keys"`
	// HoldID and KeepUntil are nil if nothing is held.
	HoldID    *string    `json:"hold_id"`
	KeepUntil *time.Time `json:"keep_until"`

	session   *session.Session
	created   time.Time
	condition storage.Condition
}

// PlanBackup checks that the destination is vacant, or an earlier backup of this lake.
func PlanBackup(ctx context.Context, lake *ducklake.Lake, options BackupOptions) (*Backup, error) {
	s := session.Of(lake)
	keep := DefaultKeep
	if options.Keep != nil {
		keep = *options.Keep
	}
	if keep < 0 || options.Destination == "" {
		return nil, problem.Usage("a backup needs a destination, and a time to keep its files that is not negative").
			Hint("try `lakectl backup backups/ --keep 7d`")
	}
	if err := s.Catalog.CheckLive(); err != nil {
		return nil, err
	}
	b := &Backup{session: s, HasKeys: s.Catalog.Settings.Encrypted, condition: storage.Condition{IfAbsent: true}}
	var lakeID string
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if b.created, err = tx.Now(ctx); err != nil {
			return err
		}
		if lakeID, err = tx.Lake().ID(ctx); err != nil {
			return err
		}
		return b.read(ctx, tx)
	})
	if err != nil {
		return nil, err
	}
	if keep > 0 {
		b.KeepUntil = new(b.created.Add(keep))
	}
	if b.Destination, err = storage.Absolute(options.Destination); err != nil {
		return nil, err
	}
	info, err := os.Stat(b.Destination)
	if err == nil && info.IsDir() || strings.HasSuffix(options.Destination, "/") {
		name := fmt.Sprintf("lake-%s-%d.ducklake", b.created.UTC().Format("20060102T150405Z"), b.SnapshotID)
		b.Destination = storage.Join(b.Destination, name)
	}
	b.Replaces, b.condition, err = checkReplaceable(ctx, s, b.Destination, catalog.Backup, lakeID)
	return b, err
}

// checkReplaceable admits a path that is vacant or holds a copy of this lake of the given kind,
// and returns the condition under which it is still as it was found.
func checkReplaceable(
	ctx context.Context, s *session.Session, path string, kind catalog.Retirement, lakeID string,
) (exists bool, _ storage.Condition, _ error) {
	refusal := problem.New("%s exists, and is not a %s copy of this lake", path, kind).Hint("choose another destination")
	if storage.Canonical(path) == storage.Canonical(s.Catalog.Location.Home()) {
		return true, storage.Condition{}, refusal
	}
	object, err := s.Storage.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, storage.Condition{IfAbsent: true}, nil
	}
	if err != nil {
		return false, storage.Condition{}, err
	}
	isCopy, err := isCopyOf(ctx, s.Config.Engine, path, kind, lakeID)
	// A failure to reach it says nothing of what it is.
	class := failure.Of(err)
	unreached := ctx.Err() != nil || errors.Is(err, problem.ErrBusy) || class == failure.Transient || class == failure.Denied
	switch {
	case err != nil && unreached:
		return true, storage.Condition{}, err
	case err != nil || !isCopy: // the cause is not kept, or its kind would pass for the command's
		return true, storage.Condition{}, refusal
	}
	return true, storage.Condition{IfMatch: object.ETag}, nil
}

func isCopyOf(ctx context.Context, config engine.Config, path string, kind catalog.Retirement, lakeID string) (is bool, err error) {
	location, err := catalog.ParseLocation(path, "")
	if err != nil {
		return false, err
	}
	err = withSession(ctx, session.Config{Location: location, Engine: config}, func(there *session.Session) error {
		id, err := readLakeID(ctx, there.Catalog)
		is = id == lakeID && there.Catalog.Settings.Retired() == kind
		return err
	})
	return is, err
}

// Apply writes the backup, while other clients go on. The file appears whole, and only once its data files are held.
func (b *Backup) Apply(ctx context.Context) error {
	s := b.session
	var files sizes
	d, err := takeDump(ctx, s, func(tx *catalog.Tx) (err error) {
		if files, err = namedFiles(ctx, tx); err != nil {
			return err
		}
		return b.read(ctx, tx)
	})
	if err != nil {
		return err
	}
	defer d.remove()
	hold := state.Hold{ID: uuid.NewString()[:8], Purpose: state.BackupPurpose, Target: b.Destination, Created: b.created}
	if b.KeepUntil == nil {
		return b.write(ctx, d, hold, files)
	}
	hold.Until = *b.KeepUntil
	// A failed backup needs no hold, and neither does one that has been replaced.
	if err := b.holdAndWrite(ctx, d, hold, files); err != nil {
		return errors.Join(err, releaseWhere(context.WithoutCancel(ctx), s, func(other state.Hold) bool { return other.ID == hold.ID }))
	}
	b.HoldID = &hold.ID
	return releaseWhere(context.WithoutCancel(ctx), s, func(other state.Hold) bool {
		return b.Replaces && other.Purpose == state.BackupPurpose && other.Target == hold.Target && other.Created.Before(hold.Created)
	})
}

func (b *Backup) holdAndWrite(ctx context.Context, d *dump, hold state.Hold, files sizes) error {
	if err := holdFiles(ctx, b.session, hold, files); err != nil {
		return err
	}
	return b.write(ctx, d, hold, files)
}

func (b *Backup) write(ctx context.Context, d *dump, hold state.Hold, files sizes) error {
	err := withSession(ctx, d.config, func(copied *session.Session) error {
		return copied.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
			// A lake restored from the backup must go on holding its files.
			if b.KeepUntil != nil {
				if err := state.AddHold(ctx, tx, hold, files.paths()); err != nil {
					return err
				}
			}
			return tx.Lake().Retire(ctx, catalog.Backup, "")
		})
	})
	if err != nil {
		return err
	}
	return b.upload(ctx, d)
}

func (b *Backup) upload(ctx context.Context, d *dump) error {
	if err := session.Upload(ctx, b.session.Storage, d.path(), b.Destination, b.condition); err != nil {
		return explainRace(b.Destination, err)
	}
	if !b.HasKeys || !storage.IsLocal(b.Destination) {
		return nil
	}
	return os.Chmod(b.Destination, 0o600)
}

func explainRace(path string, err error) error {
	if errors.Is(err, storage.ErrConditionFailed) {
		return problem.New("another process wrote %s meanwhile", path).Hint("run the command again").Kind(problem.ErrBusy)
	}
	return err
}

// holdFiles keeps files from cleanup, and makes sure that none went between the read that named them and the hold.
func holdFiles(ctx context.Context, s *session.Session, hold state.Hold, files sizes) error {
	var named sizes
	err := s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		if named, err = namedFiles(ctx, tx); err != nil {
			return err
		}
		return state.AddHold(ctx, tx, hold, files.paths())
	})
	if err != nil {
		return err
	}
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	return checkNotCleaned(ctx, s.Storage, slices.DeleteFunc(files.paths(), named.has))
}

// checkNotCleaned takes the files that the catalog let go of before they were held.
func checkNotCleaned(ctx context.Context, store *storage.Client, released []string) error {
	gone, err := absent(ctx, store, released)
	if err != nil || len(gone) == 0 {
		return err
	}
	return problem.New("a cleanup deleted %s while the catalog was being copied", some(gone)).
		Hint("run the command again").Kind(problem.ErrConflict)
}
