package native

import "slices"

// rowIndex says where each row of a vector starts, and where the last one ends.
type rowIndex struct {
	// levels is empty for a leaf outside any list, and values too if it has no NULL.
	levels, values []uint32
}

func (x *rowIndex) build(f *field, v *vector, rows int) {
	x.levels, x.values = x.levels[:0], x.values[:0]
	repeated := f.maxRepetition > 0
	if !repeated && f.count(v) == rows {
		return
	}
	x.values = slices.Grow(x.values, rows+1)
	var value uint32
	for i, definition := range v.definitions {
		if !repeated || v.repetitions[i] == 0 {
			x.values = append(x.values, value)
			if repeated {
				x.levels = append(x.levels, uint32(i))
			}
		}
		if definition == f.maxDefinition {
			value++
		}
	}
	x.values = append(x.values, value)
	if repeated {
		x.levels = append(x.levels, uint32(len(v.definitions)))
	}
}

// slice returns some rows of the vector that was indexed, without copying them.
func (x *rowIndex) slice(f *field, v *vector, rows span) vector {
	levels, values, part := rows, rows, vector{heap: v.heap}
	if len(x.levels) > 0 {
		levels = span{x.levels[rows.start], x.levels[rows.end]}
		part.repetitions = v.repetitions[levels.start:levels.end]
	}
	if len(x.values) > 0 {
		values = span{x.values[rows.start], x.values[rows.end]}
	}
	part.definitions = v.definitions[levels.start:levels.end]
	part.data = v.data[int(values.start)*f.stride() : int(values.end)*f.stride()]
	return part
}

// gatherer copies chosen rows of a vector, and keeps its buffers from one to the next.
type gatherer struct {
	rowIndex
	// gathered shares the vector's heap.
	gathered vector
	indexes  []uint32
}

// gather takes rows of the vector that was indexed, whose first has the number base.
func (g *gatherer) gather(f *field, v *vector, rows []uint32, base uint32) *vector {
	into := &g.gathered
	into.reset()
	into.heap = v.heap
	if len(g.values) == 0 {
		into.definitions = appendRepeated(into.definitions, f.maxDefinition, len(rows))
		into.data = appendAt(into.data, v.data, f.stride(), rows, base)
		return into
	}
	if len(g.levels) == 0 {
		into.definitions = appendAt(into.definitions, v.definitions, 1, rows, base)
	} else {
		g.expand(g.levels, rows, base)
		into.definitions = appendAt(into.definitions, v.definitions, 1, g.indexes, 0)
		into.repetitions = appendAt(into.repetitions, v.repetitions, 1, g.indexes, 0)
	}
	g.expand(g.values, rows, base)
	into.data = appendAt(into.data, v.data, f.stride(), g.indexes, 0)
	return into
}

// canCompare reports whether [gatherer.gatherAndCompare] takes the vector that was indexed.
func (x *rowIndex) canCompare(f *field) bool { return len(x.values) == 0 && f.stride() <= wordSize }

// gatherAndCompare is [gatherer.gather] for short values, one in each row. It checks them faster than digests would.
func (g *gatherer) gatherAndCompare(f *field, v *vector, rows []uint32, base uint32) (*vector, error) {
	const cachedRows = 1024
	into := &g.gathered
	into.reset()
	into.heap = v.heap
	into.definitions = appendRepeated(into.definitions, f.maxDefinition, len(rows))
	for some := range slices.Chunk(rows, cachedRows) {
		start := len(into.data)
		into.data = appendAt(into.data, v.data, f.stride(), some, base)
		if !equalAt(into.data[start:], v.data, f.stride(), some, base) {
			return into, ErrAltered
		}
	}
	return into, nil
}

// expand lists in g.indexes all from the start of each row to that of the next.
func (g *gatherer) expand(starts, rows []uint32, base uint32) {
	indexes := g.indexes[:0]
	for _, row := range rows {
		for i := starts[row-base]; i < starts[row-base+1]; i++ {
			indexes = append(indexes, i)
		}
	}
	g.indexes = indexes
}
