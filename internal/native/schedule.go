package native

import (
	"cmp"
	"slices"
)

const (
	// usualPassBytes is how much of several fields is decoded together, which spares opening each input for each field.
	usualPassBytes = 64 << 20
	// offsetBytes is a row's in a list or in a [rowIndex].
	offsetBytes = 4
)

// vectorSize is the most that a field of all inputs takes.
type vectorSize struct{ levels, heap int64 }

func (s vectorSize) bytes(f *field) int64 { return s.levels*int64(2+f.stride()) + s.heap }

// pass is fields that are decoded together.
type pass struct {
	fields []int
	bytes  int64
}

// schedule is how whole columns are kept within memory.
type schedule struct {
	passes []pass
	// workers is 0 if not even one fits.
	workers int
	// sortsFirst means that there is no room to read the first columns meanwhile.
	sortsFirst bool
}

// schedule divides the fields, the largest first.
func (in *Inspection) schedule() (s schedule) {
	var total int64
	order := make([]int, len(in.fields))
	for i := range order {
		order[i] = i
		total += in.bytesOf(i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(in.bytesOf(b), in.bytesOf(a)) })
	room := in.ColumnBytes - in.rows*offsetBytes
	usual := min(usualPassBytes, room/int64(2*in.Workers), total/int64(in.Workers)+1)
	var largest int64
	for _, field := range order {
		if len(s.passes) == 0 || s.passes[len(s.passes)-1].bytes+in.bytesOf(field) > usual {
			s.passes = append(s.passes, pass{})
		}
		last := &s.passes[len(s.passes)-1]
		last.fields = append(last.fields, field)
		last.bytes += in.bytesOf(field)
		largest = max(largest, last.bytes)
	}
	var sorting int64
	if keys := in.work.SortBy; len(keys) > 0 {
		sorting = in.keysPass(keys).bytes + in.rows*(sortBytesPerRow+offsetBytes*int64(len(keys)))
	}
	if largest > maxVectorBytes || sorting > room {
		return schedule{}
	}
	// A worker also has a few copies of one chunk: as it was read, encoded, compressed and decoded again.
	const chunkCopies = 6
	chunk := max(in.largestChunk, in.widestValue()*min(in.rows, int64(in.rowsPerGroup())))
	each := largest + 2*offsetBytes*in.rows + chunkCopies*chunk
	s.workers = int(min(int64(in.Workers), room/each))
	s.sortsFirst = sorting+int64(s.workers)*each > room
	return s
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
		p.bytes += in.bytesOf(field)
	}
	return p
}
