package session

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// CheckDataPath refuses to work where the data path leads to other files than the lake's, or to none.
// They would seem gone, and new ones would split the lake.
func (s *Session) CheckDataPath(ctx context.Context, writing bool) error {
	if s.Catalog.ExtensionOnly() {
		return nil
	}
	if storage.IsRelative(s.DataPath()) {
		if err := s.checkDirectory(ctx, writing); err != nil {
			return err
		}
	} else if err := s.checkNotMoved(ctx, writing); err != nil {
		return err
	}
	if writing && s.Catalog.Settings.Retired() == "" {
		return s.checkSharing(ctx)
	}
	return nil
}

// checkNotMoved finds a local data path that is gone.
func (s *Session) checkNotMoved(ctx context.Context, writing bool) error {
	if !storage.IsLocal(s.DataPath()) {
		return nil
	}
	if _, err := os.Stat(s.DataPath()); failure.Of(err) != failure.NotFound {
		return nil //nolint:nilerr // whoever reads a file there reports it
	}
	if beside := s.dataBesideCatalog(ctx); beside != "" {
		return problem.New("the lake's folder was moved: its data path %s is gone, and its files are in %s", s.DataPath(), beside).
			Hint("run `lakectl relocate %s`", beside)
	}
	if !writing {
		return nil
	}
	sample, err := s.sampleOwnFiles(ctx)
	if err != nil || len(sample) == 0 {
		return err
	}
	return problem.New("the lake's data path %s is gone", s.DataPath()).
		Hint("mount it, or run `lakectl relocate` with the folder that has its files now")
}

// dataBesideCatalog returns the folder near a catalog file that has this lake's marker and ends as the data path does, or "".
// It is what moving or copying the folder of both leaves.
func (s *Session) dataBesideCatalog(ctx context.Context) string {
	location := s.Catalog.Location
	if !location.IsFile() || location.URL != "" || !storage.IsLocal(s.DataPath()) {
		return ""
	}
	lakeID, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (string, error) { return tx.Lake().ID(ctx) })
	if err != nil {
		return ""
	}
	own := storage.Canonical(s.DataPath())
	names := strings.Split(strings.Trim(own, "/"), "/")
	for i := range slices.Backward(names) {
		dir := storage.Canonical(filepath.Join(filepath.Dir(location.Path), filepath.Join(names[i:]...)))
		marker, _ := ownership.ReadMarker(ctx, s.Storage, dir) // one that cannot be read shows nothing
		if marker != nil && marker.LakeID == lakeID && marker.DataPath == own && dir != own {
			return dir
		}
	}
	return ""
}

// checkSharing comes before a catalog writes into a data path that may be another's, whose cleanup would take the new files for orphans.
func (s *Session) checkSharing(ctx context.Context) error {
	owner, err := ownership.Check(ctx, s.Catalog, s.Storage)
	if failure.Of(err) == failure.Denied { // A writer needs no right to read the marker.
		return nil
	}
	if err != nil || !errors.Is(owner.Refusal, ownership.ErrNotOwner) {
		return err
	}
	if beside := s.dataBesideCatalog(ctx); beside != "" {
		return problem.New("the lake's folder is a copy, and its data path is still the original's, %s", s.DataPath()).
			Hint("run `lakectl relocate %s`", beside)
	}
	if !s.Config.Writable {
		return nil
	}
	return ownership.PostNotice(ctx, s.Catalog, s.Storage)
}

// checkDirectory finds a working directory from which a relative data path leads elsewhere.
func (s *Session) checkDirectory(ctx context.Context, writing bool) error {
	sample, err := s.sampleOwnFiles(ctx)
	if err != nil {
		return err
	}
	for _, path := range sample {
		if _, err := s.Storage.Stat(ctx, path); failure.Of(err) != failure.NotFound {
			return err
		}
	}
	const hint = "run the command from the directory in which the lake was created, or give the lake a full path with `lakectl relocate`"
	if len(sample) > 0 {
		return problem.New("the lake's data path %s is relative, and its files are not below this directory", s.DataPath()).Hint(hint)
	}
	if writing && !s.isFirstFilesPlace() {
		return problem.New("the lake's data path %s is relative, and no file shows yet which directory it starts from", s.DataPath()).
			Hint(hint)
	}
	return nil
}

func (s *Session) sampleOwnFiles(ctx context.Context) ([]string, error) {
	const enough = 20
	return catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]string, error) { return tx.Files().NewestBelow(ctx, s.DataPath(), enough) })
}

// isFirstFilesPlace reports whether something shows that a lake without files is meant to have them below this directory.
func (s *Session) isFirstFilesPlace() bool {
	if entries, err := os.ReadDir(s.DataPath()); err == nil && len(entries) == 0 {
		return true
	}
	location := s.Catalog.Location
	if !location.IsFile() || location.URL != "" {
		return false
	}
	// The extension's default is the catalog's path as it was typed, with a suffix.
	isDefault := storage.Canonical(filepath.Clean(s.DataPath())) == storage.Canonical(location.Path+".files")
	return isDefault || storage.Canonical(".") == storage.Canonical(filepath.Dir(location.Path))
}
