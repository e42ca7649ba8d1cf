package native

import (
	"cmp"
	"slices"
)

const (
	// usualPassBytes is how much is decoded together. The more the last pass has, the longer the disk can work beside it.
	usualPassBytes = 1 << 30
	// offsetBytes is a row's in a list or in a [rowIndex].
	offsetBytes = 4
	// mostSweeps bounds how often the inputs are decoded.
	mostSweeps = 64
)

// vectorSize is the most that a field of all inputs takes.
type vectorSize struct{ levels, heap int64 }

func (s vectorSize) bytes(f *field) int64 { return s.levels*int64(2+f.stride()) + s.heap }

func (s vectorSize) plus(more vectorSize) vectorSize {
	return vectorSize{s.levels + more.levels, s.heap + more.heap}
}

// pass is fields that are decoded together.
type pass struct {
	fields []int
	bytes  int64
}

// schedule is how columns are kept within memory.
type schedule struct {
	// sweeps is into how many parts the rows are divided. Each takes all passes.
	sweeps int64
	passes []pass
	// workers is 0 if not even one fits.
	workers int
	// spare is the room for chunks that wait for the rest of their row group.
	spare int64
	// sortsFirst means that there is no room to read the first columns meanwhile.
	sortsFirst bool
}

// schedule takes the fewest sweeps that fit.
func (in *Inspection) schedule() schedule {
	room := in.ColumnBytes - in.rows*offsetBytes
	var sorting int64
	if keys := in.work.SortBy; len(keys) > 0 {
		sorting = in.keysPass(keys).bytes + in.rows*(sortBytesPerRow+offsetBytes*int64(len(keys)))
	}
	for field := range in.fields {
		if in.isUneven(field) {
			sorting += in.rows * offsetBytes // for the weights
			break
		}
	}
	if sorting > room || in.keysPass(in.work.SortBy).bytes > maxVectorBytes {
		return schedule{}
	}
	// A chunk is there as it is stored and as a page. One that is written is also gathered, and decoded again.
	const inputCopies, outputCopies = 2, 5
	chunks := inputCopies*in.largestChunk + outputCopies*in.widestValue()*min(in.rows, int64(in.rowsPerGroup()))
	order := make([]int, len(in.fields))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(in.indexedBytes(b), in.indexedBytes(a)) })
	for sweeps := int64(1); sweeps <= mostSweeps; sweeps += 1 + sweeps/4 {
		free, each := room, chunks
		if sweeps > 1 {
			// A sweep has lists of its own. An input's chunk cannot be divided, so it may take some of what is meant for garbage.
			free += min(in.largestChunk, in.ColumnBytes/3) - 2*offsetBytes*in.rows/sweeps
			each += in.largestChunk / 3
		}
		largest := in.indexedBytes(order[0]) / sweeps
		if largest+each > free || largest > maxVectorBytes/2 {
			continue
		}
		workers := min(int64(in.Workers), (free-largest)/each)
		held := min(usualPassBytes, free-workers*each)
		spare := free - workers*each - max(held, largest)
		return schedule{
			spare:      min(max(spare-sorting, 0)/2, int64(in.GroupBytes)), // buffers are larger than what they hold
			sweeps:     sweeps,
			passes:     in.passes(order, held*sweeps),
			workers:    int(workers),
			sortsFirst: sweeps > 1 || sorting > spare,
		}
	}
	return schedule{}
}

// passes packs fields that come largest first. The largest come in the last pass.
func (in *Inspection) passes(fields []int, most int64) (passes []pass) {
	for _, field := range fields {
		if len(passes) == 0 || passes[len(passes)-1].bytes+in.indexedBytes(field) > most {
			passes = append(passes, pass{})
		}
		last := &passes[len(passes)-1]
		last.fields = append(last.fields, field)
		last.bytes += in.indexedBytes(field)
	}
	slices.Reverse(passes)
	return passes
}

// indexedBytes adds a [rowIndex], which a field needs if it has a NULL.
func (in *Inspection) indexedBytes(field int) int64 {
	if in.fromCatalog[field] != nil {
		return 0
	}
	return in.bytesOf(field) + in.rows*offsetBytes*int64(1+min(in.fields[field].maxRepetition, 1))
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
	const chunksPerGroup = 4
	return int(max(min(GroupRows, int64(in.GroupBytes)/chunksPerGroup/in.widestValue()), 1))
}

func (in *Inspection) keysPass(keys []SortKey) (p pass) {
	for _, key := range keys {
		field := in.fieldOfKey(key)
		p.fields = append(p.fields, field)
		p.bytes += in.bytesOf(field)
	}
	return p
}
