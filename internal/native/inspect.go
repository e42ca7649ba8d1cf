package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// Inspection says whether [Merge] can take some inputs.
type Inspection struct {
	// Unsupported is why it cannot, or "".
	Unsupported string
	// HasRowIDs means that an input stores row ids, which need not count up as its catalog row suggests.
	HasRowIDs bool
}

// Inspect decides beforehand, by the inputs' footers and page headers, whether they can be merged here.
// If they can, a failure of [Merge] is damage or a fault, and no reason to try another way.
// It fails only if a file cannot be read at all.
func Inspect(ctx context.Context, spec Spec, inputs []Input) (Inspection, error) {
	l, err := newLayout(spec)
	if err != nil {
		return Inspection{Unsupported: err.Error()}, nil //nolint:nilerr // a spec that cannot be written is an answer
	}
	if !slices.ContainsFunc(inputs, func(input Input) bool { return input.Rows > 0 }) {
		return Inspection{Unsupported: "there are no rows"}, nil
	}
	const minPerWorker = 64
	perWorker := max(len(inputs)/l.Workers+1, minPerWorker)
	batches := slices.Collect(slices.Chunk(inputs, perWorker))
	results := make([]Inspection, len(batches))
	workers, ctx := errgroup.WithContext(ctx)
	for i, batch := range batches {
		workers.Go(func() (err error) {
			in := inspector{layout: l, reader: reader{maxBytes: l.GroupBytes}, decoder: decoder{maxBytes: 2 * l.GroupBytes}}
			results[i], err = in.inspectAll(ctx, batch)
			return err
		})
	}
	err = workers.Wait()
	var all Inspection
	for _, result := range results {
		all.Unsupported = cmp.Or(all.Unsupported, result.Unsupported)
		all.HasRowIDs = all.HasRowIDs || result.HasRowIDs
	}
	return all, err
}

type inspector struct {
	*layout
	reader  reader
	decoder decoder
}

func (in *inspector) inspectAll(ctx context.Context, inputs []Input) (result Inspection, _ error) {
	for _, input := range inputs {
		if err := ctx.Err(); err != nil {
			return result, err
		}
		err := recovering(func() error { return in.inspectFile(input) })
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return result, err
		}
		if err != nil {
			// DuckDB reads more kinds of file, and finds the words for a damaged one.
			return Inspection{Unsupported: err.Error()}, nil //nolint:nilerr // an answer
		}
		_, hasRowIDs := in.reader.columnIndexes[RowIDField]
		result.HasRowIDs = result.HasRowIDs || hasRowIDs
	}
	return result, nil
}

func (in *inspector) inspectFile(input Input) error {
	defer in.reader.close()
	if err := in.reader.open(input.Path); err != nil {
		return err
	}
	_, hasIDs := in.reader.columnIndexes[RowIDField]
	_, hasSnapshots := in.reader.columnIndexes[SnapshotField]
	if (!hasIDs && !input.FirstRow.Valid) || (!hasSnapshots && !input.Snapshot.Valid) {
		return errors.New("a file's rows have no id or no snapshot")
	}
	for _, column := range in.Columns {
		if _, has := in.reader.columnIndexes[int32(column.ID)]; !has && column.HasDefault {
			return fmt.Errorf("a file lacks the column %s, which has a default", column.Name)
		}
	}
	var rows int64
	for i := range in.reader.meta.RowGroups {
		g := &in.reader.meta.RowGroups[i]
		if g.NumRows < 0 || g.NumRows > 8*groupRows || g.TotalByteSize > int64(in.GroupBytes) {
			return errors.New("a row group is too large")
		}
		if err := in.inspectGroup(g); err != nil {
			return err
		}
		rows += g.NumRows
	}
	if rows != input.Rows {
		return errRowCount
	}
	return nil
}

var errRowCount = errors.New("a file has another number of rows than the catalog says")

