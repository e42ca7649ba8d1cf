package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

var (
	versionNumber = regexp.MustCompile(`^(?:v(\d+)(?:\.gz|\.zstd)?\.metadata\.|(\d{1,7})[-.])`)
	uniqueSuffix  = regexp.MustCompile(`-[0-9a-f]{32}$`) // Trino's
)

// findAt finds the tables at a metadata file, a table's folder or a warehouse.
func (s Source) findAt(ctx context.Context, store *storage.Client, location string) ([]foreign.Found, error) {
	location, err := storage.Absolute(location)
	if err != nil {
		return nil, err
	}
	object, err := store.Stat(ctx, location)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && storage.Listable(location) {
		return nil, err
	}
	isFile := storage.Listable(location) && object.Size > 0 || metadata.FileName.MatchString(path.Base(location))
	if err == nil && isFile {
		root, ok := rootOf(location)
		if !ok {
			root = storage.Parent(location)
		}
		return []foreign.Found{s.foundAt(store, root, nil, []string{location})}, nil
	}
	dir := storage.Join(location, "")
	if !storage.Listable(dir) {
		hint, err := metadata.VersionHint(ctx, store, dir)
		if err != nil || hint == "" {
			return nil, problem.New("a web server cannot be searched for tables").
				Hint("give the URL of a *.metadata.json file").Because(err)
		}
		return []foreign.Found{s.foundAt(store, dir, nil, []string{dir + "metadata/v" + hint + ".metadata.json"})}, nil
	}
	folders, err := foreign.FindFolders(ctx, store, dir, "metadata", metadata.FileName.MatchString)
	if err != nil {
		return nil, err
	}
	if folders == nil {
		return nil, problem.New("there is no Iceberg table at %s", location).Kind(problem.ErrNotFound).
			Hint("name a *.metadata.json file, a table's folder or a warehouse folder, or a catalog with %s", remedy.IcebergCatalog)
	}
	found := make([]foreign.Found, len(folders))
	for i, folder := range folders {
		files := make([]string, len(folder.Files))
		for j, object := range folder.Files {
			files[j] = object.Path
		}
		found[i] = s.foundAt(store, folder.Root, folder.Namespace, files)
	}
	return found, nil
}

func (s Source) foundAt(store *storage.Client, root string, namespace, candidates []string) foreign.Found {
	return foreign.Found{
		Namespace: namespace, Name: uniqueSuffix.ReplaceAllString(path.Base(root), ""), Source: strings.TrimSuffix(root, "/"),
		Open: func(ctx context.Context) (foreign.Reader, error) {
			file, err := currentMetadata(ctx, store, root, candidates)
			if err != nil {
				return nil, err
			}
			return s.openFile(ctx, store, file)
		},
	}
}

func (s Source) openFile(ctx context.Context, store *storage.Client, file string) (foreign.Reader, error) {
	meta, err := metadata.Read(ctx, store, file)
	if errors.Is(err, fs.ErrNotExist) {
		err = gone(err)
	}
	if err != nil {
		return nil, err
	}
	return s.open(ctx, store, file, meta)
}

// currentMetadata picks the file with the highest version. The hint, which may lag, only settles a tie.
func currentMetadata(ctx context.Context, store *storage.Client, root string, files []string) (string, error) {
	if len(files) == 1 {
		return files[0], nil
	}
	byVersion := map[int][]string{}
	for _, file := range files {
		version := -1
		if match := versionNumber.FindStringSubmatch(path.Base(file)); match != nil {
			version, _ = strconv.Atoi(match[1] + match[2])
		}
		byVersion[version] = append(byVersion[version], file)
	}
	versions := slices.Sorted(maps.Keys(byVersion))
	newest := byVersion[versions[len(versions)-1]]
	hint, err := metadata.VersionHint(ctx, store, root)
	if err != nil {
		return "", err
	}
	for _, file := range slices.Concat(newest, byVersion[-1]) {
		if name := path.Base(file); hint != "" && (name == hint || strings.HasPrefix(name, hint+".") || name == "v"+hint+".metadata.json") {
			return file, nil
		}
	}
	ambiguous := func(a, b string) error {
		return problem.New("only a catalog can tell whether %s or %s is the table's current state", a, path.Base(b)).
			Hint("name the metadata file itself, or the catalog with %s", remedy.IcebergCatalog)
	}
	slices.Sort(newest)
	if len(newest) > 1 {
		return "", ambiguous(newest[0], newest[1])
	}
	// A table that was dropped and made again leaves two series of versions in one folder.
	for _, version := range slices.Backward(versions) {
		if rivals := byVersion[version]; len(rivals) > 1 && version >= 0 {
			ids, err := tableIDs(ctx, store, rivals)
			if err != nil {
				return "", err
			}
			if len(ids) > 1 {
				return "", ambiguous(rivals[0], rivals[1])
			}
			break
		}
	}
	return newest[0], nil
}

// tableIDs returns the UUIDs in metadata files, less those that a failed commit has left unfinished or has removed.
func tableIDs(ctx context.Context, store *storage.Client, files []string) (map[string]bool, error) {
	ids := map[string]bool{}
	for _, file := range files {
		data, err := foreign.ReadFile(ctx, store, file)
		if err != nil && failure.Of(err) != failure.NotFound {
			return nil, err
		}
		if meta, err := metadata.Decode(file, data); err == nil {
			ids[meta.UUID] = true
		}
	}
	return ids, nil
}
