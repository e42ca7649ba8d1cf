package plan

import (
	"errors"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
)

var errBucketsChanged = errors.New("the table's buckets, or the type of their column, have changed within the retained history")

// bucketedSince returns the retained snapshots, from the given one on, at which filters start to go by some buckets.
func (t *Table) bucketedSince(snapshot int64) []int64 {
	changes := t.BucketChanges(catalog.Span{Begin: max(snapshot, t.History.Oldest())})
	return slices.DeleteFunc(changes, func(at int64) bool { return !catalog.PartitioningAt(t.Partitionings, at).HasBuckets() })
}

// Partitioner says how to partition rows that have the columns of a snapshot: as the table then was,
// unless it has had buckets since. An equality filter skips every file without the right bucket.
func (t *Table) Partitioner(version int64) (datafile.Partitioner, error) {
	chosen := catalog.PartitioningAt(t.Partitionings, version)
	if bucketed := t.bucketedSince(version); len(bucketed) > 0 {
		chosen = catalog.PartitioningAt(t.Partitionings, bucketed[len(bucketed)-1])
	}
	return t.partitionerFor(chosen, version)
}

// PresentPartitioner partitions rows that have the columns of a snapshot as the table is partitioned now.
// Readers go by a file's partition values only for buckets, so old snapshots can read any partitioning that keeps theirs.
func (t *Table) PresentPartitioner(version int64) (datafile.Partitioner, error) {
	return t.partitionerFor(catalog.PartitioningAt(t.Partitionings, catalog.Present), version)
}

func (t *Table) partitionerFor(chosen catalog.Partitioning, version int64) (datafile.Partitioner, error) {
	var buckets catalog.Buckets
	if len(chosen.Keys) > 0 {
		buckets = t.BucketsOfFile(catalog.Some(chosen.ID), version)
	}
	for _, snapshot := range t.bucketedSince(version) {
		if !buckets.Serve(t.BucketsAt(snapshot)) {
			return datafile.Partitioner{}, errBucketsChanged
		}
	}
	return datafile.NewPartitionerFor(chosen, t.Columns.At(max(version, chosen.Begin)), t.Columns.At(version))
}

// bucketCheck tells which of a table's files lookups skip now, and whether they can be written again.
type bucketCheck struct {
	table  *Table
	wanted catalog.Buckets
	// obstacles remembers the answers of obstacle.
	obstacles map[int64]error
}

func newBucketCheck(t *Table) bucketCheck {
	b := bucketCheck{table: t, obstacles: map[int64]error{}}
	if catalog.PartitioningAt(t.Partitionings, catalog.Present).HasBuckets() {
		b.wanted = t.BucketsAt(catalog.Present)
	}
	return b
}

func (b bucketCheck) lacksBuckets(file catalog.FileState) bool {
	return b.wanted != nil && file.Rows > 0 && !b.table.BucketsOfFile(file.PartitionID, file.Begin).Serve(b.wanted)
}

// obstacle says why the present partitioning is not right at every retained snapshot, or is nil.
func (b bucketCheck) obstacle(version int64) error {
	if _, known := b.obstacles[version]; !known {
		_, b.obstacles[version] = b.table.PresentPartitioner(version)
	}
	return b.obstacles[version]
}

// wouldMislead reports whether a merge into a file of newer columns would pass the file's buckets off as hashes of the newer type.
func (b bucketCheck) wouldMislead(file catalog.FileState, version int64) bool {
	actual := b.table.BucketsOfFile(file.PartitionID, file.Begin)
	apparent := b.table.BucketsOfFile(file.PartitionID, max(file.Begin, version))
	return !slices.Equal(actual, apparent)
}
