package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// An equality filter on a bucketed column skips every file whose partition value, at that key's place, is not
// the constant's bucket. The extension does so whatever partitioning the file was written under.

// IsBucket reports whether filters skip files by this key.
func (k PartitionKey) IsBucket() bool {
	return strings.HasPrefix(strings.ToLower(k.Transform), "bucket")
}

// BucketOf is SQL for the bucket that this key puts a value in. It needs the extension.
func (k PartitionKey) BucketOf(value string) string {
	buckets := strings.Trim(strings.ToLower(k.Transform), "bucket()")
	return "((murmur3_32(" + value + ") & 2147483647) % " + buckets + ")"
}

// HasBuckets reports whether any key is a bucket.
func (p Partitioning) HasBuckets() bool { return slices.ContainsFunc(p.Keys, PartitionKey.IsBucket) }

// Buckets says how the values at each place of a partitioning were hashed, with "" for a key that is no bucket.
type Buckets []string

// BucketsOf returns the buckets that a partitioning gives to rows with these columns.
func BucketsOf(p Partitioning, columns []Column) Buckets {
	buckets := make(Buckets, len(p.Keys))
	fields := Flatten(columns)
	for i, key := range p.Keys {
		at := slices.IndexFunc(fields, func(c Column) bool { return c.ID == key.ColumnID })
		if key.IsBucket() && at >= 0 {
			buckets[i] = fmt.Sprint(strings.ToLower(key.Transform), key.ColumnID, hashedAs(fields[at]))
		}
	}
	return buckets
}

// hashedAs is the same for two types if a value keeps its hash when the one is promoted to the other.
func hashedAs(column Column) string {
	kind := strings.ToLower(column.Type)
	var precision, scale int
	_, err := fmt.Sscanf(kind, "decimal(%d,%d)", &precision, &scale)
	isDecimal := err == nil
	switch {
	case slices.Contains([]string{"boolean", "int8", "int16", "int32", "int64"}, kind):
		return "integer of scale 0"
	case isDecimal && precision <= 18:
		return fmt.Sprint("integer of scale ", scale)
	case strings.HasPrefix(kind, "uint") || kind == "int128":
		return "digits of scale 0"
	case isDecimal:
		return fmt.Sprint("digits of scale ", scale)
	case strings.HasPrefix(kind, "float"):
		return "float"
	case slices.Contains([]string{"timestamp", "timestamp_us", "timestamptz"}, kind):
		return "microseconds"
	}
	return column.SQLType()
}

// Serve reports whether a file with these buckets is found by every filter that goes by the wanted ones.
func (b Buckets) Serve(wanted Buckets) bool {
	for i, want := range wanted {
		if want != "" && (i >= len(b) || b[i] != want) {
			return false
		}
	}
	return true
}

// Layouts is every version of a table's partitioning and columns.
type Layouts struct {
	Partitionings []Partitioning
	Columns       ColumnHistory
}

// BucketsAt returns the buckets that filters go by at a snapshot.
func (l Layouts) BucketsAt(snapshot int64) Buckets {
	return BucketsOf(PartitioningAt(l.Partitionings, snapshot), l.Columns.At(snapshot))
}

// BucketsOfFile returns the buckets of a file that begins at a snapshot and has the given partitioning.
func (l Layouts) BucketsOfFile(partitioning Optional, begin int64) Buckets {
	at := slices.IndexFunc(l.Partitionings, func(p Partitioning) bool { return Some(p.ID) == partitioning })
	if at < 0 {
		return nil
	}
	p := l.Partitionings[at]
	return BucketsOf(p, l.Columns.At(max(begin, p.Begin)))
}

// BucketChanges lists the snapshots within a span at which filters may start to go by other buckets, its first included.
func (l Layouts) BucketChanges(span Span) []int64 {
	changes := []int64{span.Begin}
	for _, p := range l.Partitionings {
		if !p.HasBuckets() {
			continue
		}
		changes = append(changes, p.Begin)
		for _, column := range l.Columns {
			if slices.ContainsFunc(p.Keys, func(k PartitionKey) bool { return k.ColumnID == column.ID }) {
				changes = append(changes, column.Begin)
			}
		}
	}
	changes = slices.DeleteFunc(changes, func(snapshot int64) bool { return !span.Covers(snapshot) })
	return slices.Compact(slices.Sorted(slices.Values(changes)))
}

// Misbucketed returns, by table, the data files that an equality filter may wrongly skip at a snapshot.
// It covers the given tables, or all if none is named.
func (f Files) Misbucketed(ctx context.Context, snapshot int64, tables ...int64) (map[int64][]int64, error) {
	partitionings, err := f.tx.Tables().Partitionings(ctx, tables...)
	if err != nil {
		return nil, err
	}
	var bucketed []int64
	for table, versions := range partitionings {
		if PartitioningAt(versions, snapshot).HasBuckets() {
			bucketed = append(bucketed, table)
		}
	}
	wrong := map[int64][]int64{}
	if len(bucketed) == 0 {
		return wrong, nil
	}
	columns, err := f.tx.Tables().Columns(ctx, bucketed...)
	if err != nil {
		return nil, err
	}
	files, err := f.dataWhere(ctx, OfTables("f", bucketed)+" AND f.record_count > 0 AND "+VisibleAt("f", snapshot))
	if err != nil {
		return nil, err
	}
	wanted := map[int64]Buckets{}
	for _, table := range bucketed {
		wanted[table] = Layouts{partitionings[table], columns[table]}.BucketsAt(snapshot)
	}
	for _, file := range files {
		layouts := Layouts{partitionings[file.TableID], columns[file.TableID]}
		if !layouts.BucketsOfFile(file.PartitionID, file.Begin).Serve(wanted[file.TableID]) {
			wrong[file.TableID] = append(wrong[file.TableID], file.ID)
		}
	}
	return wrong, nil
}
