package native

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/lakectl/lakectl/internal/footer"
)

// sortBytesPerRow is what a sort holds beside the keys.
const sortBytesPerRow = 16

// SortKey orders rows as DuckDB would by a column that has no fields.
type SortKey struct {
	Column                 int64
	Descending, NullsFirst bool
}

// fieldOfKey is -1 if there is no such column.
func (l *layout) fieldOfKey(key SortKey) int {
	return slices.IndexFunc(l.fields, func(f field) bool { return int64(f.FieldID) == key.Column && len(f.path) == 1 })
}

// sortColumn is a key with the values of all rows.
type sortColumn struct {
	SortKey
	field  *field
	vector *vector
	index  rowIndex
}

func (l *layout) sortColumns(keys []SortKey, vectors []vector) []sortColumn {
	columns := make([]sortColumn, len(keys))
	for i, key := range keys {
		c := &columns[i]
		*c = sortColumn{SortKey: key, field: &l.fields[l.fieldOfKey(key)], vector: &vectors[i]}
		c.index.build(c.field, c.vector, len(c.vector.definitions))
	}
	return columns
}

// sortRows is a radix sort of ascending row numbers. Its time is linear, so inputs that are sorted already need no merge of their own.
func sortRows(rows []uint32, keys []sortColumn, limits Limits) {
	s := sorter{rows: rows, items: allocate[uint64](len(rows), limits), spare: allocate[uint64](len(rows), limits)}
	s.byKeys(0, len(rows), keys)
}

// sorter sorts ranges of rows. An item is part of a row's key, followed by its number.
type sorter struct {
	rows         []uint32
	items, spare []uint64
}

func (s *sorter) byKeys(start, end int, keys []sortColumn) {
	if len(keys) == 0 || end-start < 2 {
		return
	}
	key := &keys[0]
	if len(key.index.values) > 0 {
		isLate := func(row uint32) uint64 {
			if isNull := key.vector.definitions[row] == 0; isNull != key.NullsFirst {
				return 1
			}
			return 0
		}
		s.byDigit(start, end, isLate, func(start, end int) {
			if key.vector.definitions[s.rows[start]] == 0 {
				s.byKeys(start, end, keys[1:])
			} else {
				s.byValues(start, end, keys, 0)
			}
		})
		return
	}
	s.byValues(start, end, keys, 0)
}

// byValues sorts rows whose first key is not NULL, and equal up to an offset.
func (s *sorter) byValues(start, end int, keys []sortColumn, offset int) {
	key := &keys[0]
	s.byDigit(start, end, func(row uint32) uint64 { return key.digit(row, offset) }, func(start, end int) {
		const deepest = 256 // which bounds the recursion
		switch next := offset + bytesPerDigit; {
		case !key.field.order.isOfBytes() || len(key.value(s.rows[start])) <= next:
			s.byKeys(start, end, keys[1:])
		case next < deepest:
			s.byValues(start, end, keys, next)
		default:
			s.byComparing(start, end, keys)
		}
	})
}

// byComparing sorts rows whose first key is long text or bytes.
func (s *sorter) byComparing(start, end int, keys []sortColumn) {
	key := &keys[0]
	compare := func(a, b uint32) int {
		if key.Descending {
			a, b = b, a
		}
		return bytes.Compare(key.value(a), key.value(b))
	}
	slices.SortStableFunc(s.rows[start:end], compare)
	for from, to := start, start; from < end; from = to {
		for to < end && compare(s.rows[from], s.rows[to]) == 0 {
			to++
		}
		s.byKeys(from, to, keys[1:])
	}
}

// byDigit sorts rows by a number, and passes each run of several with the same number to equal.
func (s *sorter) byDigit(start, end int, digit func(row uint32) uint64, equal func(start, end int)) {
	rows, items := s.rows[start:end], s.items[start:end]
	low, high := uint64(math.MaxUint64), uint64(0)
	for i, row := range rows {
		items[i] = digit(row)
		low, high = min(low, items[i]), max(high, items[i])
	}
	// An item has room for the first 32 bits in which the digits differ.
	width := bits.Len64(high - low)
	shift := max(width-32, 0)
	for i, row := range rows {
		items[i] = (items[i]-low)>>shift<<32 | uint64(row)
	}
	sortItems(items, s.spare[start:end], width-shift)
	for i, item := range items {
		rows[i] = uint32(item)
	}
	for from, to := 0, 0; from < len(items); from = to {
		for to < len(items) && items[to]>>32 == items[from]>>32 {
			to++
		}
		switch {
		case to-from < 2:
		case shift > 0:
			s.byDigit(start+from, start+to, digit, equal)
		default:
			equal(start+from, start+to)
		}
	}
}

// sortItems sorts items that ascend in their lower halves, and use so many bits of the upper ones.
func sortItems(items, spare []uint64, width int) {
	const radixBits, fewest = 11, 512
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
		var sum int
		for i, count := range next {
			next[i], sum = sum, sum+count
		}
		for _, item := range from {
			bucket := &next[item>>shift%(1<<radixBits)]
			to[*bucket] = item
			*bucket++
		}
		from, to = to, from
	}
	copy(items, from)
}

func (c *sortColumn) value(row uint32) []byte {
	if len(c.index.values) > 0 {
		row = c.index.values[row]
	}
	return c.field.value(c.vector, int(row))
}

// bytesPerDigit leaves a digit's last byte to say whether the value ends in it, and where.
const bytesPerDigit = 7

// digit is a number that compares as the row's value does, or its bytes from an offset on.
func (c *sortColumn) digit(row uint32, offset int) (digit uint64) {
	const sign = 1 << 63
	switch f, value := c.field, c.value(row); {
	case f.order.isOfBytes():
		var part [8]byte
		copy(part[:bytesPerDigit], value[offset:])
		part[bytesPerDigit] = byte(min(len(value)-offset, bytesPerDigit+1))
		if offset == 0 {
			part[0] ^= f.signBit()
		}
		digit = binary.BigEndian.Uint64(part[:])
	case f.order == floats:
		digit = floatDigit(footer.Float(value))
	case f.order == signed && f.width == 4:
		digit = uint64(int32(littleEndian.Uint32(value))) ^ sign
	case f.order == signed:
		digit = littleEndian.Uint64(value) ^ sign
	case f.width == 4:
		digit = uint64(littleEndian.Uint32(value))
	default:
		digit = littleEndian.Uint64(value)
	}
	if c.Descending {
		return ^digit
	}
	return digit
}

// floatDigit puts NaN last and takes both zeros for one, as DuckDB does.
func floatDigit(n float64) uint64 {
	switch {
	case math.IsNaN(n):
		return math.MaxUint64
	case n < 0:
		return ^math.Float64bits(n)
	}
	return math.Float64bits(n) | 1<<63
}
