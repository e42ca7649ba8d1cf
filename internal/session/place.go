package session

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// CheckVacant refuses a location that holds a lake, or any other file.
func CheckVacant(ctx context.Context, config Config) error {
	config.Writable, config.AnyFormat = false, true
	if config.Location.OnWeb() {
		return problem.Usage("a lake cannot be made on a web server").Hint("make it elsewhere, and use `lakectl publish`")
	}
	existing, err := Open(ctx, config)
	if errors.Is(err, problem.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(errTaken(config.Location), existing.Close())
}

func errTaken(location catalog.Location) error {
	return problem.New("there is already a lake at %s", location).Hint("use it as it is, or name another catalog")
}

// Place has build make a catalog file at a temporary location, and then gives it
// its real name, unless that is taken. The file appears whole or not at all.
func Place(ctx context.Context, store *storage.Client, config Config, build func(draft catalog.Location) error) error {
	location := config.Location
	if location.URL != "" {
		if err := CheckConditions(ctx, store, location.URL); err != nil {
			return err
		}
	}
	if location.IsFile() && catalog.HasLog(location.Path) {
		return problem.New("the write-ahead log of an earlier database lies beside %s, and would damage a new one", location).
			Hint("move it away first")
	}
	scratch, err := os.MkdirTemp(config.Engine.TempDir, "lakectl-catalog-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	draft := location.Draft(filepath.Join(scratch, "catalog"))
	if err := build(draft); err != nil {
		return err
	}
	err = Upload(ctx, store, draft.Path, location.Home(), storage.Condition{IfAbsent: true, Atomic: true})
	if errors.Is(err, storage.ErrConditionFailed) {
		return problem.New("%s exists", location).Hint("name a file that does not")
	}
	return err
}

// Upload copies a closed catalog file to its destination.
func Upload(ctx context.Context, store *storage.Client, path, destination string, condition storage.Condition) error {
	if catalog.HasLog(path) {
		return problem.New("the catalog's draft %s could not be completed", path).
			Hint("check the free space, or name another place with %s", remedy.TempDir)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = store.Put(ctx, destination, file, condition)
	return err
}
