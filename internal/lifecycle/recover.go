package lifecycle

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// RecoverOptions say which backup becomes a catalog, and where.
type RecoverOptions struct {
	// Options are for the engine.
	ducklake.Options
	Target MoveOptions
	// Destination is a folder of backups, or one backup.
	Destination string
	// At, if set, rules out later backups.
	At *time.Time
	// LakeID, or its last 8 digits, chooses among the lakes of a folder.
	LakeID string
	// TakeOver is the user's word that the lost catalog is out of use, where that cannot be seen from here.
	TakeOver bool
}

// Recovery is a working catalog made from a backup. The caller closes it.
type Recovery struct {
	Backup     string          `json:"backup"`
	BackupTime time.Time       `json:"backup_time"`
	Skipped    []SkippedBackup `json:"skipped_backups"`
	// To shows no password. Catalog is the same without the schema, as --catalog takes it.
	To       string `json:"to"`
	Catalog  string `json:"-"`
	DataPath string `json:"data_path"`
	Contents
	// Recovered means that the new catalog is there, also if Apply has failed since.
	Recovered bool `json:"recovered"`
	// OwnsData is whether the new catalog may delete files. It is nil until Apply.
	OwnsData *bool `json:"owns_data"`
	// MissingFiles counts the files that the backup names and that are gone.
	MissingFiles int `json:"missing_files"`
	Newer
	// HoldID keeps the newer files from cleanup. It is nil if there are none.
	HoldID *string `json:"hold_id"`
	// Loadable is false for a format that lakectl's SQL cannot write to.
	Loadable bool `json:"-"`

	backup *openBackup
	move   *Move
}

// PlanRecovery chooses the backup, reads all of it, and holds it against the data path.
func PlanRecovery(ctx context.Context, options RecoverOptions) (*Recovery, error) {
	config, err := session.Options(options.Options).Engine()
	if err != nil {
		return nil, err
	}
	s, err := openShelf(ctx, options.Destination, config)
	if err != nil {
		return nil, err
	}
	r := &Recovery{Skipped: []SkippedBackup{}}
	chosen, backup, err := r.choose(ctx, s, options)
	if err != nil {
		return nil, err
	}
	r.Backup, r.BackupTime, r.backup = chosen.Path, chosen.Time, backup
	if err := r.plan(ctx, options); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Recovery) plan(ctx context.Context, options RecoverOptions) (err error) {
	s := r.backup.Session
	if err := r.checkNoFile(ctx, options.Target); err != nil {
		return err
	}
	if r.move, err = planMove(ctx, s, options.Target); err != nil {
		return err
	}
	r.move.From = r.Backup
	r.move.target.Engine.LockWait = nil
	r.To, r.Contents = r.move.To, r.move.Contents
	r.Catalog = r.move.target.Location.String()
	r.DataPath = s.DataPath()
	r.Loadable = s.Catalog.Settings.Format().ExtensionAttaches()
	_, missing, err := dataPaths{}.findMissing(ctx, s)
	if err != nil {
		return err
	}
	r.MissingFiles = len(missing)
	unknown, err := reclaim.FindUnknown(ctx, s.Catalog, s.Storage)
	if err != nil {
		return err
	}
	r.move.succession = &succession{unknown: unknown, granted: options.TakeOver}
	r.Newer, err = examineNewer(ctx, s, unknown.Paths, r.BackupTime)
	return err
}

// checkNoFile refuses what is left of a lost catalog, which may hold commits that no backup has.
func (r *Recovery) checkNoFile(ctx context.Context, target MoveOptions) error {
	location, err := catalog.ParseLocation(target.To, target.MetadataSchema)
	if err != nil || location.Home() == "" || location.OnWeb() {
		return err
	}
	const hint = "move it away and keep it, or give --to another location"
	if _, err := r.backup.Storage.Stat(ctx, location.Home()); err == nil {
		return problem.New("%s exists, and a recovery overwrites nothing", location).Hint(hint)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if location.IsFile() && catalog.HasLog(location.Path) {
		return problem.New("the write-ahead log of an earlier catalog lies beside %s, and would damage a new one", location).Hint(hint)
	}
	return nil
}

// Apply makes the catalog, which appears whole and with its hold on the newer files. Every row of it is read back.
func (r *Recovery) Apply(ctx context.Context) error {
	err := r.move.Apply(ctx)
	r.Recovered = r.move.placed
	if r.Recovered {
		r.OwnsData, r.HoldID = &r.move.OwnsData, r.move.HoldID
		r.MissingFiles = r.move.MissingFiles
	}
	return err
}

// Close lets go of the backup.
func (r *Recovery) Close() { r.backup.close() }
