package delta

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// settings are the actions of which only the last counts.
type settings struct {
	meta     *metaData
	protocol *protocol
}

func (s *settings) update(c *commit) {
	for _, a := range c.actions {
		if a.MetaData != nil {
			s.meta = a.MetaData
		}
		if a.Protocol != nil {
			s.protocol = a.Protocol
		}
	}
}

type liveFile struct {
	add     *fileAction
	file    *foreign.File
	deletes *foreign.Delete
}

// replay turns commits into the lives of files. The next version's index is the length of out.Versions.
type replay struct {
	settings
	root  string
	store *storage.Client
	ids   foreign.IDs
	shape *foreign.Shape
	live  map[string]*liveFile // by decoded path
	out   *foreign.Table
}

// net reduces commits to what they leave of each path that they touch: its add, or nil.
func (r *replay) net(commits ...*commit) map[string]*fileAction {
	net := map[string]*fileAction{}
	for _, c := range commits {
		r.update(c)
		// A file gets a new vector by an add and a remove, in either order, that differ only in it.
		for _, a := range c.actions {
			if a.Remove == nil {
				continue
			}
			key := unescape(a.Remove.Path)
			current, touched := net[key]
			if !touched && r.live[key] != nil {
				current = r.live[key].add
			}
			if current != nil && current.DeletionVector.id() == a.Remove.DeletionVector.id() {
				net[key] = nil
			}
		}
		for _, a := range c.actions {
			if a.Add != nil {
				net[unescape(a.Add.Path)] = a.Add
			}
		}
	}
	return net
}

// start takes the state after the commits for the first version.
func (r *replay) start(commits []*commit) error { return r.apply(settings{}, r.net(commits...)) }

func (r *replay) advance(c *commit) error {
	before := r.settings
	return r.apply(before, r.net(c))
}

func (r *replay) apply(before settings, net map[string]*fileAction) (err error) {
	switch {
	case r.meta == nil:
		return corrupt(r.root+logFolder, "it lacks the table's metadata")
	case r.meta.Format.Provider != "" && !strings.EqualFold(r.meta.Format.Provider, "parquet"):
		return problem.New("the table's files are in %s format, and DuckLake reads only Parquet", r.meta.Format.Provider).
			Hint("rewrite them as Parquet")
	case r.meta != before.meta || r.protocol.mapsColumns() != before.protocol.mapsColumns():
		c := converter{ids: r.ids, note: r.out.Note}
		if r.protocol.mapsColumns() {
			c.mode = strings.ToLower(r.meta.Configuration["delta.columnMapping.mode"])
		}
		if !slices.Contains([]string{"", "none", "name", "id"}, c.mode) {
			return problem.New("the table has the column mapping mode %q, which lakectl does not know", c.mode).
				Hint("install a newer lakectl")
		}
		if r.shape, err = c.shape(r.meta); err != nil {
			return corrupt(r.root+logFolder, err)
		}
	}
	version := len(r.out.Versions)
	for _, key := range slices.Sorted(maps.Keys(net)) {
		add, live := net[key], r.live[key]
		replaced := live != nil && (add == nil || add.Size != live.add.Size || !samePartition(add, live.add))
		if live != nil && live.deletes != nil && (replaced || add.DeletionVector.id() != live.add.DeletionVector.id()) {
			live.deletes.End = version
			live.deletes = nil
		}
		if replaced {
			live.file.End = version
			live = nil
			delete(r.live, key)
		}
		if add == nil {
			continue
		}
		if live == nil {
			live = &liveFile{file: r.newFile(key, add, version)}
			r.live[key] = live
			r.out.Files = append(r.out.Files, live.file)
		}
		live.add = add
		if live.deletes == nil && add.DeletionVector != nil {
			live.deletes = r.newDelete(live.file, add.DeletionVector, version)
			r.out.Deletes = append(r.out.Deletes, live.deletes)
		}
	}
	return nil
}

// samePartition takes an empty value for NULL, as the log does.
func samePartition(a, b *fileAction) bool {
	text := func(value *string) string { return *cmp.Or(value, new("")) }
	for _, values := range []map[string]*string{a.PartitionValues, b.PartitionValues} {
		for name := range values {
			if text(a.PartitionValues[name]) != text(b.PartitionValues[name]) {
				return false
			}
		}
	}
	return true
}

// giveColumns gives each file the columns of all versions that it is in, since each version reads it by its own names and types.
func giveColumns(t *foreign.Table) {
	var shapes []*foreign.Shape
	shapeOf := make([]int, len(t.Versions))
	for i, v := range t.Versions {
		if i == 0 || v.Shape != t.Versions[i-1].Shape {
			shapes = append(shapes, v.Shape)
		}
		shapeOf[i] = len(shapes) - 1
	}
	unions := map[[2]int]*[]foreign.Column{}
	for _, f := range t.Files {
		span := [2]int{shapeOf[f.Begin], shapeOf[min(f.End, len(t.Versions))-1]}
		if unions[span] == nil {
			var columns []foreign.Column
			for _, shape := range shapes[span[0] : span[1]+1] {
				columns = foreign.Union(shape.Columns, columns)
			}
			unions[span] = &columns
		}
		f.Columns = unions[span]
	}
}

func (r *replay) newFile(key string, add *fileAction, version int) *foreign.File {
	f := &foreign.File{
		Life: foreign.Life{Begin: version, End: foreign.Forever}, Key: fmt.Sprint(key, "@", add.Size), Rows: -1,
		Partition: r.shape.Partition, Constants: map[int64]sql.NullString{},
	}
	f.Path, f.Unusable = locate(r.root, add.Path)
	if add.Stats.NumRecords != nil {
		f.Rows = *add.Stats.NumRecords
	}
	for _, key := range f.Partition {
		column, _ := foreign.Find(r.shape.Columns, key.ColumnID)
		text, stated := add.PartitionValues[column.Aliases[0]]
		for name, other := range add.PartitionValues {
			if !stated && (strings.EqualFold(name, column.Aliases[0]) || name == column.Name) {
				text = other
			}
		}
		value, err := partitionValue(text, column.Type)
		if err != nil {
			f.Unusable = corrupt(r.root+logFolder, err)
		}
		if column.Type == "timestamptz" && value.Valid && !strings.Contains(*text, "T") {
			r.out.Note("the partition values of %q have no time zone in the log, and are taken as UTC", column.Name)
		}
		f.Constants[column.ID] = value
		f.PartitionValues = append(f.PartitionValues, value)
	}
	return f
}

func (r *replay) newDelete(of *foreign.File, v *vector, version int) *foreign.Delete {
	d := &foreign.Delete{Life: foreign.Life{Begin: version, End: foreign.Forever}, Kind: foreign.Vector, Target: of.Path}
	var err error
	if d.Path, err = v.path(r.root); err != nil {
		d.Unusable = corrupt(r.root+logFolder, err)
	}
	store := r.store
	d.Load = func(ctx context.Context, rows int64) ([]int64, error) { return v.load(ctx, store, d.Path, rows) }
	return d
}
