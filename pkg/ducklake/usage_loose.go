package ducklake

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// looseFiles are those that only the queue or a hold names. The catalog has neither their tables nor their sizes.
type looseFiles struct {
	paths []string
	held  map[string]bool
}

func readLooseFiles(ctx context.Context, tx *catalog.Tx, held []string) (looseFiles, error) {
	queue, err := tx.Queue().List(ctx)
	if err != nil {
		return looseFiles{}, err
	}
	loose := looseFiles{paths: slices.Clone(held), held: make(map[string]bool, len(held))}
	for _, file := range held {
		loose.held[file] = true
	}
	for _, file := range queue {
		loose.paths = append(loose.paths, file.Path)
	}
	loose.paths, err = inventory.WithoutRows(ctx, tx, loose.paths)
	return loose, err
}

// noTable is the id of no table.
const noTable = -1

func (l *Lake) tallyLoose(ctx context.Context, tally *usageTally, loose looseFiles) error {
	folders := tableFolders(tally.last)
	tables := map[string]int64{}
	for _, file := range loose.paths {
		if table := tableOfFile(folders, file); tally.covers(table) {
			tables[file] = table
		}
	}
	sizes, err := fileSizes(ctx, session.Of(l).Storage, l.DataPath(), slices.Collect(maps.Keys(tables)))
	if err != nil {
		return problem.During("find the sizes of the queued and held files", err)
	}
	for file, size := range sizes {
		usage := Usage{Files: 1, Queued: size}
		if loose.held[file] {
			usage = Usage{Files: 1, Held: size}
		}
		if strings.HasPrefix(file, l.DataPath()) {
			tally.Reclaimable.Cleanup += usage.Queued
		} else {
			usage.External = size
		}
		tally.add(tables[file], "", usage)
	}
	return nil
}

// tableFolders gives a folder that tables share to the newest of them.
func tableFolders(tables map[int64]catalog.Table) map[string]int64 {
	folders := map[string]int64{}
	for id, table := range tables {
		folders[table.Dir] = max(folders[table.Dir], id)
	}
	return folders
}

// tableOfFile goes by the folder that a file, or its partition's folder, lies in.
func tableOfFile(folders map[string]int64, file string) int64 {
	for dir := storage.Parent(file); ; dir = storage.Parent(dir) {
		if table, known := folders[dir]; known {
			return table
		}
		if !strings.Contains(path.Base(dir), "=") {
			return noTable
		}
	}
}

// mostAskedSingly is the number of files in a bucket above which a listing takes fewer requests, as a rule.
const mostAskedSingly = 20

// fileSizes leaves out the files that are gone.
func fileSizes(ctx context.Context, store *storage.Client, dataPath string, files []string) (map[string]int64, error) {
	sizes := make(map[string]int64, len(files))
	lists := len(files) > mostAskedSingly && !storage.IsLocal(dataPath) && storage.Listable(dataPath)
	toList := map[string]bool{}
	for _, file := range files {
		if lists && strings.HasPrefix(file, dataPath) {
			toList[file] = true
			continue
		}
		object, err := store.Stat(ctx, file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		sizes[file] = object.Size
	}
	if len(toList) == 0 {
		return sizes, nil
	}
	for object, err := range store.List(ctx, commonFolder(toList)) {
		if err != nil {
			return nil, err
		}
		if toList[object.Path] {
			sizes[object.Path] = object.Size
		}
	}
	return sizes, nil
}

// commonFolder takes files that lie in one bucket.
func commonFolder(files map[string]bool) (dir string) {
	for file := range files {
		if dir == "" {
			dir = storage.Parent(file)
		}
		for !strings.HasPrefix(file, dir) {
			dir = storage.Parent(dir)
		}
	}
	return dir
}
