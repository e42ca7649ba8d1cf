package native

import (
	"cmp"
	"context"
	"runtime"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sys/unix"
)

// columnLoader reads fields of all inputs, each time into the same memory.
type columnLoader struct {
	*columnMerge
	reader *reader
	memory []byte
	// scratch holds one chunk, of which only some rows are wanted.
	scratch  vector
	gatherer gatherer
}

func (m *columnMerge) newLoader() *columnLoader {
	return &columnLoader{columnMerge: m, reader: newReader(m.layout, maxVectorBytes)}
}

// load reads the wanted rows, or all if that is nil.
func (l *columnLoader) load(ctx context.Context, fields []int, wanted []uint32) ([]vector, error) {
	vectors := l.emptyVectors(fields, wanted)
	var file span
	for _, input := range l.inputs {
		file = span{file.end, file.end + uint32(input.Rows)}
		if rows, _ := file.within(wanted); wanted != nil && len(rows) == 0 {
			continue
		}
		err := l.reader.eachGroup(input, func(g *format.RowGroup, position int64) (err error) {
			in := span{file.start + uint32(position), file.start + uint32(position+g.NumRows)}
			rows, _ := in.within(wanted)
			for i := 0; i < len(fields) && err == nil; i++ {
				if wanted == nil {
					_, _, err = l.reader.add(&vectors[i], fields[i], g, position)
				} else if len(rows) > 0 {
					err = l.addSome(&vectors[i], fields[i], g, position, in, rows)
				}
			}
			return err
		})
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}

// addSome adds some rows of a row group. The sweep that takes its first row also takes the digest of all.
func (l *columnLoader) addSome(into *vector, field int, g *format.RowGroup, position int64, in span, rows []uint32) error {
	f := &l.fields[field]
	l.scratch.reset()
	if _, _, err := l.reader.add(&l.scratch, field, g, position); err != nil {
		return err
	}
	if rows[0] == in.start {
		l.balances[field] += f.digest(&l.scratch, nil, in.start)
	}
	l.gatherer.build(f, &l.scratch, in.rows())
	some := l.gatherer.gather(f, &l.scratch, rows, in.start)
	l.balances[field] -= f.digest(some, rows, 0)
	if added := into.addAll(f, some); !f.equal(&added, some) {
		return ErrAltered
	}
	return nil
}

// emptyVectors have room for the wanted rows, if those are of average size.
func (l *columnLoader) emptyVectors(fields []int, wanted []uint32) []vector {
	const alignment, mostInterned, slack = 64, 8, 1.1 // many fields to a pass are short ones
	scale := 1.0
	if wanted != nil {
		scale = slack / float64(l.planned.sweeps)
	}
	scaled := func(size int64) int { return (int(float64(size)*scale) + alignment) / alignment * alignment }
	sizesOf := func(field int) [4]int {
		size := l.sizes[field]
		return [...]int{scaled(size.levels), scaled(size.levels), scaled(size.levels * int64(l.fields[field].stride())), scaled(size.heap)}
	}
	var needed int
	for _, field := range fields {
		for _, size := range sizesOf(field) {
			needed += size
		}
	}
	if len(l.memory) < needed {
		l.memory = allocate[byte](needed)
	}
	free, vectors := l.memory, make([]vector, len(fields))
	for i, field := range fields {
		v, sizes := &vectors[i], sizesOf(field)
		for j, part := range []*[]byte{&v.definitions, &v.repetitions, &v.data, &v.heap} {
			*part, free = free[:0:sizes[j]], free[sizes[j]:]
		}
		if l.fields[field].width == 0 && len(fields) <= mostInterned {
			v.interned = map[string]uint32{}
		}
	}
	return vectors
}

// allocate asks Linux for huge pages, with which reading at random misses the processor's table of pages less often.
func allocate[T any](count int) []T {
	const hugePages, hugePageSize = 14, 2 << 20 // MADV_HUGEPAGE
	values := make([]T, count)
	if memory := unsafecast.Slice[byte](values); runtime.GOOS == "linux" && len(memory) > 2*hugePageSize {
		_ = unix.Madvise(memory, hugePages) // it is only advice
	}
	return values
}
