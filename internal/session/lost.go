package session

import (
	"context"
	"errors"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// explainLoss words the failure to open a catalog as a loss, if the data path shows that a lake was there.
func explainLoss(ctx context.Context, store *storage.Client, location catalog.Location, cause error) error {
	missing := errors.Is(cause, problem.ErrNotFound)
	if !missing && failure.Why(cause) != failure.BadDatabase {
		return cause
	}
	dataPath := ownership.FindDataPath(ctx, store, location)
	switch {
	case dataPath == "":
		return cause
	case missing:
		return problem.New("there is no lake at %s, though %s has the files of one", location, dataPath).
			Hint("if its catalog was moved, name it with %s; if it is lost, run %s", remedy.Catalog, remedy.Recover).Because(cause)
	}
	return problem.New("the catalog %s is damaged, and %s has the files of its lake", location, dataPath).
		Hint("move the catalog away and keep it, then run %s", remedy.Recover).Because(cause)
}

// CheckNotLost refuses to make a lake at a vacant location whose former lake has left its files.
func CheckNotLost(ctx context.Context, store *storage.Client, location catalog.Location) error {
	dataPath := ownership.FindDataPath(ctx, store, location)
	if dataPath == "" {
		return nil
	}
	return problem.New("the catalog %s is missing, and %s has the files of its lake", location, dataPath).
		Hint("run %s; or, for a new lake, choose an empty folder with %s", remedy.Recover, remedy.DataPath)
}
