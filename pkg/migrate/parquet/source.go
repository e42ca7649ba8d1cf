// Package parquet reads folders of Parquet files as tables, for package migrate. It never writes to them.
package parquet

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// Source names folders of Parquet files. It is a migrate.Source.
type Source struct {
	// Tables are folders or globs, each of which is one table. Plain files, as a shell leaves of a glob, together make one more.
	Tables []string
}

// Find is for package migrate to call, and is no part of the API.
func (s Source) Find(ctx context.Context, lake *session.Session) ([]foreign.Found, error) {
	var found []foreign.Found
	var plain []storage.Object
	for _, location := range s.Tables {
		location, err := storage.Absolute(location)
		if err != nil {
			return nil, err
		}
		if object, err := lake.Storage.Stat(ctx, location); err == nil && object.Size > 0 {
			plain = append(plain, object)
			continue
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		t := &table{lake: lake, root: storage.Join(location, ""), pattern: "**"}
		if err := t.list(ctx); err != nil {
			return nil, err
		}
		if wild := strings.IndexAny(location, "*?["); wild >= 0 && t.files == nil {
			split := strings.LastIndexByte(location[:wild], '/') + 1
			t.root, t.pattern = location[:split], location[split:]
			if err := t.list(ctx); err != nil {
				return nil, err
			}
		}
		if t.files == nil {
			return nil, problem.New("there are no Parquet files at %s", location).Hint("name a folder, or a glob in quotes").Kind(problem.ErrNotFound)
		}
		found = append(found, t.found(location, path.Base(t.root)))
	}
	if plain != nil {
		found = append(found, ofFiles(lake, plain))
	}
	return found, nil
}

func ofFiles(lake *session.Session, files []storage.Object) foreign.Found {
	slices.SortFunc(files, byPath)
	t := &table{lake: lake, root: storage.Parent(files[0].Path), files: slices.CompactFunc(files, func(a, b storage.Object) bool { return a.Path == b.Path })}
	for t.root != "" && (!strings.HasPrefix(t.files[len(t.files)-1].Path, t.root) || strings.Contains(path.Base(t.root), "=")) {
		t.root = storage.Parent(t.root)
	}
	if name := path.Base(files[0].Path); len(t.files) == 1 && t.root == storage.Parent(files[0].Path) {
		t.pattern = name
		return t.found(files[0].Path, strings.TrimSuffix(name, path.Ext(name)))
	}
	t.pattern = "**"
	return t.found(t.root, path.Base(t.root))
}

func byPath(a, b storage.Object) int { return strings.Compare(a.Path, b.Path) }

func (t *table) found(source, name string) foreign.Found {
	return foreign.Found{Name: name, Source: strings.TrimSuffix(source, "/"), Open: func(context.Context) (foreign.Reader, error) { return t, nil }}
}

func (t *table) list(ctx context.Context) error {
	own := storage.Canonical(t.lake.DataPath())
	root := storage.Canonical(t.root)
	for object, err := range t.lake.Storage.List(ctx, t.root) {
		if err != nil {
			return err
		}
		relative := strings.TrimPrefix(object.Path, t.root)
		names := strings.Split(relative, "/")
		// Such a folder also holds files, and rows, that were deleted.
		if slices.Contains(names, "_delta_log") || slices.Contains(names, ".hoodie") || strings.HasSuffix(relative, ".metadata.json") && slices.Contains(names, "metadata") {
			if len(names) > 2 && t.pattern != "**" && !storage.Match(t.pattern, names[0]+"/x.parquet") {
				continue
			}
			return problem.New("%s holds a Delta, Iceberg or Hudi table, and not just Parquet files", t.root).
				Hint("use `lakectl migrate delta` or `lakectl migrate iceberg`")
		}
		switch extension := strings.ToLower(path.Ext(relative)); {
		case object.Size == 0 || slices.ContainsFunc(names, isHidden) || !storage.Match(t.pattern, relative):
		case !storage.Within(own, root) && storage.Within(own, storage.Join(root, relative)): // the lake's own
		case slices.Contains([]string{"", ".parquet", ".parq", ".pq"}, extension) || path.Ext(t.pattern) != "":
			t.files = append(t.files, object)
		default:
			t.ignored = append(t.ignored, relative)
		}
	}
	slices.SortFunc(t.files, byPath)
	return nil
}

// isHidden is Hadoop's rule, which covers _SUCCESS, _temporary and .crc files.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}
