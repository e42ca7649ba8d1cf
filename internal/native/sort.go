package native

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
)

const (
	// sortBytesPerRow is what a sort holds beside the keys and the rows' numbers.
	sortBytesPerRow = 4
	// cachedRows are few enough to be sorted within the processor's cache. More are split first.
	cachedRows = 1 << 17
)

// sortRows is a radix sort of ascending row numbers.
func sortRows(rows []uint32, keys []sortColumn) { newSorter(len(rows)).byKeys(run{rows: rows}, keys) }

// sorter has the buffers of a sort. An item is part of a row's key, followed by its number.
type sorter struct {
	items, spare []uint64
	split        []uint32
}

func newSorter(mostRows int) *sorter {
	size := min(mostRows, cachedRows)
	return &sorter{items: make([]uint64, size), spare: make([]uint64, size)}
}

// isSorted reports whether a sort would leave all rows of the keys where they are.
func (s *sorter) isSorted(keys []sortColumn) bool {
	var rows []uint32
	for first, end := 0, len(keys[0].vector.definitions); first+1 < end; first += len(rows) - 1 {
		rows = span{uint32(first), uint32(min(first+len(s.items), end))}.list(rows)
		s.byKeys(run{rows: rows}, keys)
		if !slices.IsSorted(rows) {
			return false
		}
	}
	return true
}

// run is rows that are equal as far as they have been sorted.
type run struct {
	rows []uint32
	// items is its part of those of the run that it came from, whose others are still in use. It is nil if that had none.
	items []uint64
}

// digiter gives each row a number to be sorted by.
type digiter func(into []uint64, rows []uint32)

func (s *sorter) byKeys(r run, keys []sortColumn) {
	if len(keys) == 0 || len(r.rows) < 2 {
		return
	}
	key := &keys[0]
	if len(key.index.values) == 0 {
		s.byValues(r, keys, 0)
		return
	}
	s.byDigit(r, key.nullDigits, func(equal run) {
		if key.isNull(equal.rows[0]) {
			s.byKeys(equal, keys[1:])
		} else {
			s.byValues(equal, keys, 0)
		}
	})
}

// byValues sorts rows whose first key is not NULL, and equal up to an offset.
func (s *sorter) byValues(r run, keys []sortColumn, offset int) {
	key := &keys[0]
	digits := func(into []uint64, rows []uint32) { key.digits(into, rows, offset) }
	if len(keys) == 1 && !key.field.order.isOfBytes() {
		s.byDigit(r, digits, nil)
		return
	}
	s.byDigit(r, digits, func(equal run) {
		const deepest = 256 // which bounds the recursion
		switch next := offset + bytesPerDigit; {
		case !key.field.order.isOfBytes() || len(key.value(equal.rows[0])) <= next:
			s.byKeys(equal, keys[1:])
		case next < deepest:
			s.byValues(equal, keys, next)
		default:
			s.byComparing(equal, keys)
		}
	})
}

// byComparing sorts rows whose first key is long text or bytes.
func (s *sorter) byComparing(r run, keys []sortColumn) {
	key := &keys[0]
	compare := func(a, b uint32) int {
		if key.Descending {
			a, b = b, a
		}
		return bytes.Compare(key.value(a), key.value(b))
	}
	slices.SortStableFunc(r.rows, compare)
	for from, to := 0, 0; from < len(r.rows); from = to {
		for to < len(r.rows) && compare(r.rows[from], r.rows[to]) == 0 {
			to++
		}
		s.byKeys(run{r.rows[from:to], r.items}, keys[1:])
	}
}

// byDigit sorts rows by a number, and passes each run of several with the same number to equal, unless that is nil.
func (s *sorter) byDigit(r run, digits digiter, equal func(run)) {
	switch {
	case len(r.rows) < 2:
		return
	case len(r.rows) > cachedRows:
		s.byFirstBits(r.rows, digits, equal)
		return
	case r.items == nil:
		r.items = s.items
	}
	rows, items := r.rows, r.items[:len(r.rows)]
	digits(items, rows)
	if equal == nil && slices.IsSorted(items) {
		return
	}
	// An item has room for the first 32 bits in which the digits differ.
	low := slices.Min(items)
	width := bits.Len64(slices.Max(items) - low)
	shift := max(width-32, 0)
	for i, row := range rows {
		items[i] = (items[i]-low)>>shift<<32 | uint64(row)
	}
	sortItems(items, s.spare[:len(items)], width-shift)
	for i, item := range items {
		rows[i] = uint32(item)
	}
	for from, to := 0, 0; from < len(items) && (shift > 0 || equal != nil); from = to {
		for to < len(items) && items[to]>>32 == items[from]>>32 {
			to++
		}
		switch part := (run{rows[from:to], items[from:to]}); {
		case to-from < 2:
		case shift > 0:
			s.byDigit(part, digits, equal)
		default:
			equal(part)
		}
	}
}

// byFirstBits is [sorter.byDigit] for many rows. It splits them by the first bits in which their digits differ.
func (s *sorter) byFirstBits(rows []uint32, digits digiter, equal func(run)) {
	const firstBits, perBlock = 9, 2048
	// Taking the digits again is faster than making room for them all.
	eachBlock := func(visit func(rows []uint32, digits []uint64)) {
		for block := range slices.Chunk(rows, perBlock) {
			digits(s.spare[:len(block)], block)
			visit(block, s.spare[:len(block)])
		}
	}
	low, high := uint64(math.MaxUint64), uint64(0)
	eachBlock(func(_ []uint32, digits []uint64) {
		low, high = min(low, slices.Min(digits)), max(high, slices.Max(digits))
	})
	if low == high {
		if equal != nil {
			equal(run{rows: rows})
		}
		return
	}
	shift := max(bits.Len64(high-low)-firstBits, 0)
	next := make([]int, 1<<firstBits)
	eachBlock(func(_ []uint32, digits []uint64) {
		for _, digit := range digits {
			next[(digit-low)>>shift]++
		}
	})
	countsToStarts(next)
	s.split = slices.Grow(s.split[:0], len(rows))[:len(rows)]
	eachBlock(func(rows []uint32, digits []uint64) {
		for i, digit := range digits {
			bucket := &next[(digit-low)>>shift]
			s.split[*bucket] = rows[i]
			*bucket++
		}
	})
	copy(rows, s.split)
	start := 0
	for _, end := range next {
		s.byDigit(run{rows: rows[start:end]}, digits, equal)
		start = end
	}
}

func countsToStarts(counts []int) {
	var sum int
	for i, count := range counts {
		counts[i], sum = sum, sum+count
	}
}

// sortItems sorts items that ascend in their lower halves, and use so many bits of the upper ones.
func sortItems(items, spare []uint64, width int) {
	const radixBits, fewest = 11, 512
	if slices.IsSorted(items) {
		return
	}
	if len(items) < fewest {
		slices.Sort(items)
		return
	}
	from, to := items, spare
	for shift := 32; shift < 32+width; shift += radixBits {
		var next [1 << radixBits]int
		for _, item := range from {
			next[item>>shift%(1<<radixBits)]++
		}
		countsToStarts(next[:])
		for _, item := range from {
			bucket := &next[item>>shift%(1<<radixBits)]
			to[*bucket] = item
			*bucket++
		}
		from, to = to, from
	}
	copy(items, from)
}
