package parquet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// version is a file, with the key by which the lake knows it or will.
type version struct {
	storage.Object
	key string
	// mayHaveChanged says that it has been written again since it was imported, and has the same size.
	mayHaveChanged bool
}

// key is a file's name, and after the last @ what would change with its content: SIZE-SECONDS, and any .NANOSECONDS.
func (t *table) key(file storage.Object) string {
	key := fmt.Sprintf("%s@%d-%d", t.nameOf(file), file.Size, file.Modified.Unix())
	if nanos := file.Modified.Nanosecond(); nanos != 0 {
		key += fmt.Sprintf(".%09d", nanos)
	}
	return key
}

func (t *table) nameOf(file storage.Object) string { return strings.TrimPrefix(file.Path, t.root) }

func nameIn(key string) string { return key[:max(0, strings.LastIndexByte(key, '@'))] }

// changes is how the folder differs from what earlier runs found.
type changes struct {
	fresh, same, mayHaveChanged []version
	// changed and vanished are keys of earlier runs.
	changed, vanished []string
}

func (t *table) compare(known map[string]bool) changes {
	unseen := map[string]string{}
	for key := range known {
		unseen[nameIn(key)] = key
	}
	var c changes
	for _, file := range t.files {
		name, key := t.nameOf(file), t.key(file)
		earlier, seen := unseen[name]
		delete(unseen, name)
		switch {
		case !seen:
			c.fresh = append(c.fresh, version{Object: file, key: key})
		case earlier == key || strings.HasPrefix(key, earlier+"."):
			c.same = append(c.same, version{Object: file, key: earlier})
		case strings.HasPrefix(earlier, fmt.Sprintf("%s@%d-", name, file.Size)):
			c.mayHaveChanged = append(c.mayHaveChanged, version{Object: file, key: earlier, mayHaveChanged: true})
		default:
			c.changed = append(c.changed, earlier)
		}
	}
	c.vanished = slices.Sorted(maps.Values(unseen))
	return c
}

func (c changes) note(out *foreign.Table) {
	names := func(keys []string) string {
		all := make([]string, len(keys))
		for i, key := range keys {
			all[i] = nameIn(key)
		}
		return some(all)
	}
	if c.changed != nil {
		out.Note("files that have changed since they were imported: %s", names(c.changed))
	}
	if c.vanished != nil {
		out.Note("files that have vanished since they were imported: %s", names(c.vanished))
	}
}

// checkCopies refuses to add to a table whose own copies hold rows that the folder has replaced.
// Files in place need no such care, since they fail their check.
func (t *table) checkCopies(ctx context.Context, c changes, copied map[string]bool) error {
	for _, key := range c.changed {
		if copied[key] {
			return foreign.Overwritten(t.root + nameIn(key))
		}
	}
	written := map[string]bool{}
	for _, file := range c.fresh {
		for _, trait := range similarities(file.key) {
			written[trait] = true
		}
	}
	suspects := slices.DeleteFunc(slices.Clone(c.vanished), func(key string) bool {
		return t.keepVanished || !copied[key] || !slices.ContainsFunc(similarities(key), func(trait string) bool { return written[trait] })
	})
	return foreign.Each(ctx, t.root, len(suspects), func(ctx context.Context, i int) error {
		path := t.root + nameIn(suspects[i])
		_, err := t.env.Storage.Stat(ctx, path) // it may only be outside this run's pattern
		if failure.Of(err) != failure.NotFound {
			return err
		}
		return problem.New("%s is gone, and new files are in its partition or look like it, so they may hold its rows again", path).
			Kind(problem.ErrUnsound).
			Hint("pass %s to make the table match the folder, or %s if the new files hold only new rows",
				remedy.Resync, remedy.KeepVanished)
	})
}

// similarities are what a file shares with one that may hold its rows again: its partition,
// however that is spelled, or after a move its size together with its time or its name.
func similarities(key string) []string {
	name, partition := nameIn(key), "partition"
	for folder, value := range foreign.FolderValues(name) {
		partition += "/" + engine.FoldName(folder)
		if value != nil {
			partition += "=" + strings.TrimLeft(*value, "0")
		}
	}
	sizeAndTime := key[len(name):]
	size, _, _ := strings.Cut(sizeAndTime, "-")
	return []string{partition, sizeAndTime, path.Base(name) + size}
}

// wholeFolder returns every file for a resync, and whether the table must change.
func (t *table) wholeFolder(c changes) (all []version, differs bool) {
	kept := map[string]string{}
	for _, file := range c.same {
		kept[file.Path] = file.key
	}
	for _, file := range t.files {
		all = append(all, version{Object: file, key: cmp.Or(kept[file.Path], t.key(file))})
	}
	return all, len(c.mayHaveChanged)+len(c.changed)+len(c.vanished) > 0
}

// toBindAgain returns the files of earlier runs that the importer must look at: new files may have changed the columns under them.
func (c changes) toBindAgain() []*foreign.File {
	versions := c.mayHaveChanged
	if c.fresh != nil {
		versions = slices.Concat(c.same, c.mayHaveChanged)
	}
	files := make([]*foreign.File, len(versions))
	for i, v := range versions {
		files[i] = v.file(-1)
	}
	return files
}

func (v version) file(rows int64) *foreign.File {
	return &foreign.File{Life: foreign.Life{End: foreign.Forever}, Key: v.key, Path: v.Path, Rows: rows, MayHaveChanged: v.mayHaveChanged}
}