// inspectGroup sees that the group's values can be decoded, and held: one column at a time if it stays as it is, and else all at once.
func (in *inspector) inspectGroup(g *format.RowGroup) error {
	fields := []*field{&rowIDs, &snapshots}
	for i := range in.Columns {
		fields = append(fields, &in.fields[i])
	}
	var largest, total int64
	for _, f := range fields {
		size, err := in.inspectChunk(g, f)
		if err != nil {
			return err
		}
		largest = max(largest, size)
		total += size
	}
	if largest > int64(2*in.GroupBytes) || (!in.isKeptWhole(g) && total > int64(in.GroupBytes)) {
		return errTooLarge
	}
	return nil
}

// inspectChunk returns the most bytes that a chunk's values take once they are decoded.
func (in *inspector) inspectChunk(g *format.RowGroup, f *field) (decoded int64, _ error) {
	meta, err := in.reader.chunkOf(g, f)
	if meta == nil || err != nil {
		return 0, err
	}
	if codecs[meta.Codec] == nil {
		return 0, fmt.Errorf("a column is compressed with %s", meta.Codec)
	}
	if meta.TotalCompressedSize > int64(in.GroupBytes) {
		return 0, errTooLarge
	}
	decoded = meta.NumValues * int64(f.width)
	if f.width == 0 {
		decoded = meta.TotalUncompressedSize
	}
	// No entry of a dictionary is longer than its chunk.
	if most := meta.NumValues * meta.TotalUncompressedSize; most <= in.negligible() && in.footerSuffices(f, meta) {
		return max(decoded, most), nil
	}
	end := startOf(meta) + meta.TotalCompressedSize
	for at := startOf(meta); at < end; {
		const maxHeaderSize = 4096
		start, err := in.reader.read(at, min(end-at, maxHeaderSize))
		if err != nil {
			return 0, err
		}
		header, size, err := readHeader(start)
		if err != nil {
			return 0, err
		}
		if err := checkHeader(f, &header); err != nil {
			return 0, err
		}
		at += int64(size)
		if header.Type == format.DictionaryPage && f.width == 0 {
			longest, err := in.longestEntry(f, meta, &header, at)
			if err != nil {
				return 0, err
			}
			decoded += meta.NumValues * longest
		}
		at += int64(header.CompressedPageSize)
	}
	return decoded, nil
}

// footerSuffices reports whether a chunk's pages can be read, without a look at them.
// DuckDB writes only the first version of data pages, and lists their encodings.
func (in *inspector) footerSuffices(f *field, meta *format.ColumnMetaData) bool {
	if !strings.HasPrefix(in.reader.meta.CreatedBy, "DuckDB ") || len(meta.Encoding) == 0 {
		return false
	}
	return !slices.ContainsFunc(meta.Encoding, func(encoding format.Encoding) bool {
		return encoding != format.Plain && (!isIndexed(encoding) || f.Type.V == format.Boolean)
	})
}

// negligible is a size of one column's values that cannot take a row group over the limit.
func (in *inspector) negligible() int64 { return int64(in.GroupBytes / (4 * len(in.Columns))) }

var errTooLarge = errors.New("a column's values are too large to hold")

// longestEntry is at least the length of each entry in a dictionary.
// It opens only one whose own size would be too coarse a bound.
func (in *inspector) longestEntry(f *field, meta *format.ColumnMetaData, header *format.PageHeader, at int64) (longest int64, _ error) {
	whole := int64(header.UncompressedPageSize)
	if meta.NumValues*whole <= in.negligible() {
		return whole, nil
	}
	body, err := in.reader.read(at, int64(header.CompressedPageSize))
	if err != nil {
		return 0, err
	}
	if err := in.decoder.decompress(meta, header, body); err != nil {
		return 0, err
	}
	for entry := range f.values(in.decoder.page) {
		longest = max(longest, int64(len(entry)))
	}
	return longest, nil
}
