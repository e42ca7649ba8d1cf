package native

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
)

// columnLoader reads fields of all inputs.
type columnLoader struct {
	*columnMerge
	reader *reader
	// scratch holds one chunk, of which only some rows are wanted.
	scratch  vector
	gatherer gatherer
}

func (m *columnMerge) newLoader() *columnLoader {
	return &columnLoader{columnMerge: m, reader: newReader(m.layout, maxVectorBytes)}
}

// load reads into the vector of each of some fields the wanted rows, or all if that is nil.
func (l *columnLoader) load(ctx context.Context, vectors map[int]*vector, wanted []uint32) error {
	fields := slices.Sorted(maps.Keys(vectors))
	for _, file := range l.inputs {
		if rows, _ := file.within(wanted); len(fields) == 0 || (wanted != nil && len(rows) == 0) {
			continue
		}
		err := l.reader.withOpen(file, func() (err error) {
			for nth := 0; nth < len(file.groups) && err == nil; nth++ {
				g := &file.groups[nth]
				rows, _ := g.within(wanted)
				for i := 0; i < len(fields) && err == nil; i++ {
					if wanted == nil {
						err = l.addAll(vectors[fields[i]], g, fields[i])
					} else if len(rows) > 0 {
						err = l.addSome(vectors[fields[i]], g, fields[i], rows)
					}
				}
			}
			return err
		})
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	return nil
}

// addAll adds a row group. A vector without NULLs gets no levels of its own, since new memory costs more than filling it.
func (l *columnLoader) addAll(into *vector, g *inputGroup, field int) error {
	f, before := &l.fields[field], *into
	into.definitions, into.repetitions = l.scratch.definitions[:0], l.scratch.repetitions[:0]
	if err := l.reader.add(into, g, field); err != nil {
		return err
	}
	l.scratch.definitions, l.scratch.repetitions = into.definitions, into.repetitions
	added := &l.scratch
	into.definitions, into.repetitions = before.definitions, before.repetitions
	into.repetitions = append(into.repetitions, added.repetitions...)
	switch {
	case f.maxRepetition > 0 || f.count(into) < int(g.end):
		omitted := max(int(g.start)-len(into.definitions), 0)
		into.definitions = append(appendRepeated(into.definitions, f.maxDefinition, omitted), added.definitions...)
	case int64(g.end) == l.rows:
		into.definitions = l.levels.withoutNulls(f, int(l.rows))
	}
	return nil
}

// sharedLevels has the definition levels of fields without NULLs, by the highest level.
type sharedLevels struct {
	lock      sync.Mutex
	byHighest [math.MaxUint8 + 1][]byte
}

func (s *sharedLevels) withoutNulls(f *field, rows int) []byte {
	s.lock.Lock()
	defer s.lock.Unlock()
	levels := &s.byHighest[f.maxDefinition]
	if *levels == nil {
		*levels = bytes.Repeat([]byte{f.maxDefinition}, rows)
	}
	return *levels
}

// addSome adds some rows of a row group. The sweep that takes its first row also takes the digest of all.
func (l *columnLoader) addSome(into *vector, g *inputGroup, field int, rows []uint32) error {
	f, in := &l.fields[field], g.span
	l.scratch.reset()
	if err := l.reader.add(&l.scratch, g, field); err != nil {
		return err
	}
	if rows[0] == in.start {
		l.balances[field].Add(f.digest(&l.scratch, nil, in.start))
	}
	l.gatherer.build(f, &l.scratch, in.rows())
	some := l.gatherer.gather(f, &l.scratch, rows, in.start)
	l.balances[field].Add(-f.digest(some, rows, 0))
	if added := into.addAll(f, some); !f.equal(&added, some) {
		return ErrAltered
	}
	return nil
}

// arena is memory that one pass after another takes its vectors from.
type arena []byte

// emptyVectors have room for the wanted rows, if those are of average size.
// The arena is made once, for the largest of the passes.
func (m *columnMerge) emptyVectors(memory *arena, passes []pass, fields []int, wanted []uint32) []vector {
	const alignment, mostInterned, slack = 64, 32, 1.1 // many fields to a pass are short ones
	const ampleBytes = 2 << 30
	scale := 1.0
	if wanted != nil {
		scale = slack / float64(m.planned.sweeps)
	}
	scaled := func(size int64) int { return (int(float64(size)*scale) + alignment) / alignment * alignment }
	sizesOf := func(field int) [4]int {
		size := m.sizes[field]
		if m.fromCatalog[field] != nil {
			size = vectorSize{}
		}
		return [...]int{scaled(size.levels), scaled(size.levels), scaled(size.levels * int64(m.fields[field].stride())), scaled(size.heap)}
	}
	if *memory == nil {
		var most int
		for _, p := range passes {
			var needed int
			for _, field := range p.fields {
				sizes := sizesOf(field)
				needed += sizes[0] + sizes[1] + sizes[2] + sizes[3]
			}
			most = max(most, needed)
		}
		*memory = make([]byte, most)
		// With huge pages, reading at random misses the processor's table of pages less often. But Go cannot give them back in pieces.
		if m.ColumnBytes >= ampleBytes {
			askForHugePages(*memory)
		}
	}
	free, vectors := *memory, make([]vector, len(fields))
	for i, field := range fields {
		v, sizes := &vectors[i], sizesOf(field)
		for j, part := range []*[]byte{&v.definitions, &v.repetitions, &v.data, &v.heap} {
			*part, free = free[:0:sizes[j]], free[sizes[j]:]
		}
		if m.fields[field].width == 0 && len(fields) <= mostInterned {
			v.interned = map[string]uint32{}
		}
	}
	return vectors
}
