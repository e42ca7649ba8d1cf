package native

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/footer"
)

// setStatistics counts a chunk's NULLs, and takes its bounds from a vector that has each of its values.
func (f *field) setStatistics(c *chunk, v, distinct *vector) {
	c.meta.Statistics = format.Statistics{NullCount: int64(len(v.definitions) - f.count(v))}
	c.hasNaN = f.hasNaN(distinct.data)
	if c.hasNaN || len(distinct.data) == 0 {
		return
	}
	lowest, highest := f.extremes(distinct)
	low, high := f.value(distinct, lowest), f.value(distinct, highest)
	lowIsLong, highIsLong := len(low) > footer.LongestBound, len(high) > footer.LongestBound
	low, high = footer.Shorten(low, high, f.text)
	if lowIsLong {
		c.shortened = append(c.shortened, string(low))
	}
	if highIsLong {
		c.shortened = append(c.shortened, string(high))
	}
	low = bytes.Clone(low)
	high = bytes.Clone(high)
	// Parquet wants a bound of zero to take in both of its signs.
	if f.order == floats {
		if footer.Float(low) == 0 {
			low[f.width-1] = 0x80
		}
		if footer.Float(high) == 0 {
			high[f.width-1] = 0
		}
	}
	c.meta.Statistics.MinValue, c.meta.Statistics.MaxValue = low, high
}

func (f *field) hasNaN(data []byte) bool {
	switch {
	case f.order != floats:
		return false
	case f.width == 4:
		return slices.ContainsFunc(as[float32](data), func(n float32) bool { return math.IsNaN(float64(n)) })
	}
	return slices.ContainsFunc(as[float64](data), math.IsNaN)
}

// extremes returns the indexes of the least and the greatest value.
func (f *field) extremes(v *vector) (lowest, highest int) {
	switch narrow := f.width == 4; {
	case f.order == signed && narrow:
		return extremesOf(as[int32](v.data))
	case f.order == signed:
		return extremesOf(as[int64](v.data))
	case f.order == unsigned && narrow:
		return extremesOf(as[uint32](v.data))
	case f.order == unsigned:
		return extremesOf(as[uint64](v.data))
	case f.order == floats && narrow:
		return extremesOf(as[float32](v.data))
	case f.order == floats:
		return extremesOf(as[float64](v.data))
	}
	low, high := f.value(v, 0), f.value(v, 0)
	for i := range f.count(v) {
		switch value := f.value(v, i); {
		case f.precedes(value, low):
			lowest, low = i, value
		case f.precedes(high, value):
			highest, high = i, value
		}
	}
	return lowest, highest
}

func extremesOf[T cmp.Ordered](values []T) (lowest, highest int) {
	low, high := values[0], values[0]
	for i, value := range values {
		if value < low {
			lowest, low = i, value
		}
		if value > high {
			highest, high = i, value
		}
	}
	return lowest, highest
}

// precedes compares values of a field that is ordered by its bytes.
func (f *field) precedes(a, b []byte) bool {
	if len(a) > 0 && len(b) > 0 && a[0] != b[0] {
		return a[0]^f.signBit() < b[0]^f.signBit()
	}
	return bytes.Compare(a, b) < 0
}

// signBit is what makes the first bytes of values compare as the values do.
func (f *field) signBit() byte {
	if f.order == signedBytes {
		return 0x80
	}
	return 0
}
