package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// BackupStatus is what a file in a folder of backups has turned out to be.
type BackupStatus string

// The statuses. A failed request gives only the last.
const (
	BackupOK           BackupStatus = "ok"
	BackupFilesMissing BackupStatus = "files_missing"
	BackupDamaged      BackupStatus = "damaged"
	BackupForeign      BackupStatus = "foreign"
	BackupUnchecked    BackupStatus = "unchecked"
)

// StoredBackup is a file in a folder of backups. What is not known of it is nil or empty.
type StoredBackup struct {
	Path   string
	Size   int64
	Status BackupStatus
	// Detail says why the status is not ok.
	Detail string
	// Time is when the catalog was copied. Until the file has been opened it is what the name says, or else when it was written.
	Time       time.Time
	SnapshotID *int64
	// Lake is the end of the lake's id. Series is empty for a single backup.
	Lake, Series        string
	DataPath            string
	Files, MissingFiles *int64

	// named means that the file has a name that lakectl gives to backups.
	named bool
}

// shelf is a folder of backups, or one backup, as it is read without any catalog.
type shelf struct {
	store  *storage.Client
	engine engine.Config
	// backups are newest first.
	backups []*StoredBackup
}

// openShelf lists the files, and opens none.
func openShelf(ctx context.Context, destination string, config engine.Config) (*shelf, error) {
	dir, err := backupFolder(destination)
	if err != nil {
		return nil, err
	}
	s := &shelf{store: storage.New(), engine: config}
	for object, err := range s.store.List(ctx, dir) {
		if err != nil && !isLocalFile(dir) {
			return nil, err
		}
		if err == nil && !strings.Contains(strings.TrimPrefix(object.Path, dir), "/") && !storage.IsDraft(object.Path) {
			s.add(object)
		}
	}
	if len(s.backups) > 0 {
		s.sort()
		return s, nil
	}
	if _, err := os.Stat(storage.Canonical(dir)); storage.IsLocal(dir) && errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New("there is no folder %s", dir).Hint("name the folder that was given to --backup").Kind(problem.ErrNotFound)
	}
	if strings.HasSuffix(destination, "/") || storage.Parent(dir) == "" {
		return s, nil
	}
	object, err := s.store.Stat(ctx, strings.TrimSuffix(dir, "/"))
	if err == nil {
		s.add(object)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return s, nil
}

func isLocalFile(path string) bool {
	info, err := os.Stat(storage.Canonical(path))
	return storage.IsLocal(path) && err == nil && !info.IsDir()
}

func (s *shelf) add(object storage.Object) {
	b := &StoredBackup{Path: object.Path, Size: object.Size, Status: BackupUnchecked, Time: object.Modified.UTC()}
	if parts, ok := parseBackupName(path.Base(object.Path)); ok {
		b.named = true
		b.Time, b.SnapshotID = parts.time, &parts.snapshot
		b.Lake, b.Series = parts.lake, parts.series
	}
	s.backups = append(s.backups, b)
}

func (s *shelf) sort() {
	slices.SortFunc(s.backups, func(a, b *StoredBackup) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Path, a.Path)) })
}

// errNotABackup means that a file has been found damaged or foreign, as its status then says.
var errNotABackup = errors.New("not a usable backup")

// errRemoved means that a backup has gone since the listing, as thinning makes them do.
var errRemoved = errors.New("the backup has been removed")

func (b *StoredBackup) reject(status BackupStatus, detail string) error {
	b.Status, b.Detail = status, detail
	return errNotABackup
}

// rejectFor passes on an error that is no verdict on the file.
func (b *StoredBackup) rejectFor(err error) error {
	switch {
	case failure.Why(err) == failure.BadDatabase:
		return b.reject(BackupDamaged, "it is cut short, or fails its checksums")
	case errors.Is(err, problem.ErrBusy) && !b.named:
		return b.reject(BackupForeign, "it is a database that is in use")
	case errors.Is(err, problem.ErrNotFound) && b.named:
		return b.reject(BackupDamaged, "it holds no lake")
	case errors.Is(err, problem.ErrNotFound):
		return b.reject(BackupForeign, "it is a database that holds no lake")
	}
	return err
}

