package native

import (
	"bytes"
	"cmp"
	"context"
)

// mergeByGroup keeps the order of the rows, and holds a few row groups at a time.
// Large ones that go to one output are checked and copied, and the others are joined.
func mergeByGroup(ctx context.Context, in *Inspection, s *selection, files []*file) error {
	batches := in.batches(s)
	start := func() groupMaker {
		j := newJoiner(in, s, files)
		return func(ctx context.Context, nth int) ([]group, error) { return j.join(ctx, batches[nth]) }
	}
	return makeInOrder(ctx, in.Workers, len(batches), start, func(g group) error { return files[g.output].add(g) })
}

// joiner is one worker.
type joiner struct {
	*Inspection
	distributor
	selection *selection
	reader    *reader

	// stored has the batch's chunks, group by group, and unread says where each group's next one starts.
	stored []byte
	unread []int
	// values holds one field after another, so that they stay in the processor's cache.
	values vector
	// rest has the batch's rows that no list has.
	rest []uint32
}

func newJoiner(in *Inspection, s *selection, files []*file) *joiner {
	return &joiner{
		Inspection:  in,
		distributor: distributor{files: files, encoder: newEncoder(in.layout)},
		selection:   s,
		reader:      newReader(in.layout, in.maxChunkBytes()),
	}
}

func (l *layout) maxChunkBytes() int { return 2 * l.GroupBytes }

// join makes a batch's row groups.
func (j *joiner) join(ctx context.Context, b batch) ([]group, error) {
	if err := j.read(ctx, b); err != nil {
		return nil, err
	}
	return j.groupsOf(b.span, func(field int, shares []share) ([]chunk, error) { return j.chunksOf(b, field, shares) })
}

func (j *joiner) chunksOf(b batch, field int, shares []share) ([]chunk, error) {
	f, isDivided := &j.fields[field], shares[0].rows != nil
	if column := j.fromCatalog[field]; column != nil && isDivided {
		return j.encodeEach(f, shares, func(s share) (*vector, error) { return column.gatherAscending(&j.values, s.rows), nil })
	}
	pages, err := j.decode(b, field)
	if err != nil {
		return nil, err
	}
	if !b.whole || isDivided || !j.isCopied(b.groups[0], field) {
		return j.distribute(f, &j.values, b.span, shares)
	}
	c, err := j.copyChunk(b.groups[0], field, pages)
	if err == nil {
		err = j.files[shares[0].output].encrypt(&c)
	}
	return []chunk{c}, err
}

func (j *joiner) read(ctx context.Context, b batch) error {
	var size int
	j.unread = j.unread[:0]
	for _, g := range b.groups {
		j.unread = append(j.unread, size)
		for i := range g.chunks {
			size += int(g.chunks[i].size)
		}
	}
	j.stored = grow(j.stored[:0], size)
	for _, g := range b.groups {
		err := j.reader.withOpen(g.file, func() (err error) {
			j.stored, err = j.reader.appendChunks(j.stored, g)
			return err
		})
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	return nil
}

// decode puts the batch's next field in j.values, and returns the pages of its last chunk.
func (j *joiner) decode(b batch, field int) (pages []byte, _ error) {
	f := &j.fields[field]
	var size vectorSize
	for _, g := range b.groups {
		size = size.plus(g.decodedSize(f, field))
	}
	j.values.resetFor(f, size)
	for i, g := range b.groups {
		start, end := j.unread[i], j.unread[i]+int(g.chunks[field].size)
		j.unread[i] = end
		err := g.file.blame(func() (err error) {
			pages, err = j.reader.addChunk(&j.values, g, field, j.stored[start:end:end])
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return pages, nil
}

// isCopied reports whether a field's chunk will do as it is.
func (l *layout) isCopied(g *inputGroup, field int) bool {
	f, c := &l.fields[field], &g.chunks[field]
	return c.isStored() && c.codec == l.codec.CompressionCodec() && !isHidden(f.FieldID) &&
		g.file.storages[field].isAsWritten(f) && g.file.knownWriter
}

func (j *joiner) copyChunk(g *inputGroup, field int, pages []byte) (chunk, error) {
	f, stored := &j.fields[field], &g.chunks[field]
	c, err := j.encoder.copy(f, &j.values, pages)
	if err != nil || stored.bloomOffset == 0 || !f.takesBloomFilter() {
		return c, err
	}
	err = j.reader.withOpen(g.file, func() error {
		filter, err := j.reader.read(stored.bloomOffset, int64(stored.bloomSize))
		c.bloom = bytes.Clone(filter)
		return err
	})
	return c, err
}

// groupsOf makes a row group for each share of a span, from the chunks that it gets field by field.
func (j *joiner) groupsOf(in span, chunksOf func(field int, shares []share) ([]chunk, error)) ([]group, error) {
	shares := j.selection.sharesOf(in, &j.rest)
	var groups []group
	for _, s := range shares {
		if s.output != dropped { // which come last
			groups = append(groups, group{output: s.output, rows: cmp.Or(len(s.rows), in.rows())})
		}
	}
	return groups, recovering(func() error {
		if !cover(shares, in) {
			return errSelection
		}
		for field := range j.fields {
			chunks, err := chunksOf(field, shares)
			if err != nil {
				return err
			}
			for i := range groups {
				groups[i].chunks = append(groups[i].chunks, chunks[i])
			}
		}
		return nil
	})
}
