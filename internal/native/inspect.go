package native

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Work says how a merge may change the order of rows.
type Work struct {
	// Reorders means that an output's list of rows need not ascend, or that there may be many outputs.
	Reorders bool
	// SortBy is what outputs may be sorted by.
	SortBy []SortKey
	// Whole means that one output takes all rows, in that order.
	Whole bool
}

// Inspection says whether some inputs can be merged here, and merges them.
type Inspection struct {
	// Unsupported is why they cannot, or "".
	Unsupported string
	// HasRowIDs means that an input stores row ids, which need not count up as its catalog row suggests.
	HasRowIDs bool

	*layout
	work   Work
	inputs []*inputFile
	rows   int64
	// byColumn is set if the order changes, or a row group is too large to hold.
	byColumn bool
	// sizes has one for each field.
	sizes        []vectorSize
	largestChunk int64
	// fromCatalog has the hidden fields that no input stores.
	fromCatalog map[int]*catalogColumn
	// sorted is set once the inputs are known to be sorted.
	sorted []sortedInput
}

// Inspect decides by the inputs' footers and page headers, and by their keys if they are too large unless they are sorted.
// It fails only if a file cannot be read at all.
func Inspect(ctx context.Context, spec Spec, inputs []Input, work Work) (*Inspection, error) {
	l, err := newLayout(spec)
	if err != nil {
		return &Inspection{Unsupported: err.Error()}, nil //nolint:nilerr // a spec that cannot be written is an answer
	}
	in := &Inspection{layout: l, work: work, sizes: make([]vectorSize, len(l.fields))}
	err = in.inspect(ctx, inputs)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable || ctx.Err() != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if err != nil { // DuckDB reads more kinds of file, and finds the words for a damaged one
		in.Unsupported = err.Error()
	}
	return in, nil
}

func (in *Inspection) inspect(ctx context.Context, inputs []Input) error {
	starts := make([]uint32, len(inputs))
	for i, input := range inputs {
		starts[i] = uint32(in.rows)
		in.rows += input.Rows
	}
	switch {
	case in.rows <= 0 || in.rows > math.MaxUint32:
		return errors.New("there are no rows, or too many")
	case int64(len(inputs)*len(in.fields))*inputChunkBytes > in.ColumnBytes/2:
		return errors.New("the files' footers are too large to hold")
	case slices.ContainsFunc(in.work.SortBy, func(key SortKey) bool { return in.fieldOfKey(key) < 0 }):
		return errors.New("a sort key is nested")
	}
	if err := in.describe(ctx, inputs, starts); err != nil {
		return err
	}
	in.byColumn = in.work.Reorders || len(in.work.SortBy) > 0
	for _, file := range in.inputs {
		if err := in.add(file); err != nil {
			return err
		}
	}
	in.fromCatalog = map[int]*catalogColumn{}
	for _, field := range []int{in.rowIDs(), in.snapshots()} {
		if column := in.newCatalogColumn(field); column != nil {
			in.fromCatalog[field] = column
		}
	}
	if !in.byColumn || in.schedule().workers > 0 {
		return nil
	}
	if !in.work.Whole || !in.mayGoByRange() {
		return errTooLarge
	}
	sorted, err := in.cutIntoRanges(ctx)
	if sorted == nil {
		return cmp.Or(err, errTooLarge)
	}
	in.sorted = sorted
	return nil
}

// describe reads the footers side by side.
func (in *Inspection) describe(ctx context.Context, inputs []Input, starts []uint32) error {
	const minPerWorker = 64
	in.inputs = make([]*inputFile, len(inputs))
	workers, ctx := errgroup.WithContext(ctx)
	each := max(len(inputs)/in.Workers+1, minPerWorker)
	for first := 0; first < len(inputs); first += each {
		workers.Go(func() (err error) {
			r := footerReader{parquetFile: parquetFile{maxBytes: max(in.maxChunkBytes(), tailSize)}, fields: in.fields}
			for i := first; i < min(first+each, len(inputs)) && err == nil; i++ {
				in.inputs[i], err = r.describe(inputs[i], starts[i])
				err = cmp.Or(err, ctx.Err())
			}
			return err
		})
	}
	return workers.Wait()
}

func (in *Inspection) add(file *inputFile) error {
	hasIDs, hasSnapshots := file.storages[in.rowIDs()].chunk >= 0, file.storages[in.snapshots()].chunk >= 0
	if (!hasIDs && !file.FirstRow.Valid) || (!hasSnapshots && !file.Snapshot.Valid) {
		return errors.New("a file's rows have no id or no snapshot")
	}
	in.HasRowIDs = in.HasRowIDs || hasIDs
	for i := range file.groups {
		in.addGroup(&file.groups[i])
	}
	return nil
}

// addGroup sees whether a group can be held as it is stored and as it will be, with one field at a time decoded.
func (in *Inspection) addGroup(g *inputGroup) {
	var largest, stored int64
	for i := range in.fields {
		f, c := &in.fields[i], &g.chunks[i]
		size := g.decodedSize(f, i)
		in.sizes[i] = in.sizes[i].plus(size)
		largest = max(largest, size.bytes(f), int64(c.uncompressed), int64(c.size))
		if c.codec == in.codec.CompressionCodec() {
			stored += int64(c.size)
		} else {
			stored += int64(max(c.size, c.uncompressed))
		}
	}
	in.largestChunk = max(in.largestChunk, largest)
	in.byColumn = in.byColumn || stored > int64(in.GroupBytes) || largest > int64(in.GroupBytes)
}
