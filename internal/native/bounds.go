package native

import (
	"bytes"
	"cmp"
	"encoding/binary"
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
	// Most values differ from both bounds in their first bytes, which one comparison of numbers tells.
	low, high := f.value(v, 0), f.value(v, 0)
	lowStart, highStart := f.start(low), f.start(high)
	for i, count := 0, f.count(v); i < count; i++ {
		if f.width == 0 {
			i += v.countBetween(i, lowStart, highStart)
		}
		value := f.value(v, i)
		start := f.start(value)
		if start < lowStart || (start == lowStart && bytes.Compare(value, low) < 0) {
			lowest, low, lowStart = i, value, start
		}
		if start > highStart || (start == highStart && bytes.Compare(value, high) > 0) {
			highest, high, highStart = i, value, start
		}
	}
	return lowest, highest
}

// countBetween counts the texts from an index on that start after low and before high. It leaves out the last.
func (v *vector) countBetween(from int, low, high uint64) int {
	offsets := as[uint32](v.data)
	offsets = offsets[from : len(offsets)-1]
	for i, offset := range offsets {
		entry := v.heap[offset:]
		if len(entry) < offsetSize+8 {
			return i
		}
		beyond := ^uint64(0) >> (8 * uint64(littleEndian.Uint32(entry)))
		if start := binary.BigEndian.Uint64(entry[offsetSize:]) &^ beyond; start <= low || start >= high {
			return i
		}
	}
	return len(offsets)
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

// start is the first eight bytes of a value, as a number that compares as they do.
func (f *field) start(value []byte) uint64 {
	if len(value) < 8 {
		var padded [8]byte
		copy(padded[:], value)
		return binary.BigEndian.Uint64(padded[:])
	}
	return binary.BigEndian.Uint64(value) ^ uint64(f.signBit())<<56
}

// signBit is what makes the first bytes of values compare as the values do.
func (f *field) signBit() byte {
	if f.order == signedBytes {
		return 0x80
	}
	return 0
}
