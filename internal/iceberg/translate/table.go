// Package translate shows a lake's table as an Iceberg table: its schema, partitions, deletes, inlined rows and manifests.
// An export and the REST server both use it, and differ in where they put the result and how long they keep it.
package translate

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

// Rules say how a table is translated.
type Rules struct {
	// InPlace uses all that Iceberg has to read a file where it is: name mappings, partition values in place of
	// missing columns, and optional columns. Otherwise such files are copied, which asks less of readers.
	InPlace bool
	// AsStored shows the types that Iceberg lacks as the files hold them. Some readers then fail, but none gives a wrong value.
	AsStored bool
}

// Table keeps what is known of a table's files from one [Reading] to the next. It is not safe for concurrent use.
type Table struct {
	id    int64
	rules Rules

	history       catalog.ColumnHistory
	partitionings []catalog.Partitioning
	mappings      map[int64]catalog.NameMapping
	ranges        map[int64]*fileRange
	groups        []*Group
	layouts       map[string]*layout

	// present is the definition that shapes depends on.
	present string
	shapes  map[string]*Shape
}

// New returns a table of which nothing is known yet.
func New(id int64, rules Rules) *Table {
	return &Table{id: id, rules: rules, ranges: map[int64]*fileRange{}, layouts: map[string]*layout{}}
}

// file is a data file of any snapshot, with what has been found out about it.
type file struct {
	catalog.FileState
	stored *stored
	// hidden has its deleted rows for the spans of snapshots that have been asked for.
	hidden []hidden
}

// fileRange is the files of one [catalog.RangeOf].
type fileRange struct {
	digest string
	files  []*file
	group  *Group
}

// Group is some hundreds of a table's files, which stay together. A commit leaves the manifests of most groups as they are.
type Group struct {
	// Revision rises whenever one of its files or their deletes change.
	Revision int
	ranges   []*fileRange
}

// fewestInGroup is how many files a group has before the next one is begun.
const fewestInGroup = 256

func (g *Group) files() (all []*file) {
	for _, r := range g.ranges {
		all = append(all, r.files...)
	}
	return all
}

// Groups returns those of the last [Table.Read].
func (t *Table) Groups() []*Group { return t.groups }

// readFiles reads those ranges of files again that have changed.
func (t *Table) readFiles(ctx context.Context, tx *catalog.Tx) error {
	digests, err := tx.Files().RangeDigests(ctx, t.id)
	if err != nil {
		return err
	}
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(digests)), func(n int64) bool {
		return t.ranges[n] != nil && t.ranges[n].digest == digests[n]
	})
	states, err := tx.Files().InRanges(ctx, t.id, changed)
	if err != nil {
		return err
	}
	for n, r := range t.ranges {
		if digests[n] == "" {
			r.group.ranges = slices.DeleteFunc(r.group.ranges, func(other *fileRange) bool { return other == r })
			r.group.Revision++
			delete(t.ranges, n)
		}
	}
	t.groups = slices.DeleteFunc(t.groups, func(g *Group) bool { return len(g.ranges) == 0 })
	for _, n := range changed {
		count := 0
		for count < len(states) && catalog.RangeOf(states[count].ID) == n {
			count++
		}
		t.rangeOf(n).replace(digests[n], states[:count])
		states = states[count:]
	}
	return nil
}

// rangeOf adds a new range to the last group that has room.
func (t *Table) rangeOf(n int64) *fileRange {
	if t.ranges[n] != nil {
		return t.ranges[n]
	}
	if len(t.groups) == 0 || len(t.groups[len(t.groups)-1].files()) >= fewestInGroup {
		t.groups = append(t.groups, &Group{})
	}
	r := &fileRange{group: t.groups[len(t.groups)-1]}
	r.group.ranges = append(r.group.ranges, r)
	t.ranges[n] = r
	return r
}

// replace keeps what is still true of each file. An id does not always stand for the same file: an erasure swaps its path.
func (r *fileRange) replace(digest string, states []catalog.FileState) {
	before := make(map[string]*file, len(r.files))
	for _, f := range r.files {
		before[f.Path] = f
	}
	r.files = make([]*file, len(states))
	for i, state := range states {
		f, old := &file{FileState: state}, before[state.Path]
		if old != nil && old.Size == state.Size {
			f.stored = old.stored
		}
		if old != nil && reflect.DeepEqual(old.FileState, state) {
			f.hidden = old.hidden
		}
		r.files[i] = f
	}
	r.digest = digest
	r.group.Revision++
}

func (t *Table) readDefinition(ctx context.Context, tx *catalog.Tx) error {
	columns, err := tx.Tables().Columns(ctx, t.id)
	if err != nil {
		return err
	}
	partitionings, err := tx.Tables().Partitionings(ctx, t.id)
	if err != nil {
		return err
	}
	t.history, t.partitionings = columns[t.id], partitionings[t.id]
	used := map[int64]bool{}
	for _, r := range t.ranges {
		for _, f := range r.files {
			if f.MappingID.Valid {
				used[f.MappingID.V] = true
			}
		}
	}
	t.mappings, err = tx.Files().NameMappings(ctx, slices.Collect(maps.Keys(used)))
	return err
}
