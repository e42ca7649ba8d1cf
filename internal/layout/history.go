package layout

import (
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// A compaction must keep every retained snapshot readable, which bars some changes of layout until history expires.
// These methods keep advice from asking for those. They take the oldest retained snapshot, and in doubt they say no.

// columnsOf is the snapshot whose columns a file keeps when it is written again.
func (t *Table) columnsOf(file catalog.DataFile, oldest int64) int64 {
	return t.Columns.ChangedAt(max(file.Begin, oldest-1))
}

// CanArrange reports whether a file can be written again with the columns that the partitioning and the sort order name.
func (t *Table) CanArrange(file catalog.DataFile, oldest int64) bool {
	version := t.columnsOf(file, oldest)
	if version == t.Columns.ChangedAt(catalog.Present) {
		return true
	}
	had := t.Columns.At(version)
	lacks := func(column catalog.Column) bool {
		return t.isKey(column) && !slices.ContainsFunc(had, func(c catalog.Column) bool { return c.ID == column.ID })
	}
	return !file.MappingID.Valid && !slices.ContainsFunc(t.Columns.At(catalog.Present), lacks)
}

func (t *Table) isKey(column catalog.Column) bool {
	partitions := func(key catalog.PartitionKey) bool { return key.ColumnID == column.ID }
	names := func(token sqltext.Token) bool { return token.IsName() && engine.SameName(token.Text, column.Name) }
	sorts := func(key catalog.SortKey) bool {
		return slices.ContainsFunc(sqltext.Parse(key.Expression).Tokens, names)
	}
	return slices.ContainsFunc(catalog.PartitioningAt(t.Partitionings, catalog.Present).Keys, partitions) ||
		slices.ContainsFunc(t.SortOrder, sorts)
}

// CanRepartition is false while a retained snapshot looks rows up by buckets that the table no longer has.
func (t *Table) CanRepartition(oldest int64) bool {
	present := catalog.PartitioningAt(t.Partitionings, catalog.Present)
	return !slices.ContainsFunc(t.Partitionings, func(p catalog.Partitioning) bool {
		return p.HasBuckets() && p.End.V > max(oldest, p.Begin) && !slices.Equal(p.Keys, present.Keys)
	})
}

// WorthClustering reports whether the overlap is high among files that can be merged, which are those with the same columns.
func (t *Table) WorthClustering(oldest int64) bool {
	versions := map[int64][]catalog.DataFile{}
	for _, file := range t.Files {
		version := t.columnsOf(file, oldest)
		versions[version] = append(versions[version], file)
	}
	for _, files := range versions {
		part := *t
		part.Files = slices.DeleteFunc(files, func(file catalog.DataFile) bool { return !t.CanArrange(file, oldest) })
		if overlap, err := part.Overlap(); err == nil && overlap.High {
			return true
		}
	}
	return false
}
