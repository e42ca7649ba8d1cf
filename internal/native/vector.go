package native

import (
	"bytes"
	"iter"
	"math"

	"github.com/lakectl/lakectl/internal/footer"
)

// vector is the values of one column.
type vector struct {
	// levels are Parquet's definition levels: a 1 for each row with a value, and a 0 for each NULL.
	levels []byte
	// data is the values in Parquet's plain encoding, but with a byte for each boolean.
	data []byte
}

func (v *vector) reset() {
	v.levels = v.levels[:0]
	v.data = v.data[:0]
}

func (v *vector) nulls() int { return bytes.Count(v.levels, []byte{0}) }

func (v *vector) addNulls(n int) { v.levels = append(v.levels, make([]byte, n)...) }

func (v *vector) addInteger(n int64) {
	v.levels = append(v.levels, 1)
	v.data = littleEndian.AppendUint64(v.data, uint64(n))
}

// values yields each value in plain-encoded data, whose lengths must be sound, with its length if it has one.
func (f *field) values(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(data) > 0 {
			size := f.width
			if size == 0 {
				size = 4 + int(littleEndian.Uint32(data))
			}
			if !yield(data[:size]) {
				return
			}
			data = data[size:]
		}
	}
}

// withoutLength is a value without its length.
func (f *field) withoutLength(value []byte) []byte {
	if f.width == 0 {
		return value[4:]
	}
	return value
}

func (f *field) hasNaN(data []byte) bool {
	if f.isFloat() {
		for value := range f.values(data) {
			if math.IsNaN(footer.Float(value)) {
				return true
			}
		}
	}
	return false
}
