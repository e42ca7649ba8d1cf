package native

import (
	"context"
	"slices"
)

// mergeByRange merges inputs that are sorted already. It makes one row group after another, each from a range of the sort order.
// A range's rows follow each other in every input, so the inputs are read once, side by side, and no whole column is held.
func mergeByRange(ctx context.Context, in *Inspection, inputs []sortedInput, to *file) error {
	m := newRangeMerge(in, inputs)
	// Left to the first range, this would keep the other workers waiting.
	err := shareOut(ctx, in.Workers, len(in.fields), func() func(field int) error {
		r := newReader(in.layout, maxVectorBytes)
		return func(field int) (err error) {
			for i := 0; i < len(inputs) && err == nil; i++ {
				err = m.cursors[field][i].begin(r)
			}
			return err
		}
	})
	if err != nil {
		return err
	}
	start := func() groupMaker {
		w := &rangeWorker{
			rangeMerge:  m,
			distributor: distributor{files: []*file{to}, encoder: newEncoder(in.layout)},
			reader:      newReader(in.layout, maxVectorBytes),
			sorter:      newSorter(2 * in.rowsPerGroup()),
			keys:        make([]vector, m.keyFields),
		}
		return w.merge
	}
	return makeInOrder(ctx, in.Workers, len(m.taken), start, to.add)
}

type rangeMerge struct {
	*Inspection
	sorted []sortedInput
	// order has all fields, of which the first keyFields are those of the sort order.
	order     []int
	keyFields int
	// cursors has, by field, one for each input.
	cursors [][]cursor
	// taken has a channel for each range. It gets an element for each field whose cursors the next range may move.
	taken []chan struct{}
}

func newRangeMerge(in *Inspection, inputs []sortedInput) *rangeMerge {
	m := &rangeMerge{Inspection: in, sorted: inputs, cursors: make([][]cursor, len(in.fields))}
	m.order = slices.Compact(slices.Sorted(slices.Values(in.keysPass(in.work.SortBy).fields)))
	m.keyFields = len(m.order)
	for field := range in.fields {
		if !slices.Contains(m.order[:m.keyFields], field) {
			m.order = append(m.order, field)
		}
		var common *commonTexts
		if in.fields[field].width == 0 {
			common = &commonTexts{room: min(mostCommonBytes, in.GroupBytes/len(in.fields))}
		}
		for _, input := range inputs {
			m.cursors[field] = append(m.cursors[field], input.cursor(&in.fields[field], field, common))
		}
	}
	for range len(inputs[0].cuts) - 1 {
		m.taken = append(m.taken, make(chan struct{}, len(in.fields)))
	}
	return m
}

type rangeWorker struct {
	*rangeMerge
	distributor
	reader *reader
	sorter *sorter
	// keys has the range's fields of the sort order, and values its others, one after another.
	keys   []vector
	values vector
	places []uint32
}

// merge makes the row group of the nth range.
func (w *rangeWorker) merge(ctx context.Context, nth int) ([]group, error) {
	made := group{chunks: make([]chunk, len(w.fields))}
	err := recovering(func() error {
		all, err := w.sort(ctx, nth)
		for i := 0; i < len(w.order) && err == nil; i++ {
			made.chunks[w.order[i]], err = w.chunkInOrder(ctx, nth, i, all)
		}
		made.rows = all.rows()
		return err
	})
	return []group{made}, err
}

// sort takes a range's keys, and puts the places of its rows in order.
func (w *rangeWorker) sort(ctx context.Context, nth int) (all span, _ error) {
	for i := range w.keys {
		if err := w.take(ctx, &w.keys[i], nth, w.order[i]); err != nil {
			return all, err
		}
	}
	columns := make([]sortColumn, len(w.work.SortBy))
	for i, key := range w.work.SortBy {
		field := w.fieldOfKey(key)
		columns[i] = newSortColumn(key, &w.fields[field], &w.keys[slices.Index(w.order, field)])
	}
	all.end = uint32(len(w.keys[0].definitions))
	w.places = all.list(w.places)
	w.sorter.byKeys(run{rows: w.places}, columns)
	if !cover([]share{{rows: w.places}}, all) {
		return all, errSelection
	}
	return all, nil
}

// chunkInOrder makes the chunk of the field that has a place in the order.
func (w *rangeWorker) chunkInOrder(ctx context.Context, nth, place int, all span) (chunk, error) {
	values := &w.values
	if place < w.keyFields {
		values = &w.keys[place]
	} else if err := w.take(ctx, values, nth, w.order[place]); err != nil {
		return chunk{}, err
	}
	before := 0
	for _, input := range w.sorted {
		before += int(input.cuts[nth])
	}
	chunks, err := w.distribute(&w.fields[w.order[place]], values, all, []share{{rows: w.places, before: before}})
	if err != nil {
		return chunk{}, err
	}
	return chunks[0], nil
}

// take puts a field of the nth range in a vector, input by input, once the range before has taken its own.
func (w *rangeWorker) take(ctx context.Context, into *vector, nth, field int) error {
	if nth > 0 {
		select {
		case <-w.taken[nth-1]:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	into.reset()
	common := w.cursors[field][0].common
	if common != nil {
		extend[byte](&into.heap, common.room)
	}
	for i, input := range w.sorted {
		if err := w.cursors[field][i].takeUntil(w.reader, into, input.start+input.cuts[nth+1]); err != nil {
			return err
		}
	}
	if common != nil {
		copy(into.heap, common.heap)
	}
	w.taken[nth] <- struct{}{}
	return ctx.Err()
}

// mayGoByRange reports whether a merge would gain by it, if the inputs turn out to be sorted.
func (in *Inspection) mayGoByRange() bool {
	const fewestRowsOfInput = 256 // in a range, on average
	rows := in.rowsPerGroup()
	return len(in.work.SortBy) > 0 && in.rows > int64(rows) && len(in.inputs)*fewestRowsOfInput <= rows && in.rangesFit(0)
}

// rangesFit assumes the worst: that each cursor holds a whole chunk, and that all rows are as long as those of the longest group.
func (in *Inspection) rangesFit(heldKeys int64) bool {
	const copiesOfRange, shareOfMemory, bytesPerSample = maxQueued + 2, 4, 64
	sample := (2*in.keysPass(in.work.SortBy).bytes + bytesPerSample*in.rows) / in.sampleStep()
	needed := heldKeys + sample
	for field := range in.fields {
		if in.fromCatalog[field] != nil {
			continue
		}
		f := &in.fields[field]
		var held, widest int64
		for _, file := range in.inputs {
			var largest int64
			for i := range file.groups {
				g := &file.groups[i]
				size := g.decodedSize(f, field).bytes(f)
				largest, widest = max(largest, size+2*offsetBytes*int64(g.rows())), max(widest, size/int64(g.rows())+1)
			}
			held += largest
		}
		// The long values of all those chunks may sort into one range.
		ranged := widest * int64(in.rowsPerGroup())
		if held+ranged > min(in.ColumnBytes, maxVectorBytes)/shareOfMemory {
			return false
		}
		needed += held + int64(in.Workers)*copiesOfRange*ranged
	}
	return needed+2*int64(in.Workers)*in.largestChunk <= in.ColumnBytes
}
