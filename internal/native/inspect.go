package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// Work says what a merge may do beside joining all rows in one file.
type Work struct {
	// Divides means that rows may be dropped, or go to several outputs.
	Divides bool
	// Reorders means that an output's list of rows need not ascend, or that there may be many outputs.
	Reorders bool
	// SortBy is what outputs may be sorted by.
	SortBy []SortKey
}

// Inspection says whether some inputs can be merged here, and merges them.
type Inspection struct {
	// Unsupported is why they cannot, or "".
	Unsupported string
	// HasRowIDs means that an input stores row ids, which need not count up as its catalog row suggests.
	HasRowIDs bool

	*layout
	work   Work
	inputs []Input
	rows   int64
	// byColumn is set if the order changes, or a row group is too large to hold.
	byColumn bool
	// sizes has one for each field.
	sizes        []vectorSize
	largestChunk int64
}

// Inspect decides by the inputs' footers and page headers. It fails only if a file cannot be read at all.
func Inspect(ctx context.Context, spec Spec, inputs []Input, work Work) (*Inspection, error) {
	l, err := newLayout(spec)
	if err != nil {
		return &Inspection{Unsupported: err.Error()}, nil //nolint:nilerr // a spec that cannot be written is an answer
	}
	all := &Inspection{layout: l, work: work, inputs: inputs, sizes: make([]vectorSize, len(l.fields))}
	all.byColumn = work.Reorders || len(work.SortBy) > 0
	for _, input := range inputs {
		all.rows += input.Rows
	}
	switch {
	case all.rows <= 0 || all.rows > math.MaxUint32:
		all.Unsupported = "there are no rows, or too many"
	case slices.ContainsFunc(work.SortBy, func(key SortKey) bool { return l.fieldOfKey(key) < 0 }):
		all.Unsupported = "a sort key is nested"
	default:
		err = all.inspectSideBySide(ctx)
	}
	if err == nil && all.Unsupported == "" && all.byColumn && all.schedule().workers == 0 {
		all.Unsupported = errTooLarge.Error()
	}
	return all, err
}

func (in *Inspection) inspectSideBySide(ctx context.Context) error {
	const minPerWorker = 64
	var parts []*inspector
	workers, ctx := errgroup.WithContext(ctx)
	for inputs := range slices.Chunk(in.inputs, max(len(in.inputs)/in.Workers+1, minPerWorker)) {
		part := &inspector{
			Inspection: Inspection{layout: in.layout, work: in.work, sizes: make([]vectorSize, len(in.fields))},
			reader:     newReader(in.layout, in.maxChunkBytes()),
		}
		parts = append(parts, part)
		workers.Go(func() error { return part.inspectAll(ctx, inputs) })
	}
	err := workers.Wait()
	for _, part := range parts {
		in.Unsupported = cmp.Or(in.Unsupported, part.Unsupported)
		in.HasRowIDs = in.HasRowIDs || part.HasRowIDs
		in.byColumn = in.byColumn || part.byColumn
		in.largestChunk = max(in.largestChunk, part.largestChunk)
		for i, size := range part.sizes {
			in.sizes[i].levels += size.levels
			in.sizes[i].heap += size.heap
		}
	}
	return err
}

// inspector inspects some of the inputs.
type inspector struct {
	Inspection
	reader *reader
}

func (in *inspector) inspectAll(ctx context.Context, inputs []Input) error {
	for _, input := range inputs {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := in.reader.eachGroup(input, in.inspectGroup)
		if unreadable, is := errors.AsType[*fs.PathError](err); is {
			return unreadable
		}
		if err != nil {
			// DuckDB reads more kinds of file, and finds the words for a damaged one.
			in.Unsupported = errors.Unwrap(err).Error()
			return nil
		}
		in.HasRowIDs = in.HasRowIDs || in.reader.has(RowIDField)
	}
	return nil
}

// inspectGroup sees that the group's values can be decoded, and held: one field at a time if it stays as it is, and else all at once.
func (in *inspector) inspectGroup(g *format.RowGroup, _ int64) error {
	if r := in.reader; (!r.has(RowIDField) && !r.input.FirstRow.Valid) || (!r.has(SnapshotField) && !r.input.Snapshot.Valid) {
		return errors.New("a file's rows have no id or no snapshot")
	}
	var largest, decoded, stored int64
	for i := range in.fields {
		f, size := &in.fields[i], vectorSize{levels: g.NumRows}
		meta, err := in.reader.chunkOf(g, i)
		if err != nil {
			return err
		}
		if meta != nil {
			if err := in.inspectChunk(f, &in.reader.storages[i], meta); err != nil {
				return err
			}
			size.levels = meta.NumValues
			if f.width == 0 {
				size.heap = meta.TotalUncompressedSize
			}
			stored += meta.TotalCompressedSize
			largest = max(largest, meta.TotalUncompressedSize, meta.TotalCompressedSize)
		}
		in.sizes[i].levels += size.levels
		in.sizes[i].heap += size.heap
		largest = max(largest, size.bytes(f))
		decoded += size.bytes(f)
	}
	in.largestChunk = max(in.largestChunk, largest)
	held := decoded
	if in.isKeptWhole(g) && !in.work.Divides {
		held = stored
	}
	if held > int64(in.GroupBytes) || largest > int64(in.maxChunkBytes()) {
		in.byColumn = true
	}
	return nil
}

func (in *inspector) inspectChunk(f *field, s *storage, meta *format.ColumnMetaData) error {
	if codecs[meta.Codec] == nil {
		return fmt.Errorf("a column is compressed with %s", meta.Codec)
	}
	for _, size := range [...]int64{meta.NumValues, meta.TotalCompressedSize, meta.TotalUncompressedSize} {
		if size < 0 || size > maxVectorBytes {
			return errTooLarge
		}
	}
	unknown := func(encoding format.Encoding) bool { return encoding != format.RLE && !f.decodes(s, encoding) }
	if in.reader.hasKnownWriter() && len(meta.Encoding) > 0 && !slices.ContainsFunc(meta.Encoding, unknown) {
		return nil
	}
	if in.reader.cipher != nil {
		return errors.New("an encrypted file has another writer, or another encoding")
	}
	end := startOf(meta) + meta.TotalCompressedSize
	var uncompressed int64
	for at := startOf(meta); at < end; {
		const maxHeaderSize = 4096
		start, err := in.reader.read(at, min(end-at, maxHeaderSize))
		if err != nil {
			return err
		}
		p, err := readHeader(start)
		if err != nil {
			return err
		}
		if err := p.check(f, s); err != nil {
			return err
		}
		at += int64(len(p.header)) + int64(p.CompressedPageSize)
		uncompressed += int64(p.UncompressedPageSize)
	}
	if uncompressed > meta.TotalUncompressedSize {
		return errors.New("a column is larger than its footer says")
	}
	return nil
}
