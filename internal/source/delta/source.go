// Package delta reads Delta Lake tables for package migrate. It never writes to them.
package delta

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// Source names Delta tables.
type Source struct {
	// Tables are table folders, or folders with tables below them, on disk or in a bucket.
	Tables []string
}

// Find lists the tables, and reads none of them.
func (s Source) Find(ctx context.Context, env foreign.Env) ([]foreign.Found, error) {
	var found []foreign.Found
	for _, location := range s.Tables {
		dir, err := storage.Absolute(location)
		if err != nil {
			return nil, err
		}
		var folders []foreign.Folder
		if _, err := env.Storage.Stat(ctx, dir); err != nil || !storage.IsLocal(dir) { // a file is no table
			if folders, err = foreign.FindFolders(ctx, env.Storage, dir, logFolder, logName.MatchString); err != nil {
				return nil, err
			}
		}
		if folders == nil {
			return nil, problem.New("there is no Delta table at %s", dir).
				Hint("name a folder that holds %s, or one above it", logFolder).Kind(problem.ErrNotFound)
		}
		for _, folder := range folders {
			found = append(found, foreign.Found{
				Namespace: folder.Namespace, Name: folder.Name, Source: strings.TrimSuffix(folder.Root, "/"),
				Open: func(ctx context.Context) (foreign.Reader, error) { return open(ctx, env, folder) },
			})
		}
	}
	return found, nil
}
