package native

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// originOf is a row's id or snapshot, as the catalog states it.
func (file *inputFile) originOf(f *field, row uint32) int64 {
	if f.FieldID == RowIDField {
		return file.FirstRow.V + int64(row-file.start)
	}
	return file.Snapshot.V
}

// addOrigins adds those of some rows.
func (file *inputFile) addOrigins(into *vector, f *field, rows span) {
	first := file.originOf(f, rows.start)
	into.addSeries(first, file.originOf(f, rows.start+1)-first, rows.rows())
}

// catalogColumn stands in for a hidden field that no input stores, and so need not be held.
type catalogColumn struct {
	// A row's value is its input's base, plus its number if step is 1.
	inputs []catalogRange
	step   int64
	// firsts has, for each block of rows, the input of its first. A block is several times shorter than the average input.
	firsts    []int32
	blockBits int
}

type catalogRange struct {
	base int64
	end  uint32
}

// newCatalogColumn returns nil if an input stores the field.
func (in *Inspection) newCatalogColumn(field int) *catalogColumn {
	const blocksPerInput = 16
	c := &catalogColumn{blockBits: bits.Len64(uint64(in.rows) / uint64(blocksPerInput*len(in.inputs)))}
	if field == in.rowIDs() {
		c.step = 1
	}
	for _, file := range in.inputs {
		if len(file.groups) > 0 && file.groups[0].chunks[field].isStored() {
			return nil
		}
		for int64(len(c.firsts))<<c.blockBits < int64(file.end) {
			c.firsts = append(c.firsts, int32(len(c.inputs)))
		}
		c.inputs = append(c.inputs, catalogRange{file.originOf(&in.fields[field], file.start) - c.step*int64(file.start), file.end})
	}
	return c
}

// gather puts some rows' values in a vector.
func (c *catalogColumn) gather(into *vector, rows []uint32) *vector {
	into.reset()
	into.definitions = appendRepeated(into.definitions, 1, len(rows))
	values := extend[int64](&into.data, len(rows))[:len(rows)]
	inputs, firsts, shift, step := c.inputs, c.firsts, c.blockBits&63, c.step
	for i, row := range rows {
		nth := firsts[row>>shift]
		for inputs[nth].end <= row {
			nth++
		}
		values[i] = inputs[nth].base + step*int64(row)
	}
	return into
}

// gatherAscending is [catalogColumn.gather] for rows that ascend, which come input by input.
func (c *catalogColumn) gatherAscending(into *vector, rows []uint32) *vector {
	into.reset()
	into.definitions = appendRepeated(into.definitions, 1, len(rows))
	for nth := c.firsts[rows[0]>>c.blockBits]; len(rows) > 0; nth++ {
		count, _ := slices.BinarySearch(rows, c.inputs[nth].end)
		values, base, step := extend[int64](&into.data, count)[:count], c.inputs[nth].base, c.step
		for i, row := range rows[:count] {
			values[i] = base + step*int64(row)
		}
		rows = rows[count:]
	}
	return into
}

// Origins passes on the id of each of some rows, and the snapshot that inserted it. Their numbers must ascend.
func (in *Inspection) Origins(ctx context.Context, numbers []uint32, each func(nth int, id, snapshot int64)) error {
	r := newReader(in.layout, maxVectorBytes)
	var ids, snapshots []int64
	for _, file := range in.inputs {
		for i := range file.groups {
			g := &file.groups[i]
			wanted, before := g.within(numbers)
			if len(wanted) == 0 {
				continue
			}
			var idsErr, snapshotsErr error
			ids, idsErr = in.originsIn(r, g, in.rowIDs(), wanted, ids)
			snapshots, snapshotsErr = in.originsIn(r, g, in.snapshots(), wanted, snapshots)
			if err := cmp.Or(ctx.Err(), idsErr, snapshotsErr); err != nil {
				return err
			}
			for i := range wanted {
				each(before+i, ids[i], snapshots[i])
			}
		}
	}
	return nil
}

// originsIn returns a hidden field of some rows of a group. It overwrites the values that it is given.
func (in *Inspection) originsIn(r *reader, g *inputGroup, field int, rows []uint32, values []int64) ([]int64, error) {
	some := vector{data: unsafecast.Slice[byte](values[:0])}
	if column := in.fromCatalog[field]; column != nil {
		return as[int64](column.gatherAscending(&some, rows).data), nil
	}
	var all vector
	if err := r.withOpen(g.file, func() error { return r.add(&all, g, field) }); err != nil {
		return nil, err
	}
	return as[int64](appendAt(some.data, all.data, in.fields[field].width, rows, g.start)), nil
}
