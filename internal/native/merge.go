package native

import (
	"bytes"
	"context"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// maxQueued is how many row groups, or ends of batches, a worker may be ahead.
const maxQueued = 3

// Merge writes the rows of inputs that have passed [Inspect], in order, to a new file. Large row groups
// are checked and copied, and small ones are joined. If it fails, the file may be left.
func Merge(ctx context.Context, path string, spec Spec, inputs []Input) (Written, error) {
	l, err := newLayout(spec)
	if err != nil {
		return Written{}, err
	}
	out := newOutput(l, path)
	defer out.abandon()
	if err := mergeBatches(ctx, l, splitBatches(l, inputs), out.add); err != nil {
		return Written{}, err
	}
	return out.finish()
}

// mergeBatches passes the batches' row groups to store, in order. The workers take
// batches in turn, and each has one short queue, so that none gets far ahead of the disk.
func mergeBatches(ctx context.Context, l *layout, batches []batch, store func(group) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	queues := make([]chan group, min(l.Workers, len(batches)))
	for first := range queues {
		queues[first] = make(chan group, maxQueued)
		workers.Go(func() error {
			m := newMerger(ctx, l, queues[first])
			for i := first; i < len(batches); i += len(queues) {
				if err := recovering(func() error { return m.merge(ctx, batches[i]) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	workers.Go(func() error {
		for i := 0; i < len(batches); {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case g := <-queues[i%len(queues)]:
				if g.rows == 0 {
					i++
				} else if err := store(g); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return workers.Wait()
}

// batch is inputs that are merged by one worker, since they fill about one row group.
type batch struct {
	inputs []Input
	next   int64
}

func splitBatches(l *layout, inputs []Input) []batch {
	var batches []batch
	var start int
	var rows, size int64
	next := l.FirstRow
	for i, input := range inputs {
		rows += input.Rows
		size += input.Size
		full := rows >= groupRows || size >= int64(l.GroupBytes)
		if full || i == len(inputs)-1 {
			batches = append(batches, batch{inputs: inputs[start : i+1], next: next})
			start = i + 1
			next += rows
			rows, size = 0, 0
		}
	}
	return batches
}

// merger is one worker.
type merger struct {
	*builder
	reader  reader
	decoder decoder

	ids, inserted vector
	// scratch holds each column in turn of a row group that is kept as it is.
	scratch vector
}

func newMerger(ctx context.Context, l *layout, queue chan<- group) *merger {
	m := &merger{builder: newBuilder(l), reader: reader{maxBytes: l.GroupBytes}, decoder: decoder{maxBytes: 2 * l.GroupBytes}}
	m.emit = func(g group) error {
		select {
		case queue <- g:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return m
}

// merge emits a batch's row groups, and then an empty one to end it.
func (m *merger) merge(ctx context.Context, r batch) error {
	m.next = r.next
	for _, input := range r.inputs {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := recovering(func() error { return m.addFile(input) }); err != nil {
			return &InputError{Path: input.Path, Err: err}
		}
	}
	if err := m.flush(); err != nil {
		return err
	}
	return m.emit(group{})
}

func (m *merger) addFile(input Input) error {
	defer m.reader.close()
	if err := m.reader.open(input.Path); err != nil {
		return err
	}
	var position int64
	for i := range m.reader.meta.RowGroups {
		g := &m.reader.meta.RowGroups[i]
		if g.NumRows > input.Rows-position {
			return errRowCount
		}
		if err := m.addGroup(g, input, position); err != nil {
			return err
		}
		position += g.NumRows
	}
	if position != input.Rows {
		return errRowCount
	}
	return nil
}

func (m *merger) addGroup(g *format.RowGroup, input Input, position int64) error {
	whole := m.isKeptWhole(g)
	if whole {
		if err := m.flush(); err != nil {
			return err
		}
	}
	if err := m.addHidden(g, input, position); err != nil {
		return err
	}
	for i := range m.Columns {
		if err := m.addColumn(g, i, whole); err != nil {
			return err
		}
	}
	if whole {
		return m.flush()
	}
	return m.flushIfFull()
}

func (m *merger) addColumn(g *format.RowGroup, column int, whole bool) error {
	f, v := &m.fields[column], &m.vectors[column]
	if whole {
		v = &m.scratch
	}
	meta, pages, err := m.reader.column(g, f)
	if err != nil {
		return err
	}
	if meta == nil {
		v.addNulls(int(g.NumRows))
	} else if err := m.decoder.decode(v, f, meta, pages); err != nil {
		return err
	}
	if !whole {
		return nil
	}
	return m.finishChunk(f, v, meta, pages)
}

// finishChunk gives the pending group a chunk of values that have just been decoded: the one that they came from, if it will do.
func (m *merger) finishChunk(f *field, v *vector, meta *format.ColumnMetaData, pages []byte) (err error) {
	var c chunk
	if meta != nil && meta.Codec == m.codec.CompressionCodec() {
		c, err = m.copyChunk(f, v, meta, pages)
	} else {
		c, err = m.encoder.encode(f, v)
	}
	m.pending.chunks = append(m.pending.chunks, c)
	v.reset()
	return err
}

func (m *merger) copyChunk(f *field, v *vector, meta *format.ColumnMetaData, pages []byte) (chunk, error) {
	c := chunk{pages: bytes.Clone(pages), hasNaN: f.hasNaN(v.data)}
	c.meta = format.ColumnMetaData{
		Type:                  meta.Type,
		Codec:                 meta.Codec,
		NumValues:             meta.NumValues,
		Encoding:              append([]format.Encoding{}, meta.Encoding...),
		TotalUncompressedSize: meta.TotalUncompressedSize,
		TotalCompressedSize:   meta.TotalCompressedSize,
		DataPageOffset:        meta.DataPageOffset - startOf(meta),
		Statistics:            format.Statistics{NullCount: int64(v.nulls())},
	}
	switch stated := meta.Statistics; {
	case c.hasNaN:
	case f.areBounds(stated.MinValue, stated.MaxValue, v.data):
		c.meta.Statistics.MinValue = bytes.Clone(stated.MinValue)
		c.meta.Statistics.MaxValue = bytes.Clone(stated.MaxValue)
	default:
		f.setBounds(&c, v.data)
	}
	if meta.BloomFilterOffset == 0 || !f.takesBloomFilter() {
		return c, nil
	}
	filter, err := m.reader.read(meta.BloomFilterOffset, int64(meta.BloomFilterLength))
	c.bloom = bytes.Clone(filter)
	return c, err
}

// addHidden gives each row of a group the id and the snapshot that the extension reads it with.
func (m *merger) addHidden(g *format.RowGroup, input Input, position int64) error {
	ids, err := m.readHidden(&m.ids, g, &rowIDs)
	if err != nil {
		return err
	}
	var inserted []byte
	if !input.Snapshot.Valid {
		if inserted, err = m.readHidden(&m.inserted, g, &snapshots); err != nil {
			return err
		}
	}
	for row := range g.NumRows {
		id := input.FirstRow.V + position + row
		snapshot := input.Snapshot.V
		if ids != nil {
			id = int64(littleEndian.Uint64(ids[8*row:]))
		}
		if !input.Snapshot.Valid {
			snapshot = int64(littleEndian.Uint64(inserted[8*row:]))
		}
		if id < 0 {
			return fmt.Errorf("a row has the id %d", id)
		}
		if err := m.addRow(id, snapshot); err != nil {
			return err
		}
	}
	return nil
}

// readHidden returns nil if the file lacks the column.
func (m *merger) readHidden(into *vector, g *format.RowGroup, f *field) ([]byte, error) {
	meta, pages, err := m.reader.column(g, f)
	if meta == nil || err != nil {
		return nil, err
	}
	into.reset()
	if err := m.decoder.decode(into, f, meta, pages); err != nil {
		return nil, err
	}
	if into.nulls() > 0 {
		return nil, fmt.Errorf("a row has no %s", f.Name)
	}
	return into.data, nil
}
