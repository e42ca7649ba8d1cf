package flatfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// Fit says whether [Merge] can take some inputs.
type Fit struct {
	// Misfit is why it cannot, or "".
	Misfit string
	// HasRowIDs means that an input stores row ids, which need not count up as its catalog row suggests.
	HasRowIDs bool
}

// Inspect decides beforehand, by the inputs' footers and page headers, whether they can be merged here.
// If they can, a failure of [Merge] is damage or a fault, and no reason to try another way.
// It fails only if a file cannot be read at all.
func Inspect(ctx context.Context, spec Spec, inputs []Input) (Fit, error) {
	l, err := newLayout(spec)
	if err != nil {
		return Fit{Misfit: err.Error()}, nil //nolint:nilerr // a spec that cannot be written is an answer
	}
	if !slices.ContainsFunc(inputs, func(input Input) bool { return input.Rows > 0 }) {
		return Fit{Misfit: "there are no rows"}, nil
	}
	const leastPerWorker = 64
	shares := slices.Collect(slices.Chunk(inputs, max(len(inputs)/l.Workers+1, leastPerWorker)))
	fits := make([]Fit, len(shares))
	workers, ctx := errgroup.WithContext(ctx)
	for i, share := range shares {
		workers.Go(func() (err error) {
			in := inspector{layout: l, reader: reader{mostBytes: l.GroupBytes}, decoder: decoder{mostBytes: 2 * l.GroupBytes}}
			fits[i], err = in.inspectAll(ctx, share)
			return err
		})
	}
	err = workers.Wait()
	var all Fit
	for _, fit := range fits {
		all.Misfit = cmp.Or(all.Misfit, fit.Misfit)
		all.HasRowIDs = all.HasRowIDs || fit.HasRowIDs
	}
	return all, err
}

type inspector struct {
	*layout
	reader  reader
	decoder decoder
}

func (in *inspector) inspectAll(ctx context.Context, inputs []Input) (fit Fit, _ error) {
	for _, input := range inputs {
		if err := ctx.Err(); err != nil {
			return fit, err
		}
		err := recovering(func() error { return in.inspectFile(input) })
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return fit, err
		}
		if err != nil {
			return Fit{Misfit: err.Error()}, nil //nolint:nilerr // DuckDB reads more kinds of file, and finds the words for a damaged one
		}
		_, hasRowIDs := in.reader.places[RowIDField]
		fit.HasRowIDs = fit.HasRowIDs || hasRowIDs
	}
	return fit, nil
}

func (in *inspector) inspectFile(input Input) error {
	defer in.reader.close()
	if err := in.reader.open(input.Path); err != nil {
		return err
	}
	_, hasIDs := in.reader.places[RowIDField]
	_, hasSnapshots := in.reader.places[SnapshotField]
	if (!hasIDs && !input.FirstRow.Valid) || (!hasSnapshots && !input.Snapshot.Valid) {
		return errors.New("a file's rows have no id or no snapshot")
	}
	for _, column := range in.Columns {
		if _, has := in.reader.places[int32(column.ID)]; !has && column.HasDefault {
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
		return errMiscounted
	}
	return nil
}

var errMiscounted = errors.New("a file has another number of rows than the catalog says")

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
	if largest > int64(2*in.GroupBytes) || (!in.staysAlone(g) && total > int64(in.GroupBytes)) {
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
	end := startOf(meta) + meta.TotalCompressedSize
	for at := startOf(meta); at < end; {
		const longestHeader = 4096
		start, err := in.reader.read(at, min(end-at, longestHeader))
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
			longest, err := in.longestWord(f, meta, &header, at)
			if err != nil {
				return 0, err
			}
			decoded += meta.NumValues * longest
		}
		at += int64(header.CompressedPageSize)
	}
	return decoded, nil
}

var errTooLarge = errors.New("a column's values are too large to hold")

// longestWord is at least the length of each word in a dictionary. It opens only one whose own size would be too coarse a bound.
func (in *inspector) longestWord(f *field, meta *format.ColumnMetaData, header *format.PageHeader, at int64) (longest int64, _ error) {
	whole := int64(header.UncompressedPageSize)
	if negligible := int64(in.GroupBytes / (4 * len(in.Columns))); meta.NumValues*whole <= negligible {
		return whole, nil
	}
	body, err := in.reader.read(at, int64(header.CompressedPageSize))
	if err != nil {
		return 0, err
	}
	if err := in.decoder.decompress(meta, header, body); err != nil {
		return 0, err
	}
	for word := range f.values(in.decoder.page) {
		longest = max(longest, int64(len(word)))
	}
	return longest, nil
}
