package native

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/lakectl/lakectl/internal/footer"
)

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

func newSortColumn(key SortKey, f *field, values *vector) sortColumn {
	c := sortColumn{SortKey: key, field: f, vector: values}
	c.index.build(f, values, len(values.definitions))
	return c
}

func (c *sortColumn) value(row uint32) []byte {
	if len(c.index.values) > 0 {
		row = c.index.values[row]
	}
	return c.field.value(c.vector, int(row))
}

// bytesPerDigit leaves a digit's last byte to say whether the value ends in it, and where.
const bytesPerDigit = 7

// digits gives each row a number that compares as its value does, or as the value's bytes from an offset on.
func (c *sortColumn) digits(into []uint64, rows []uint32, offset int) {
	const sign = 1 << 63
	for i, row := range rows {
		if len(c.index.values) > 0 {
			row = c.index.values[row]
		}
		into[i] = uint64(row)
	}
	switch f, data := c.field, c.vector.data; {
	case f.order.isOfBytes():
		for i, index := range into {
			into[i] = f.bytesDigit(f.value(c.vector, int(index)), offset)
		}
	case f.order == floats:
		for i, index := range into {
			into[i] = floatDigit(footer.Float(f.value(c.vector, int(index))))
		}
	case f.order == signed && f.width == 4:
		lookUp(into, as[int32](data), sign)
	case f.order == signed:
		lookUp(into, as[int64](data), sign)
	case f.width == 4:
		lookUp(into, as[uint32](data), 0)
	default:
		lookUp(into, as[uint64](data), 0)
	}
	if c.Descending {
		for i := range into {
			into[i] = ^into[i]
		}
	}
}

// lookUp replaces indexes with their values.
func lookUp[T int32 | int64 | uint32 | uint64](indexes []uint64, values []T, flipped uint64) {
	for i, index := range indexes {
		indexes[i] = uint64(values[index]) ^ flipped
	}
}

func (f *field) bytesDigit(value []byte, offset int) uint64 {
	var part [8]byte
	copy(part[:bytesPerDigit], value[offset:])
	part[bytesPerDigit] = byte(min(len(value)-offset, bytesPerDigit+1))
	if offset == 0 {
		part[0] ^= f.signBit()
	}
	return binary.BigEndian.Uint64(part[:])
}

// nullDigits gives 1 to the rows that come later by being NULL or not, and 0 to the others.
func (c *sortColumn) nullDigits(into []uint64, rows []uint32) {
	for i, row := range rows {
		into[i] = 0
		if c.isNull(row) != c.NullsFirst {
			into[i] = 1
		}
	}
}

func (c *sortColumn) isNull(row uint32) bool { return c.vector.definitions[row] == 0 }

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
