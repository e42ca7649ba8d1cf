package native

import (
	"cmp"
	"context"
	"math/bits"
)

// originOf is a row's id or snapshot, as the catalog states it.
func (file *inputFile) originOf(f *field, row uint32) int64 {
	if f.FieldID == RowIDField {
		return file.FirstRow.V + int64(row-file.start)
	}
	return file.Snapshot.V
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

// Origins passes on the id of each of some rows, and the snapshot that inserted it. Their numbers must ascend.
func (in *Inspection) Origins(ctx context.Context, numbers []uint32, each func(nth int, id, snapshot int64)) error {
	r := newReader(in.layout, maxVectorBytes)
	var ids, snapshots vector
	for _, file := range in.inputs {
		for i := range file.groups {
			g := &file.groups[i]
			wanted, before := g.within(numbers)
			if len(wanted) == 0 {
				continue
			}
			if len(in.fromCatalog) == len(hiddenColumns) {
				in.fromCatalog[in.rowIDs()].gather(&ids, wanted)
				in.fromCatalog[in.snapshots()].gather(&snapshots, wanted)
				for i := range wanted {
					each(before+i, as[int64](ids.data)[i], as[int64](snapshots.data)[i])
				}
				continue
			}
			ids.reset()
			snapshots.reset()
			err := r.withOpen(file, func() error { return cmp.Or(r.add(&ids, g, in.rowIDs()), r.add(&snapshots, g, in.snapshots())) })
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return err
			}
			for i, number := range wanted {
				each(before+i, as[int64](ids.data)[number-g.start], as[int64](snapshots.data)[number-g.start])
			}
		}
	}
	return nil
}
