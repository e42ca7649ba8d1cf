package native

import (
	"bytes"
	"context"
	"sync"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

const (
	// A row group of minCopiedRows rows is worth keeping as it is.
	minCopiedRows = groupRows / 4
	// maxGroupRows is the size to which joining small row groups may take one.
	maxGroupRows = groupRows + minCopiedRows
	// maxQueued is how many row groups, or ends of batches, a worker may be ahead.
	maxQueued = 3
)

// group is a row group that is ready to be stored. It has a chunk for each field.
type group struct {
	output, rows int
	chunks       []chunk
	// pages has those of the chunks. It comes from pagePool, since new memory costs more than filling it.
	pages *[]byte
}

var pagePool = sync.Pool{New: func() any { return new([]byte) }}

func (g *group) add(c chunk) {
	if g.pages == nil {
		g.pages, _ = pagePool.Get().(*[]byte)
		*g.pages = (*g.pages)[:0]
	}
	*g.pages = append(*g.pages, c.pages...)
	c.pages = (*g.pages)[len(*g.pages)-len(c.pages):]
	g.chunks = append(g.chunks, c)
}

// mergeByGroup keeps the order of the rows, and holds a few row groups at a time.
// Large ones that go to one output are checked and copied, and the others are joined.
func mergeByGroup(ctx context.Context, l *layout, inputs []Input, s *selection, files []*file) error {
	start := func(emit func(group) error) *joiner { return newJoiner(l, s, files, emit) }
	return mergeBatches(ctx, l.Workers, splitBatches(l, inputs, s), start, func(g group) error {
		defer pagePool.Put(g.pages)
		return files[g.output].add(g)
	})
}

// mergeBatches passes the batches' row groups to store, in order. The workers take
// batches in turn, and each has one short queue, so that none gets far ahead of the disk.
func mergeBatches(
	ctx context.Context, most int, batches []batch, start func(emit func(group) error) *joiner, store func(group) error,
) error {
	workers, ctx := errgroup.WithContext(ctx)
	queues := make([]chan group, min(most, len(batches)))
	for first := range queues {
		queues[first] = make(chan group, maxQueued)
		workers.Go(func() error {
			j := start(func(g group) error {
				select {
				case queues[first] <- g:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
			for i := first; i < len(batches); i += len(queues) {
				if err := recovering(func() error { return j.join(ctx, batches[i]) }); err != nil {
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
	inputs   []Input
	firstRow uint32
}

func splitBatches(l *layout, inputs []Input, s *selection) []batch {
	var batches []batch
	var start int
	var rows span
	var size int64
	for i, input := range inputs {
		rows.end += uint32(input.Rows)
		size += input.Size
		if s.fills(rows) || size >= int64(l.GroupBytes) || i == len(inputs)-1 {
			batches = append(batches, batch{inputs: inputs[start : i+1], firstRow: rows.start})
			start, size = i+1, 0
			rows.start = rows.end
		}
	}
	return batches
}

// fills reports whether a span has rows enough for a row group. One that has lost some may be a little short.
func (s *selection) fills(in span) bool {
	return in.rows() >= groupRows && s.unlisted(in) >= groupRows-minCopiedRows
}

// isKeptWhole reports whether a row group is large enough to be kept as it is, and not joined with others.
func (l *layout) isKeptWhole(g *format.RowGroup) bool {
	return g.NumRows <= maxGroupRows && (g.NumRows >= minCopiedRows || g.TotalByteSize >= int64(l.GroupBytes/4))
}

// joiner is one worker.
type joiner struct {
	*layout
	distributor
	selection *selection
	reader    *reader
	emit      func(group) error

	// vectors has, for each field, the rows that are pending.
	vectors []vector
	pending span
	// scratch holds each field in turn of a row group that is kept as it is.
	scratch vector
}

func newJoiner(l *layout, s *selection, files []*file, emit func(group) error) *joiner {
	return &joiner{
		layout:      l,
		distributor: distributor{files: files, encoder: newEncoder(l)},
		selection:   s,
		reader:      newReader(l, l.maxChunkBytes()),
		emit:        emit,
		vectors:     make([]vector, len(l.fields)),
	}
}

func (l *layout) maxChunkBytes() int { return 2 * l.GroupBytes }

// join emits a batch's row groups, and then an empty one to end it.
func (j *joiner) join(ctx context.Context, b batch) error {
	j.pending = span{b.firstRow, b.firstRow}
	for _, input := range b.inputs {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := j.reader.eachGroup(input, j.addGroup); err != nil {
			return err
		}
	}
	if err := j.flush(); err != nil {
		return err
	}
	return j.emit(group{})
}

func (j *joiner) addGroup(g *format.RowGroup, position int64) error {
	in := span{j.pending.end, j.pending.end + uint32(g.NumRows)}
	if j.isKeptWhole(g) && j.selection.unlisted(in) == in.rows() {
		return j.keepWhole(g, position, in)
	}
	// A short last group would be left on its own, so a flush waits until more rows follow.
	left := j.reader.input.Rows - position
	if j.isFull(left < minCopiedRows) {
		if err := j.flush(); err != nil {
			return err
		}
	}
	for i := range j.fields {
		if _, _, err := j.reader.add(&j.vectors[i], i, g, position); err != nil {
			return err
		}
	}
	j.pending.end = in.end
	return nil
}

func (j *joiner) isFull(onlyByBytes bool) bool {
	size := 0
	for i := range j.vectors {
		size += j.vectors[i].size()
	}
	return size >= j.GroupBytes || (!onlyByBytes && j.selection.fills(j.pending))
}

// flush emits the pending rows.
func (j *joiner) flush() error {
	if j.pending.rows() == 0 {
		return nil
	}
	return j.emitSpan(j.pending, func(field int, shares []share, store func(int, chunk) error) error {
		defer j.vectors[field].reset()
		return j.distribute(&j.fields[field], &j.vectors[field], j.pending, shares, store)
	})
}

// keepWhole emits a row group with the chunks that it has, wherever they will do.
func (j *joiner) keepWhole(g *format.RowGroup, position int64, in span) error {
	if err := j.flush(); err != nil {
		return err
	}
	return j.emitSpan(in, func(field int, shares []share, store func(int, chunk) error) error {
		f, v := &j.fields[field], &j.scratch
		v.reset()
		meta, pages, err := j.reader.add(v, field, g, position)
		if err != nil {
			return err
		}
		copied := meta != nil && meta.Codec == j.codec.CompressionCodec() && !isHidden(f.FieldID) &&
			j.reader.storages[field].isAsWritten(f) && j.reader.hasKnownWriter()
		if !copied || len(shares) > 1 || shares[0].rows != nil {
			return j.distribute(f, v, in, shares, store)
		}
		c, err := j.copyChunk(f, v, meta, pages)
		if err == nil {
			err = j.files[shares[0].output].encrypt(&c)
		}
		if err != nil {
			return err
		}
		return store(0, c)
	})
}

func (j *joiner) copyChunk(f *field, v *vector, meta *format.ColumnMetaData, pages []byte) (chunk, error) {
	c, err := j.encoder.copy(f, v, meta, pages)
	if err != nil || meta.BloomFilterOffset == 0 || !f.takesBloomFilter() {
		return c, err
	}
	filter, err := j.reader.read(meta.BloomFilterOffset, int64(meta.BloomFilterLength))
	c.bloom = bytes.Clone(filter)
	return c, err
}

// emitSpan emits a row group for each share of a span, whose chunks makeChunks stores field by field.
func (j *joiner) emitSpan(in span, makeChunks func(field int, shares []share, store func(int, chunk) error) error) error {
	shares := j.selection.sharesOf(in)
	groups := make([]group, len(shares))
	store := func(share int, c chunk) error {
		groups[share].add(c)
		return nil
	}
	for i := range j.fields {
		if err := makeChunks(i, shares, store); err != nil {
			return err
		}
	}
	j.pending = span{in.end, in.end}
	for i, s := range shares {
		groups[i].output, groups[i].rows = s.output, len(s.rows)
		if s.rows == nil {
			groups[i].rows = in.rows()
		}
		if s.output != dropped {
			if err := j.emit(groups[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