// openBackup is a backup whose catalog is attached.
type openBackup struct {
	*session.Session
	scratch string
}

func (o *openBackup) close() {
	if o.Session != nil {
		_ = o.Close() // It was only read.
	}
	if o.scratch != "" {
		_ = os.RemoveAll(o.scratch)
	}
}

// open attaches a backup and fills in its time, snapshot and lake. If whole is set it reads every row, and so finds any damage.
func (s *shelf) open(ctx context.Context, b *StoredBackup, whole bool) (*openBackup, error) {
	o := &openBackup{}
	err := s.attach(ctx, b, o)
	if err == nil {
		err = b.rejectFor(b.identify(ctx, o.Catalog, whole))
	}
	if err == nil {
		return o, nil
	}
	o.close()
	if _, statErr := s.store.Stat(ctx, b.Path); errors.Is(statErr, fs.ErrNotExist) {
		return nil, errRemoved
	}
	return nil, err
}

// attach downloads to a folder of its own, since a series would fill the cache of catalogs with copies that nobody opens again.
func (s *shelf) attach(ctx context.Context, b *StoredBackup, o *openBackup) (err error) {
	if err := s.checkHeader(ctx, b); err != nil {
		return err
	}
	local := storage.Canonical(b.Path)
	if !storage.IsLocal(b.Path) {
		if o.scratch, err = os.MkdirTemp(s.engine.TempDir, "lakectl-backup-"); err != nil {
			return err
		}
		local = filepath.Join(o.scratch, "backup.ducklake")
		if err := s.store.Copy(ctx, b.Path, local); err != nil {
			return err
		}
	}
	config := session.Config{Location: catalog.LocalDuckDB(local), AnyFormat: true, Engine: s.engine}
	config.Engine.LockWait = &engine.LockWait{} // Nothing writes to a backup.
	o.Session, err = session.Open(ctx, config)
	return b.rejectFor(err)
}

// checkHeader spares downloading what is no DuckDB file.
func (s *shelf) checkHeader(ctx context.Context, b *StoredBackup) (err error) {
	const length = 12
	var header []byte
	if b.Size >= length {
		if header, err = s.store.ReadRange(ctx, b.Path, 0, length); err != nil {
			return err
		}
	}
	switch text := string(header); {
	case strings.HasSuffix(text, "DUCK"):
		return nil
	case strings.HasSuffix(b.Path, ".ducklake") && !strings.HasPrefix(text, "SQLite"):
		return b.reject(BackupDamaged, "it does not begin as a DuckDB file does")
	}
	return b.reject(BackupForeign, "it is not a DuckDB file")
}

// identify takes the time from the newest thing in the backup, as a file's own time changes when it is copied.
func (b *StoredBackup) identify(ctx context.Context, c *catalog.Catalog, whole bool) error {
	if retired := c.Settings.Retired(); retired != catalog.Backup {
		return b.reject(BackupForeign, "it is a "+cmp.Or(string(retired), "live")+" catalog")
	}
	if err := c.CheckFormat(ctx); err != nil {
		return err
	}
	b.DataPath = c.Settings.DataPath
	return c.Read(ctx, func(tx *catalog.Tx) error {
		if whole {
			if err := tx.Lake().ReadAll(ctx); err != nil {
				return err
			}
		}
		lakeID, err := tx.Lake().ID(ctx)
		if err != nil {
			return err
		}
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return err
		}
		recorded, err := state.LastBackup(ctx, tx)
		times := []time.Time{latest.Time, recorded}
		if b.named {
			times = append(times, b.Time)
		}
		if b.Series == "" {
			b.Time = slices.MaxFunc(times, time.Time.Compare).UTC()
		}
		b.Lake, b.SnapshotID = shortID(lakeID), &latest.ID
		return err
	})
}
