package native

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// mergeByColumn puts the rows in any order. It holds whole columns, a few at a time, and keeps their chunks on disk until all are made.
func mergeByColumn(ctx context.Context, in *Inspection, s *selection, files []*file) error {
	chunks, err := newSpill(in.TempDir)
	if err != nil {
		return err
	}
	defer chunks.close()
	planned := in.schedule()
	workers, ctx := errgroup.WithContext(ctx)
	shares := sync.OnceValues(func() (shares []share, err error) {
		return shares, recovering(func() error {
			shares, err = in.allShares(ctx, s)
			return err
		})
	})
	list := func() error {
		_, err := shares()
		return err
	}
	if planned.sortsFirst {
		if err := list(); err != nil {
			return err
		}
		debug.FreeOSMemory()
	}
	workers.Go(list)
	queue := make(chan pass, len(planned.passes))
	for _, p := range planned.passes {
		queue <- p
	}
	close(queue)
	for range planned.workers {
		workers.Go(func() error {
			return recovering(func() error { return in.distributePasses(ctx, queue, shares, files, chunks) })
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	all, _ := shares() // its error has been returned
	return chunks.assemble(all, files)
}

func (in *Inspection) distributePasses(
	ctx context.Context, queue <-chan pass, shares func() ([]share, error), files []*file, chunks *spill,
) error {
	loader := columnLoader{Inspection: in, reader: newReader(in.layout, maxVectorBytes)}
	d := distributor{files: files, encoder: newEncoder(in.layout)}
	for p := range queue {
		vectors, err := loader.load(ctx, p)
		if err != nil {
			return err
		}
		all, err := shares()
		if err != nil {
			return err
		}
		for i, field := range p.fields {
			store := func(share int, c chunk) error { return cmp.Or(ctx.Err(), chunks.put(share, field, c)) }
			if err := d.distribute(&in.fields[field], &vectors[i], span{0, uint32(in.rows)}, all, store); err != nil {
				return err
			}
		}
	}
	return nil
}

// allShares lists the rows of every row group, output by output.
func (in *Inspection) allShares(ctx context.Context, s *selection) (shares []share, _ error) {
	most := in.rowsPerGroup()
	loader := columnLoader{Inspection: in, reader: newReader(in.layout, maxVectorBytes)}
	for i, o := range s.outputs {
		rows := o.Rows
		if rows == nil {
			rows = s.rest(span{0, uint32(in.rows)})
		}
		if len(o.SortBy) > 0 {
			keys := in.keysPass(o.SortBy)
			vectors, err := loader.load(ctx, keys)
			if err != nil {
				return nil, err
			}
			sortRows(rows, in.sortColumns(o.SortBy, vectors))
		}
		shares = appendShares(shares, share{output: i, rows: rows}, most)
	}
	return appendShares(shares, share{output: dropped, rows: s.dropped}, most), nil
}

// allocate asks Linux for huge pages, which makes reading at random twice as fast.
func allocate[T any](count int) []T {
	const hugePages, hugePageSize = 14, 2 << 20 // MADV_HUGEPAGE
	values := make([]T, count)
	if memory := unsafecast.Slice[byte](values); runtime.GOOS == "linux" && len(memory) > 2*hugePageSize {
		_ = unix.Madvise(memory, hugePages) // it is only advice
	}
	return values
}

// columnLoader reads one pass after another into the same memory.
type columnLoader struct {
	*Inspection
	reader *reader
	memory []byte
}

func (l *columnLoader) load(ctx context.Context, p pass) ([]vector, error) {
	const alignment, mostInterned = 64, 8 // many fields to a pass are short ones
	if needed := p.bytes + int64(4*alignment*len(p.fields)); int64(len(l.memory)) < needed {
		l.memory = allocate[byte](int(needed))
	}
	free := l.memory
	take := func(size int64) (part []byte) {
		size = (size + alignment - 1) / alignment * alignment
		part, free = free[:0:size], free[size:]
		return part
	}
	vectors := make([]vector, len(p.fields))
	for i, field := range p.fields {
		size := l.sizes[field]
		v := &vectors[i]
		v.definitions, v.repetitions = take(size.levels), take(size.levels)
		v.data, v.heap = take(size.levels*int64(l.fields[field].stride())), take(size.heap)
		if size.heap > 0 && len(p.fields) <= mostInterned {
			v.interned = map[string]uint32{}
		}
	}
	for _, input := range l.inputs {
		err := l.reader.eachGroup(input, func(g *format.RowGroup, position int64) error {
			for i, field := range p.fields {
				if _, _, err := l.reader.add(&vectors[i], field, g, position); err != nil {
					return err
				}
			}
			return nil
		})
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}
