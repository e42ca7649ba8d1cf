package catalog

import (
	"context"
	"maps"
	"slices"
)

// Definition is all of a table but its name and its rows.
type Definition struct {
	Columns []Column // with their Children. Their Span does not count.
	// Comments are by column id. The table's own is under [WholeTable].
	Comments  map[int64]string
	Partition []PartitionKey
	Sort      []SortKey
}

// Equal reports whether going from one definition to the other would change nothing. other may be nil.
func (d *Definition) Equal(other *Definition) bool {
	if d == other {
		return true
	}
	return other != nil &&
		slices.EqualFunc(Flatten(d.Columns), Flatten(other.Columns), sameColumn) &&
		maps.Equal(d.Comments, other.Comments) &&
		slices.Equal(d.Partition, other.Partition) &&
		slices.Equal(d.Sort, other.Sort)
}

func sameColumn(a, b Column) bool {
	return a.ID == b.ID && a.Order == b.Order && a.Parent == b.Parent && a.Name == b.Name && a.Type == b.Type &&
		a.InitialDefault == b.InitialDefault && a.Default == b.Default && a.Nullable == b.Nullable
}

// diffColumns returns the ids of the columns and fields whose rows end, and those that get a new row.
func diffColumns(from, to []Column) (ended []int64, begun []Column) {
	old := map[int64]Column{}
	for _, c := range Flatten(from) {
		old[c.ID] = c
	}
	for _, c := range Flatten(to) {
		if was, ok := old[c.ID]; ok && sameColumn(was, c) {
			delete(old, c.ID)
		} else {
			begun = append(begun, c)
		}
	}
	return slices.Sorted(maps.Keys(old)), begun
}

// Definition returns a table's present definition, and every version of its columns and partitioning.
func (t Tables) Definition(ctx context.Context, table int64) (*Definition, Layouts, error) {
	columns, err := t.Columns(ctx, table)
	if err != nil {
		return nil, Layouts{}, err
	}
	partitionings, err := t.Partitionings(ctx, table)
	if err != nil {
		return nil, Layouts{}, err
	}
	orders, err := t.SortOrders(ctx, Present, table)
	if err != nil {
		return nil, Layouts{}, err
	}
	comments, err := t.Comments(ctx, table, Present)
	if err != nil {
		return nil, Layouts{}, err
	}
	present := &Definition{
		Columns:   columns[table].At(Present),
		Comments:  comments,
		Partition: PartitioningAt(partitionings[table], Present).Keys,
		Sort:      orders[table],
	}
	return present, Layouts{Partitionings: partitionings[table], Columns: columns[table]}, nil
}

// ShowsALake reports whether a database that has a table of this name is a lake's catalog.
func ShowsALake(table string) bool { return table == "ducklake_snapshot" }
