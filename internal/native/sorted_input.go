package native

import (
	"context"
	"errors"
	"slices"
	"sort"
)

// sortedInput is an input whose rows are in the sort order. Here its rows are numbered from 0.
type sortedInput struct {
	*inputFile
	keys []sortColumn
	// cuts has its first row in each range, and then its end.
	cuts []uint32
}

var errUnsorted = errors.New("an input is not sorted")

// cutIntoRanges reads the inputs' keys, and returns nil unless all inputs are sorted. Ranges have about the rows of a row group.
func (in *Inspection) cutIntoRanges(ctx context.Context) ([]sortedInput, error) {
	inputs := make([]sortedInput, len(in.inputs))
	err := shareOut(ctx, in.Workers, len(inputs), func() func(nth int) error {
		r, s := newReader(in.layout, maxVectorBytes), newSorter(cachedRows)
		return func(nth int) error {
			keys, err := in.readKeys(r, in.inputs[nth])
			inputs[nth] = sortedInput{inputFile: in.inputs[nth], keys: keys}
			if err == nil && !s.isSorted(keys) {
				return errUnsorted
			}
			return err
		}
	})
	if errors.Is(err, errUnsorted) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	firsts := in.firstsOfRanges(inputs)
	return inputs, shareOut(ctx, in.Workers, len(inputs), func() func(nth int) error {
		c := &keyComparer{inputs: inputs}
		return func(nth int) error {
			inputs[nth].cuts = c.cutsOf(nth, firsts)
			return nil
		}
	})
}

func (in *Inspection) readKeys(r *reader, file *inputFile) (keys []sortColumn, err error) {
	err = r.withOpen(file, func() error {
		for _, key := range in.work.SortBy {
			field, values := in.fieldOfKey(key), new(vector)
			var size vectorSize
			for i := range file.groups {
				size = size.plus(file.groups[i].decodedSize(&in.fields[field], field))
			}
			values.resetFor(&in.fields[field], size)
			for i := range file.groups {
				if err := r.add(values, &file.groups[i], field); err != nil {
					return err
				}
			}
			keys = append(keys, newSortColumn(key, &in.fields[field], values))
		}
		return nil
	})
	return keys, err
}

// cursor makes one for a field. That of a key need not read the file again.
func (input *sortedInput) cursor(f *field, field int, common *commonTexts) cursor {
	c := cursor{file: input.inputFile, field: field, common: common, next: input.start}
	for _, key := range input.keys {
		if key.field == f {
			c.held = heldRows{values: *key.vector, index: key.index}
			c.held.start(f, input.span, input.start)
			c.inHand = input.span
		}
	}
	return c
}

// inputRow is a row of the nth input.
type inputRow struct {
	input int
	row   uint32
}

// firstsOfRanges returns the first row of each range after the first. It goes by a sample, which is right to a few hundredths of a range.
func (in *Inspection) firstsOfRanges(inputs []sortedInput) (firsts []inputRow) {
	const samplesPerRange = 16 // for each input
	most := in.rowsPerGroup()
	step := most / (samplesPerRange * len(inputs))
	var sample []inputRow
	for i, input := range inputs {
		for row := step / 2; row < input.rows(); row += step {
			sample = append(sample, inputRow{i, uint32(row)})
		}
	}
	order := (&keyComparer{inputs: inputs}).order(sample...)
	ranges := (int(in.rows) + most - 1) / most
	for i := 1; i < ranges; i++ {
		firsts = append(firsts, sample[order[i*len(sample)/ranges]])
	}
	return firsts
}

// keyComparer compares the rows of different inputs by sorting copies of their keys. So the order is defined in one place.
type keyComparer struct {
	inputs []sortedInput
	copies []vector
	places []uint32
}

// order returns the places of rows in the sort order, which last until it is called again. Equal ones stay as they are given.
func (c *keyComparer) order(rows ...inputRow) []uint32 {
	keys := slices.Clone(c.inputs[0].keys)
	c.copies = slices.Grow(c.copies[:0], len(keys))[:len(keys)]
	for i, key := range keys {
		c.copies[i].reset()
		for _, r := range rows {
			from := &c.inputs[r.input].keys[i]
			c.copies[i].addAll(key.field, new(from.index.slice(key.field, from.vector, span{r.row, r.row + 1})))
		}
		keys[i] = newSortColumn(key.SortKey, key.field, &c.copies[i])
	}
	c.places = span{0, uint32(len(rows))}.list(c.places)
	sortRows(c.places, keys)
	return c.places
}

// precedes breaks a tie by the order of the inputs, as a sort of all rows would.
func (c *keyComparer) precedes(a, b inputRow) bool {
	switch {
	case a.input == b.input:
		return a.row < b.row
	case a.input < b.input:
		return c.order(a, b)[0] == 0
	}
	return c.order(b, a)[0] == 1
}

func (c *keyComparer) cutsOf(input int, firsts []inputRow) []uint32 {
	cuts, end := []uint32{0}, uint32(c.inputs[input].rows())
	for _, first := range firsts {
		last := cuts[len(cuts)-1]
		before := sort.Search(int(end-last), func(i int) bool { return !c.precedes(inputRow{input, last + uint32(i)}, first) })
		cuts = append(cuts, last+uint32(before))
	}
	return append(cuts, end)
}
