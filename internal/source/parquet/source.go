// Package parquet reads folders of Parquet files as tables, for package migrate. It never writes to them.
package parquet

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// Source names folders of Parquet files.
type Source struct {
	// Tables are folders or globs, each of which is one table. Plain files, as a shell leaves of a glob, together make one more.
	Tables []string
	// KeepVanished says that files are removed once they are copied, so that new ones beside them replace no rows.
	KeepVanished bool
}

// Find lists the tables, and reads none of them.
func (s Source) Find(ctx context.Context, env foreign.Env) ([]foreign.Found, error) {
	var found []foreign.Found
	var plain []storage.Object
	for _, location := range s.Tables {
		location, err := storage.Absolute(location)
		if err != nil {
			return nil, err
		}
		object, err := env.Storage.Stat(ctx, location)
		if err == nil && object.Size > 0 {
			plain = append(plain, object)
			continue
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		t := &table{env: env, keepVanished: s.KeepVanished, root: storage.Join(location, ""), pattern: "**"}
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
		if t.files == nil && t.uncommitted != nil {
			return nil, problem.New("Spark's streaming log lists none of the files at %s as committed", location).
				Hint("run again once a batch is complete")
		}
		if t.files == nil {
			return nil, problem.New("there are no Parquet files at %s", location).
				Hint("name a folder, or a glob in quotes").Kind(problem.ErrNotFound)
		}
		found = append(found, t.found(location, path.Base(t.root)))
	}
	if plain != nil {
		f, err := s.ofFiles(ctx, env, plain)
		if err != nil {
			return nil, err
		}
		found = append(found, f)
	}
	return found, nil
}

func (s Source) ofFiles(ctx context.Context, env foreign.Env, files []storage.Object) (foreign.Found, error) {
	slices.SortFunc(files, byPath)
	t := &table{env: env, keepVanished: s.KeepVanished, root: storage.Parent(files[0].Path)}
	t.files = slices.CompactFunc(files, func(a, b storage.Object) bool { return a.Path == b.Path })
	for t.root != "" && (!strings.HasPrefix(t.files[len(t.files)-1].Path, t.root) || strings.Contains(path.Base(t.root), "=")) {
		t.root = storage.Parent(t.root)
	}
	if name := path.Base(files[0].Path); len(t.files) == 1 && t.root == storage.Parent(files[0].Path) {
		t.pattern = name
		return t.found(files[0].Path, strings.TrimSuffix(name, path.Ext(name))), nil
	}
	var err error
	if storage.Listable(t.root) {
		err = t.dropUncommitted(ctx, []string{t.root})
	}
	return t.found(t.root, path.Base(t.root)), err
}

func byPath(a, b storage.Object) int { return strings.Compare(a.Path, b.Path) }

func (t *table) found(source, name string) foreign.Found {
	return foreign.Found{
		Name:   name,
		Source: strings.TrimSuffix(source, "/"),
		Open:   func(context.Context) (foreign.Reader, error) { return t, nil },
	}
}

func (t *table) list(ctx context.Context) error {
	own := storage.Canonical(t.env.DataPath)
	root := storage.Canonical(t.root)
	sinks := map[string]bool{}
	for object, err := range t.env.Storage.List(ctx, t.root) {
		if err != nil {
			return err
		}
		relative := strings.TrimPrefix(object.Path, t.root)
		names := strings.Split(relative, "/")
		// Such a folder also holds files, and rows, that were deleted.
		ofIceberg := strings.HasSuffix(relative, ".metadata.json") && slices.Contains(names, "metadata")
		if ofIceberg || slices.Contains(names, "_delta_log") || slices.Contains(names, ".hoodie") {
			if len(names) > 2 && t.pattern != "**" && !storage.Match(t.pattern, names[0]+"/x.parquet") {
				continue
			}
			return problem.New("%s holds a Delta, Iceberg or Hudi table, and not just Parquet files", t.root).
				Hint("use `lakectl migrate delta` or `lakectl migrate iceberg`")
		}
		if at := slices.Index(names, sparkLog); at >= 0 {
			sinks[storage.Join(t.root+strings.Join(names[:at], "/"), "")] = true
		}
		switch extension := strings.ToLower(path.Ext(relative)); {
		case object.Size == 0 || slices.ContainsFunc(names, isHidden) || !storage.Match(t.pattern, relative):
		case !storage.Within(own, root) && storage.Within(own, storage.Join(root, relative)): // the lake's own
		case datafile.IsLakeName(relative) && strings.Contains(path.Base(relative), "-delete."):
			return problem.New("%s holds the files of a DuckLake table, and not just Parquet files", t.root).
				Hint("attach that lake in DuckDB, and copy the table's rows")
		case slices.Contains([]string{"", ".parquet", ".parq", ".pq"}, extension) || path.Ext(t.pattern) != "":
			t.files = append(t.files, object)
		default:
			t.ignored = append(t.ignored, relative)
		}
	}
	slices.SortFunc(t.files, byPath)
	if t.files == nil {
		return nil
	}
	top := t.root
	for strings.Contains(path.Base(top), "=") {
		top = storage.Parent(top)
	}
	if top != t.root { // one partition is named, and the log lies above it
		sinks[top] = true
	}
	return t.dropUncommitted(ctx, slices.Sorted(maps.Keys(sinks)))
}

// isHidden is Hadoop's rule, which covers _SUCCESS, _temporary and .crc files.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}
