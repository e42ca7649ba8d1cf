package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lakectl/lakectl/internal/deletevector"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// listWindow is how many manifest lists are in memory at once.
const listWindow = 32

// presence counts, by version, how many times a manifest or a file enters and leaves the table.
type presence []presenceChange

type presenceChange struct{ version, change int }

func (s *presence) add(version, change int) {
	for i := len(*s) - 1; i >= 0 && i >= len(*s)-4; i-- { // a rewritten manifest hands its files straight to the next
		if (*s)[i] == (presenceChange{version, -change}) {
			*s = slices.Delete(*s, i, i+1)
			return
		}
	}
	*s = append(*s, presenceChange{version, change})
}

// lives returns each unbroken run of versions. Iceberg lets a table hold one file twice, so they may overlap.
func (s presence) lives() []foreign.Life {
	net := map[int]int{}
	for _, step := range s {
		net[step.version] += step.change
	}
	var lives []foreign.Life
	var open []int
	for _, version := range slices.Sorted(maps.Keys(net)) {
		for range net[version] {
			open = append(open, len(lives))
			lives = append(lives, foreign.Life{Begin: version, End: foreign.Forever})
		}
		for range -net[version] {
			last := len(open) - 1
			lives[open[last]].End = version
			open = open[:last]
		}
	}
	return lives
}

type manifest struct {
	manifestFile
	presence presence
	count    int // in the list last read
	next     int // in the list being read
}

// content is a data or delete file. A snapshot holds what its manifests hold:
// the entries' own statuses mislead once snapshots have expired.
type content struct {
	key      string
	spec     int
	presence presence
	file     *foreign.File
	delete   *foreign.Delete
}

// replay finds when each file was in the table, reading each manifest once. Versions whose metadata is gone become unusable.
func (t *table) replay(ctx context.Context, ancestry []metadata.Snapshot, versions []foreign.Version) ([]*content, error) {
	manifests, err := t.readLists(ctx, ancestry, versions)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	contents := map[string]*content{}
	err = foreign.Each(ctx, t.paths.home, len(manifests), func(ctx context.Context, i int) error {
		m := manifests[i]
		err := t.readManifest(ctx, m.manifestFile, func(e *entry) (err error) {
			name, _ := t.paths.relative(e.File.Path)
			key := fmt.Sprintf("%s@%d", name, *e.Sequence)
			if e.File.Content != contentData {
				key += fmt.Sprintf("+%d", e.File.Offset)
			}
			mu.Lock()
			defer mu.Unlock()
			c := contents[key]
			if c == nil {
				if c, err = t.newContent(key, e); err != nil {
					return metadata.Corrupt(m.Path, "%v", err)
				}
				contents[key] = c
			}
			for _, step := range m.presence {
				c.presence.add(step.version, step.change)
			}
			return nil
		})
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, life := range m.presence.lives() {
			for v := life.Begin; v < min(life.End, len(versions)); v++ {
				versions[v].Unusable = gone(err)
			}
		}
		return nil
	})
	return slices.SortedFunc(maps.Values(contents), func(a, b *content) int { return cmp.Compare(a.key, b.key) }), err
}

func gone(err error) error {
	path := "a metadata file"
	if absent, ok := errors.AsType[*fs.PathError](err); ok {
		path = absent.Path
	}
	return problem.New("%s is missing", path).Hint("if the table's files have moved, say where with %s OLD=NEW", remedy.RewritePath)
}

