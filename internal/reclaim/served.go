package reclaim

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// An Iceberg server writes below the data path, where its readers have access: one folder for each table, and in that
// one for each hold. It takes the hold before it writes, and never takes one up again. So no reader needs a folder without a hold.
const servedRoot = "_lakectl_iceberg/"

var servedName = regexp.MustCompile(`^` + servedRoot + `\d+/([0-9a-f]{8})/[^/]+$`)

// ServedDir is the folder that a server writes a table to under one hold.
func ServedDir(dataPath string, table int64, hold string) string {
	return TableServedDir(dataPath, table) + hold + "/"
}

// TableServedDir has what all servers have written for a table.
func TableServedDir(dataPath string, table int64) string {
	return fmt.Sprint(dataPath, servedRoot, table, "/")
}

// IsServed reports whether a server has written a file, whose path begins as the data path is spelled.
func IsServed(dataPath, path string) bool { return holdOfServed(dataPath, path) != "" }

func holdOfServed(dataPath, path string) string {
	relative, inside := strings.CutPrefix(path, dataPath)
	if match := servedName.FindStringSubmatch(relative); inside && match != nil {
		return match[1]
	}
	return ""
}

// FindServed lists what servers have written for some tables.
func FindServed(ctx context.Context, store *storage.Client, dataPath string, tables []int64) (all []storage.Object, _ error) {
	for _, table := range tables {
		files, err := listServed(ctx, store, dataPath, TableServedDir(dataPath, table))
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return all, nil
}

func listServed(ctx context.Context, store *storage.Client, dataPath, dir string) (files []storage.Object, _ error) {
	for object, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		if IsServed(dataPath, object.Path) {
			files = append(files, object)
		}
	}
	return files, nil
}

// FindAbandoned lists what servers have written under holds that have ended. The catalog must own the data path.
func FindAbandoned(ctx context.Context, c *catalog.Catalog, store *storage.Client) ([]storage.Object, error) {
	dataPath := c.Settings.DataPath
	files, err := listServed(ctx, store, dataPath, dataPath+servedRoot)
	if err != nil {
		return nil, err
	}
	return WithoutHeld(ctx, c, files)
}

// WithoutHeld leaves the abandoned ones of servers' files. It reads the holds after the listing, to know of a server that has just begun.
func WithoutHeld(ctx context.Context, c *catalog.Catalog, files []storage.Object) ([]storage.Object, error) {
	if len(files) == 0 {
		return nil, nil
	}
	holds, err := catalog.Get(ctx, c, func(tx *catalog.Tx) ([]state.Hold, error) { return state.ServeHolds(ctx, tx) })
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(files, func(file storage.Object) bool {
		id := holdOfServed(c.Settings.DataPath, file.Path)
		return slices.ContainsFunc(holds, func(h state.Hold) bool { return h.ID == id })
	}), nil
}

// DeleteServed deletes those of the files that a server has written, and returns the failures by path.
func DeleteServed(ctx context.Context, store *storage.Client, dataPath string, paths []string) map[string]error {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !IsServed(dataPath, path) })
	return store.Delete(ctx, paths)
}

// DiscardServed is [DeleteServed] for all that a hold's folder has, which then goes too.
func DiscardServed(ctx context.Context, store *storage.Client, dataPath, dir string) error {
	files, err := listServed(ctx, store, dataPath, dir)
	if err != nil {
		return err
	}
	if err := deleteAll(ctx, store, dataPath, files); err != nil {
		return err
	}
	removeEmptyFolders(dataPath, dir+"any")
	return nil
}

// DeleteAbandoned deletes what [FindAbandoned] has found, and forgets the holds that have lapsed. It returns the failures by path.
func DeleteAbandoned(ctx context.Context, c *catalog.Catalog, store *storage.Client, files []storage.Object) (map[string]error, error) {
	if len(files) == 0 {
		return nil, nil
	}
	err := c.WriteLocked(ctx, func(tx *catalog.Tx) error {
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		return state.DropLapsed(ctx, tx, now)
	})
	if err != nil {
		return nil, err
	}
	return deleteWithFolders(ctx, store, c.Settings.DataPath, files), nil
}

func deleteWithFolders(ctx context.Context, store *storage.Client, dataPath string, files []storage.Object) map[string]error {
	paths := make([]string, len(files))
	inFolder := map[string]string{}
	for i, file := range files {
		paths[i] = file.Path
		inFolder[storage.Parent(file.Path)] = file.Path
	}
	failures := DeleteServed(ctx, store, dataPath, paths)
	for _, path := range inFolder {
		removeEmptyFolders(dataPath, path)
	}
	return failures
}

func deleteAll(ctx context.Context, store *storage.Client, dataPath string, files []storage.Object) error {
	failures := deleteWithFolders(ctx, store, dataPath, files)
	if len(failures) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(failures)))
	return problem.New("%s written for Iceberg readers could not be deleted, such as %s: %v",
		units.Plural(len(failures), "file"), first, failures[first]).Hint("check the permissions").Because(failures[first])
}

// RemoveServed ends the servers' holds on some tables, and deletes what was written under them, though scans may then fail.
// A running server finds its hold gone, deletes what it has added meanwhile, and writes the table anew as the catalog has it by then.
func RemoveServed(ctx context.Context, c *catalog.Catalog, store *storage.Client, tables []int64) (files int, _ error) {
	dataPath := c.Settings.DataPath
	err := c.WriteLocked(ctx, func(tx *catalog.Tx) error {
		holds, err := state.ServeHolds(ctx, tx)
		if err != nil {
			return err
		}
		holds = slices.DeleteFunc(holds, func(h state.Hold) bool {
			return !slices.ContainsFunc(tables, func(table int64) bool { return h.Target == ServedDir(dataPath, table, h.ID) })
		})
		if len(holds) == 0 {
			return catalog.ErrUnchanged
		}
		for _, hold := range holds {
			if _, err := state.ReleaseHold(ctx, tx, hold.ID); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if err := c.Sync(ctx); err != nil {
		return 0, err
	}
	found, err := FindServed(ctx, store, dataPath, tables)
	if err != nil {
		return 0, err
	}
	if found, err = WithoutHeld(ctx, c, found); err != nil {
		return 0, err
	}
	return len(found), deleteAll(ctx, store, dataPath, found)
}
