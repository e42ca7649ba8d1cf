package native

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// usualPassBytes is how much of several fields is decoded together, which spares opening each input for each field.
	usualPassBytes = 64 << 20
	// bytesPerRow covers a row's place in the lists, and in a sort.
	bytesPerRow = 8 + sortBytesPerRow
	// indexBytesPerRow is what a worker's [rowIndex] may take.
	indexBytesPerRow = 8
)

// vectorSize is the most that a field of all inputs takes.
type vectorSize struct{ levels, heap int64 }

func (s vectorSize) bytes(f *field) int64 { return s.levels*int64(2+f.stride()) + s.heap }

// pass is fields that are decoded together.
type pass struct {
	fields []int
	bytes  int64
}

// passes divides the fields, the largest first. It returns how many workers fit in memory, which may be none.
func (in *Inspection) passes(keys []SortKey) (passes []pass, workers int) {
	var total int64
	order := make([]int, len(in.fields))
	for i := range order {
		order[i] = i
		total += in.bytesOf(i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(in.bytesOf(b), in.bytesOf(a)) })
	room := in.ColumnBytes - in.rows*bytesPerRow - in.keysPass(keys).bytes
	usual := min(usualPassBytes, room/int64(2*in.Workers), total/int64(in.Workers)+1)
	var largest int64
	for _, field := range order {
		if len(passes) == 0 || passes[len(passes)-1].bytes+in.bytesOf(field) > usual {
			passes = append(passes, pass{})
		}
		last := &passes[len(passes)-1]
		last.fields = append(last.fields, field)
		last.bytes += in.bytesOf(field)
		largest = max(largest, last.bytes)
	}
	if largest > maxVectorBytes {
		return nil, 0
	}
	// A worker also has a few copies of one chunk: as it was read, encoded, compressed and decoded again.
	const chunkCopies = 6
	chunk := max(in.largestChunk, in.widestValue()*min(in.rows, int64(in.rowsPerGroup())))
	each := largest + in.rows*indexBytesPerRow + chunkCopies*chunk
	return passes, int(max(min(int64(in.Workers), room/each), 0))
}

func (in *Inspection) bytesOf(field int) int64 { return in.sizes[field].bytes(&in.fields[field]) }

// widestValue is the bytes that a row takes, on average, in the largest field.
func (in *Inspection) widestValue() (widest int64) {
	for i := range in.fields {
		widest = max(widest, in.bytesOf(i)/in.rows+1)
	}
	return widest
}

func (in *Inspection) rowsPerGroup() int {
	return int(max(min(groupRows, int64(in.GroupBytes)/in.widestValue()), 1))
}

func (in *Inspection) keysPass(keys []SortKey) (p pass) {
	for _, key := range keys {
		field := in.fieldOfKey(key)
		p.fields = append(p.fields, field)
		p.bytes += in.bytesOf(field) + in.rows*indexBytesPerRow
	}
	return p
}

// mergeByColumn puts the rows in any order. It holds whole columns, a few at a time, and keeps their chunks on disk until all are made.
func mergeByColumn(ctx context.Context, in *Inspection, s *selection, files []*file) error {
	chunks, err := newSpill(in.TempDir)
	if err != nil {
		return err
	}
	defer chunks.close()
	passes, count := in.passes(in.work.SortBy)
	workers, ctx := errgroup.WithContext(ctx)
	shares := sync.OnceValues(func() (shares []share, err error) {
		return shares, recovering(func() error {
			shares, err = in.allShares(ctx, s)
			return err
		})
	})
	workers.Go(func() error { // a sort starts while the first columns are read
		_, err := shares()
		return err
	})
	queue := make(chan pass, len(passes))
	for _, p := range passes {
		queue <- p
	}
	close(queue)
	for range count {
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