func (t *table) readLists(ctx context.Context, ancestry []metadata.Snapshot, versions []foreign.Version) ([]*manifest, error) {
	var all, live []*manifest
	byPath := map[string]*manifest{}
	for start := 0; start < len(ancestry); start += listWindow {
		lists := make([][]manifestFile, min(listWindow, len(ancestry)-start))
		err := foreign.Each(ctx, t.paths.home, len(lists), func(ctx context.Context, i int) (err error) {
			lists[i], err = t.readList(ctx, ancestry[start+i])
			if errors.Is(err, fs.ErrNotExist) {
				versions[start+i].Unusable = gone(err)
				return nil
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, list := range lists {
			if versions[start+i].Unusable != nil {
				continue
			}
			for _, record := range list {
				m := byPath[record.Path]
				if m == nil {
					record.Path = strings.Clone(record.Path) // lets go of the decoder's buffer
					m = &manifest{manifestFile: record}
					byPath[record.Path] = m
					all = append(all, m)
				}
				m.next++
				if m.next == 1 && m.count == 0 {
					live = append(live, m)
				}
			}
			live = slices.DeleteFunc(live, func(m *manifest) bool {
				if m.next != m.count {
					m.presence = append(m.presence, presenceChange{start + i, m.next - m.count})
				}
				m.count, m.next = m.next, 0
				return m.count == 0
			})
		}
	}
	return all, nil
}

func (t *table) newContent(key string, e *entry) (*content, error) {
	p := t.specs[e.spec]
	if p == nil {
		return nil, fmt.Errorf("it uses partition spec %d, which the table does not have", e.spec)
	}
	file := &foreign.File{Key: key, Rows: e.File.Rows, Sequence: *e.Sequence}
	file.Path, file.Unusable = t.paths.locate(e.File.Path)
	if err := p.place(file, e.tuple); err != nil {
		return nil, err
	}
	format := strings.ToUpper(e.File.Format)
	vector := e.File.Content == contentPositions && format == "PUFFIN"
	switch {
	case len(e.File.Key) > 0:
		file.Unusable = problem.New("%s is encrypted by Iceberg", e.File.Path).Hint("rewrite the table without encryption")
	case format != "PARQUET" && !vector:
		file.Unusable = problem.New("%s is in %s format, and DuckLake reads only Parquet", e.File.Path, format).
			Hint("rewrite the table's files as Parquet (in Spark, set write.format.default and call rewrite_data_files)")
	}
	if e.File.Content == contentData {
		for _, nans := range e.File.NaNs {
			if file.HasNaN == nil {
				file.HasNaN = map[int64]bool{}
			}
			file.HasNaN[nans.Column] = nans.Count > 0
		}
		return &content{key: key, spec: e.spec, file: file}, nil
	}
	d := &foreign.Delete{Path: file.Path, Unusable: file.Unusable, Sequence: file.Sequence, Group: file.Group}
	switch {
	case vector:
		if e.File.Target == "" || e.File.Length <= 0 || e.File.Length > foreign.MaxFileSize {
			return nil, fmt.Errorf("the deletion vector in %s has no data file or no possible size", e.File.Path)
		}
		d.Kind = foreign.Vector
		d.Target = strings.Clone(e.File.Target)
		d.Load = t.vectorAt(d.Path, e.File.Offset, e.File.Length)
	case e.File.Content == contentPositions:
		d.Kind = foreign.Positions
	case e.File.Content == contentEquality && len(e.File.Equality) > 0:
		d.Kind, d.Keys = foreign.Equality, slices.Sorted(slices.Values(e.File.Equality))
	default:
		return nil, fmt.Errorf("%s has content of kind %d, or no equality ids", e.File.Path, e.File.Content)
	}
	return &content{key: key, spec: e.spec, delete: d}, nil
}

// vectorAt reads by offset, which serves Puffin files and bare blobs alike.
func (t *table) vectorAt(path string, offset, length int64) func(context.Context, int64) ([]int64, error) {
	return func(ctx context.Context, rows int64) ([]int64, error) {
		blob, err := t.store.ReadRange(ctx, path, offset, length)
		if err != nil {
			return nil, err
		}
		positions, err := deletevector.DecodeFor(blob, rows)
		if err != nil {
			return nil, metadata.Corrupt(path, "%v", err)
		}
		return positions, nil
	}
}
