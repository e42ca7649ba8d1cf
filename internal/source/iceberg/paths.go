package iceberg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// locator turns the paths that a table states into where its files are now.
type locator struct {
	home     string    // the table's folder
	roots    []string  // folders that the table was written at, in plain form, longest first
	moved    bool      // the roots are not home, and stand for it
	rewrites []Rewrite // longest first
}

// rootOf returns the table's folder, given a file in its metadata folder.
func rootOf(file string) (string, bool) { return foreign.RootOf(file, "metadata") }

// newLocator decides whether the table has moved. found is where its metadata file is now.
func newLocator(
	ctx context.Context, store *storage.Client, m *metadata.Table, ancestry []metadata.Snapshot, found string, rewrites []Rewrite,
) (*locator, error) {
	l := &locator{roots: []string{metadata.NormalPath(m.Location)}, rewrites: longestFirst(rewrites)}
	l.home, _ = l.locate(m.Location) // the files' own paths decide whether a location out of reach matters
	here, ok := rootOf(found)
	if !ok {
		return l, nil
	}
	// A folder that the table was written at stands for this one if a file written there is here.
	lists := map[string]string{}
	for _, s := range ancestry {
		list := s.ManifestList
		if list == "" && len(s.Manifests) > 0 {
			list = s.Manifests[0]
		}
		if root, ok := rootOf(list); ok {
			lists[metadata.NormalPath(root)] = path.Base(list)
		}
	}
	var roots []string
	for root, name := range lists {
		_, err := store.Stat(ctx, here+"metadata/"+name)
		if err == nil {
			roots = append(roots, root)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if roots == nil && len(ancestry) > 0 {
		return l, nil
	}
	l.home = strings.TrimSuffix(here, "/")
	l.roots = append(l.roots, roots...)
	slices.SortFunc(l.roots, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	l.moved = slices.ContainsFunc(l.roots, func(root string) bool { return root != metadata.NormalPath(l.home) })
	return l, nil
}

// relative returns a stated path's part below the table's folder.
func (l *locator) relative(stated string) (string, bool) {
	p := metadata.NormalPath(stated)
	for _, root := range l.roots {
		if rest, ok := strings.CutPrefix(p, storage.Join(root, "")); ok {
			return rest, true
		}
	}
	return p, false
}

// rewrite applies the rewrite that covers a path, if there is one.
func (l *locator) rewrite(stated string) (string, bool) {
	for _, r := range l.rewrites {
		old := metadata.NormalPath(r.Old)
		rest, ok := strings.CutPrefix(metadata.NormalPath(stated), old)
		if ok && (rest == "" || rest[0] == '/' || old == "/") {
			path := strings.TrimSuffix(storage.Join(r.New, strings.TrimPrefix(rest, "/")), "/")
			absolute, err := storage.Absolute(path)
			if err != nil { // whoever opens it says why
				return path, true
			}
			return absolute, true
		}
	}
	return "", false
}

func (l *locator) locate(stated string) (string, error) {
	if path, rewritten := l.rewrite(stated); rewritten {
		return storage.Absolute(path)
	}
	if rest, ok := l.relative(stated); ok && l.moved {
		return storage.Join(l.home, rest), nil
	}
	scheme, rest, _ := strings.Cut(stated, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case storage.IsLocal(stated):
		return storage.Absolute(stated)
	case scheme == "s3a" || scheme == "s3n": // DuckDB's secrets cover s3:// for certain
		return "s3://" + rest, nil
	case storage.Listable(stated), strings.HasPrefix(stated, storage.Join(l.home, "")) && l.home != "":
		return stated, nil
	}
	return "", problem.New("the table names %s, which lakectl does not reach", stated).
		Hint("copy the files to a disk or a bucket, and say where with %s OLD=NEW", remedy.RewritePath)
}

func longestFirst(rewrites []Rewrite) []Rewrite {
	return slices.SortedStableFunc(slices.Values(rewrites), func(a, b Rewrite) int { return cmp.Compare(len(b.Old), len(a.Old)) })
}

// fileIndex has where each data file is now, by its [locator.relative] path.
type fileIndex map[string]string

func (x fileIndex) add(l *locator, stated, path string) {
	name, _ := l.relative(stated)
	x[name] = path
}

// find returns the data file that a delete names, or "".
func (x fileIndex) find(l *locator, stated string) string {
	name, inside := l.relative(stated)
	if path, ok := x[name]; ok || inside {
		return path
	}
	located, rewritten := l.rewrite(stated)
	if !rewritten {
		return ""
	}
	if rest, ok := strings.CutPrefix(metadata.NormalPath(located), storage.Join(metadata.NormalPath(l.home), "")); ok {
		return x[rest]
	}
	name, _ = l.relative(located)
	return x[name]
}

// lookalike returns the folder outside the table's below which a path is that of one of the table's files, or "".
func (x fileIndex) lookalike(l *locator, stated string) string {
	name, inside := l.relative(stated)
	if _, rewritten := l.rewrite(stated); inside || rewritten {
		return ""
	}
	for found := true; found; _, name, found = strings.Cut(name, "/") {
		if x[name] != "" {
			return strings.TrimSuffix(stated, "/"+name)
		}
	}
	return ""
}
