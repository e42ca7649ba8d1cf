package native

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"
)

// sortedInput is an input whose rows are in the sort order. Here its rows are numbered from 0.
type sortedInput struct {
	*inputFile
	number int
	// held has the keys of all its rows, if there is room for those of all inputs.
	held   *rowKeys
	sample []keyedRow
	// cuts has its first row in each range, and then its end.
	cuts []uint32
}

var errUnsorted = errors.New("an input is not sorted")

// cutIntoRanges reads the inputs' keys, and returns nil unless all inputs are sorted. Ranges have about the rows of a row group.
func (in *Inspection) cutIntoRanges(ctx context.Context) ([]sortedInput, error) {
	inputs := make([]sortedInput, len(in.inputs))
	for i, file := range in.inputs {
		inputs[i] = sortedInput{inputFile: file, number: i}
	}
	holdsKeys := in.rangesFit(in.keysPass(in.work.SortBy).bytes)
	onEach := func(work func(*cutter, *sortedInput) error) error {
		return shareOut(ctx, in.Workers, len(inputs), func() func(nth int) error {
			c := &cutter{Inspection: in, holdsKeys: holdsKeys, reader: newReader(in.layout, maxVectorBytes), sorter: newSorter(cachedRows)}
			return func(nth int) error { return work(c, &inputs[nth]) }
		})
	}
	err := onEach(func(c *cutter, input *sortedInput) error { return c.examine(ctx, input) })
	if errors.Is(err, errUnsorted) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	firsts := in.firstsOfRanges(inputs)
	if err := onEach(func(c *cutter, input *sortedInput) error { return c.cut(ctx, input, firsts) }); err != nil {
		return nil, err
	}
	return inputs, nil
}

// sampleStep makes a sample that is right to a few hundredths of a range.
func (in *Inspection) sampleStep() int64 {
	const samplesPerRange = 16 // for each input
	return int64(in.rowsPerGroup() / (samplesPerRange * len(in.inputs)))
}

// firstsOfRanges returns the first row of each range after the first.
func (in *Inspection) firstsOfRanges(inputs []sortedInput) (firsts []keyedRow) {
	var sample []keyedRow
	for i := range inputs {
		sample = append(sample, inputs[i].sample...)
		inputs[i].sample = nil
	}
	order, most := new(keyComparer).order(sample...), in.rowsPerGroup()
	ranges := (int(in.rows) + most - 1) / most
	for i := 1; i < ranges; i++ {
		firsts = append(firsts, sample[order[i*len(sample)/ranges]])
	}
	return firsts
}

// cutter is a worker of [Inspection.cutIntoRanges].
type cutter struct {
	*Inspection
	keyComparer
	holdsKeys bool
	reader    *reader
	sorter    *sorter
}

// examine sees that an input is sorted, and takes its sample.
func (c *cutter) examine(ctx context.Context, input *sortedInput) error {
	var last keyedRow
	step := c.sampleStep()
	next := step / 2 // the row that is sampled
	return c.eachKeys(ctx, input, func(keys *rowKeys) error {
		follows := last.rowKeys == nil || c.order(last, keyedRow{keys, 0})[0] == 0
		if !follows || !c.sorter.isSorted(keys.columns) {
			return errUnsorted
		}
		last = keyedRow{keys, keys.rows() - 1}
		sample := &rowKeys{input: input.number, first: uint32(next), step: uint32(step)}
		var rows []keyedRow
		for ; next <= int64(last.number()); next += step {
			input.sample = append(input.sample, keyedRow{sample, uint32(len(rows))})
			rows = append(rows, keyedRow{keys, uint32(next) - keys.first})
		}
		if len(rows) > 0 {
			sample.columns = copyKeys(make([]vector, len(keys.columns)), rows)
		}
		return nil
	})
}

func (c *cutter) cut(ctx context.Context, input *sortedInput, firsts []keyedRow) error {
	input.cuts = []uint32{0}
	err := c.eachKeys(ctx, input, func(keys *rowKeys) error {
		for place := uint32(0); len(firsts) > 0; firsts = firsts[1:] {
			isInRange := func(i int) bool { return !c.precedes(keyedRow{keys, place + uint32(i)}, firsts[0]) }
			place += uint32(sort.Search(int(keys.rows()-place), isInRange))
			if place == keys.rows() {
				break
			}
			input.cuts = append(input.cuts, keys.first+place)
		}
		return nil
	})
	input.cuts = append(input.cuts, slices.Repeat([]uint32{uint32(input.rows())}, len(firsts)+1)...)
	return err
}

// eachKeys passes on the keys of an input's rows: all at once if they are held, or else those of one row group after another.
func (c *cutter) eachKeys(ctx context.Context, input *sortedInput, each func(*rowKeys) error) error {
	if input.held != nil {
		return each(input.held)
	}
	atOnce := 1
	if c.holdsKeys {
		atOnce = max(len(input.groups), 1)
	}
	for groups := range slices.Chunk(input.groups, atOnce) {
		keys := &rowKeys{input: input.number, first: groups[0].start - input.start, step: 1}
		if err := c.reader.withOpen(input.inputFile, func() error { return c.readKeys(keys, groups) }); err != nil {
			return err
		}
		if c.holdsKeys {
			input.held = keys
		}
		if err := cmp.Or(ctx.Err(), each(keys)); err != nil {
			return err
		}
	}
	return nil
}

func (c *cutter) readKeys(into *rowKeys, groups []inputGroup) error {
	for _, key := range c.work.SortBy {
		field, values := c.fieldOfKey(key), new(vector)
		var size vectorSize
		for i := range groups {
			size = size.plus(groups[i].decodedSize(&c.fields[field], field))
		}
		values.resetFor(&c.fields[field], size)
		for i := range groups {
			if err := c.reader.add(values, &groups[i], field); err != nil {
				return err
			}
		}
		into.columns = append(into.columns, newSortColumn(key, &c.fields[field], values))
	}
	return nil
}

// cursor makes one for a field. That of a key that is held need not read the file again.
func (input *sortedInput) cursor(f *field, field int, common *commonTexts) cursor {
	c := cursor{file: input.inputFile, field: field, common: common, next: input.start}
	if input.held == nil {
		return c
	}
	for _, key := range input.held.columns {
		if key.field == f {
			c.held = heldRows{values: *key.vector, index: key.index}
			c.held.start(f, input.span, input.start)
			c.inHand = input.span
		}
	}
	return c
}
