package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// ListBackups reads every file in a folder, or one file, and looks for the data files of each backup. It needs no catalog.
// The newest comes first. A file that could not be read or checked is [BackupUnchecked], and does not stop the others.
func ListBackups(ctx context.Context, destination string, options ducklake.Options, progress Progress) ([]*StoredBackup, error) {
	config, err := session.Options(options).Engine()
	if err != nil {
		return nil, err
	}
	s, err := openShelf(ctx, destination, config)
	if err != nil {
		return nil, err
	}
	data := dataPaths{}
	all := s.backups
	s.backups = nil
	for i, b := range all {
		if progress != nil {
			progress(i, len(all))
		}
		switch err := s.check(ctx, b, data); {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, errRemoved):
			continue
		case err != nil && !errors.Is(err, errNotABackup):
			b.Status, b.Detail = BackupUnchecked, err.Error()
		}
		s.backups = append(s.backups, b)
	}
	s.sort()
	return s.backups, nil
}

func (s *shelf) check(ctx context.Context, b *StoredBackup, data dataPaths) error {
	o, err := s.open(ctx, b, true)
	if err != nil {
		return err
	}
	defer o.close()
	files, missing, err := data.findMissing(ctx, o.Session)
	if err != nil {
		return err
	}
	b.Status, b.Files, b.MissingFiles = BackupOK, new(int64(files)), new(int64(len(missing)))
	if len(missing) > 0 {
		b.Status, b.Detail = BackupFilesMissing, "it lacks "+some(missing)
	}
	return nil
}

// dataPaths has the listing of each data path, which many backups share.
type dataPaths map[string]sizes

// findMissing asks for each file that the listing lacks, so only the store's own word makes one missing.
func (known dataPaths) findMissing(ctx context.Context, s *session.Session) (files int, missing []string, _ error) {
	named, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (sizes, error) { return namedFiles(ctx, tx) })
	if err != nil || len(named) == 0 {
		return 0, nil, err
	}
	dataPath := s.DataPath()
	if known[dataPath] == nil && storage.Listable(dataPath) {
		if known[dataPath], err = listSizes(ctx, s.Storage, dataPath); err != nil {
			return 0, nil, err
		}
	}
	missing, err = absent(ctx, s.Storage, slices.DeleteFunc(named.paths(), known[dataPath].has))
	if err == nil && len(missing) == len(named) && storage.IsRelative(dataPath) {
		err = problem.New("the lake's data path %s is relative, and its files are not below this directory", dataPath).
			Hint("run the command from the directory in which the lake was created")
	}
	return len(named), missing, err
}
