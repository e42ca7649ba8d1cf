package flatfile

import (
	"bytes"
	"context"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// mostQueued is how many row groups, or ends of runs, a worker may be ahead.
const mostQueued = 3

// Merge writes the rows of inputs that have passed [Inspect], in order, to a new file. Large row groups
// are checked and copied, and small ones are joined. If it fails, the file may be left.
func Merge(ctx context.Context, path string, spec Spec, inputs []Input) (Written, error) {
	l, err := newLayout(spec)
	if err != nil {
		return Written{}, err
	}
	out := newOutput(l, path)
	defer out.abandon()
	if err := mergeRuns(ctx, l, splitRuns(l, inputs), out.add); err != nil {
		return Written{}, err
	}
	return out.finish()
}

// mergeRuns passes the runs' row groups to store, in order. The workers take
// runs in turn, and each has one short queue, so that none gets far ahead of the disk.
func mergeRuns(ctx context.Context, l *layout, runs []run, store func(group) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	queues := make([]chan group, min(l.Workers, len(runs)))
	for first := range queues {
		queues[first] = make(chan group, mostQueued)
		workers.Go(func() error {
			m := newMerger(ctx, l, queues[first])
			for i := first; i < len(runs); i += len(queues) {
				if err := recovering(func() error { return m.merge(ctx, runs[i]) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	workers.Go(func() error {
		for i := 0; i < len(runs); {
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

// run is inputs that are merged by one worker, since they fill about one row group.
type run struct {
	inputs []Input
	next   int64
}

func splitRuns(l *layout, inputs []Input) []run {
	var runs []run
	var start int
	var rows, size int64
	next := l.FirstRow
	for i, input := range inputs {
		if rows, size = rows+input.Rows, size+input.Size; rows >= groupRows || size >= int64(l.GroupBytes) || i == len(inputs)-1 {
			runs = append(runs, run{inputs: inputs[start : i+1], next: next})
			start, next, rows, size = i+1, next+rows, 0, 0
		}
	}
	return runs
}

// merger is one worker.
type merger struct {
	*builder
	reader  reader
	decoder decoder

	ids, inserted vector
	// passing holds each column in turn of a row group that is kept as it is.
	passing vector
}

func newMerger(ctx context.Context, l *layout, queue chan<- group) *merger {
	m := &merger{builder: newBuilder(l), reader: reader{mostBytes: l.GroupBytes}, decoder: decoder{mostBytes: 2 * l.GroupBytes}}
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

// merge emits a run's row groups, and then an empty one to end it.
func (m *merger) merge(ctx context.Context, r run) error {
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
			return errMiscounted
		}
		if err := m.addGroup(g, input, position); err != nil {
			return err
		}
		position += g.NumRows
	}
	if position != input.Rows {
		return errMiscounted
	}
	return nil
}

func (m *merger) addGroup(g *format.RowGroup, input Input, position int64) error {
	alone := m.staysAlone(g)
	if alone {
		if err := m.flush(); err != nil {
			return err
		}
	}
	if err := m.addHidden(g, input, position); err != nil {
		return err
	}
	for i := range m.Columns {
		if err := m.addColumn(g, i, alone); err != nil {
			return err
		}
	}
	if alone {
		return m.flush()
	}
	return m.flushIfFull()
}

func (m *merger) addColumn(g *format.RowGroup, column int, alone bool) error {
	f, v := &m.fields[column], &m.vectors[column]
	if alone {
		v = &m.passing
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
	if !alone {
		return nil
	}
	return m.keep(f, v, meta, pages)
}

// keep gives the pending group a chunk of values that have just been decoded: the one that they came from, if it will do.
func (m *merger) keep(f *field, v *vector, meta *format.ColumnMetaData, pages []byte) (err error) {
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
	c := chunk{pages: bytes.Clone(pages), hasNaN: f.hasNaN(v.data), meta: format.ColumnMetaData{
		Type: meta.Type, Codec: meta.Codec, NumValues: meta.NumValues, Encoding: append([]format.Encoding{}, meta.Encoding...),
		TotalUncompressedSize: meta.TotalUncompressedSize, TotalCompressedSize: meta.TotalCompressedSize,
		DataPageOffset: meta.DataPageOffset - startOf(meta), Statistics: format.Statistics{NullCount: int64(v.nulls())},
	}}
	if stats := &c.meta.Statistics; !c.hasNaN {
		stats.MinValue, stats.MaxValue = bytes.Clone(meta.Statistics.MinValue), bytes.Clone(meta.Statistics.MaxValue)
		if !f.areBounds(stats.MinValue, stats.MaxValue) {
			stats.MinValue, stats.MaxValue = f.bounds(v.data)
		}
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
		id, snapshot := input.FirstRow.V+position+row, input.Snapshot.V
		if ids != nil {
			id = int64(little.Uint64(ids[8*row:]))
		}
		if !input.Snapshot.Valid {
			snapshot = int64(little.Uint64(inserted[8*row:]))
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
