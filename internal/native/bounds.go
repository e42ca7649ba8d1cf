package native

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/footer"
)

// addExtremes adds the least and the greatest value of a vector, or a NaN if it has one.
func (f *field) addExtremes(into, v *vector) {
	if len(v.data) == 0 {
		return
	}
	lowest, highest := f.extremes(v)
	for _, value := range [...][]byte{f.value(v, lowest), f.value(v, highest)} {
		if f.width == 0 {
			into.addBytes(value)
		} else {
			into.data = append(into.data, value...)
		}
	}
}

// setStatistics counts a chunk's NULLs, and takes its bounds from a vector that has those among its values.
func (f *field) setStatistics(c *chunk, v, distinct *vector) {
	c.meta.Statistics = format.Statistics{NullCount: int64(len(v.definitions) - f.count(v))}
	if len(distinct.data) == 0 {
		return
	}
	lowest, highest := f.extremes(distinct)
	low, high := f.value(distinct, lowest), f.value(distinct, highest)
	c.hasNaN = f.order == floats && math.IsNaN(footer.Float(high))
	if c.hasNaN {
		return
	}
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

// extremes returns the indexes of the least and the greatest value, or that of a NaN twice.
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
	low, high, sign := f.value(v, 0), f.value(v, 0), uint64(f.signBit())<<56
	lowStart, highStart := firstBytes(low)^sign, firstBytes(high)^sign
	offsets, heap := as[uint32](v.data), v.heap
	for i, count := 0, f.count(v); i < count; i++ {
		var value []byte
		if f.width == 0 {
			if lowStart < highStart {
				i += countBetween(heap, offsets[i:count-1], lowStart, highStart)
			}
			value = entryAt(heap, offsets[i])[offsetSize:]
		} else {
			value = v.data[i*f.width:][:f.width]
		}
		switch start := firstBytes(value) ^ sign; {
		case start > highStart || (start == highStart && bytes.Compare(value, high) > 0):
			highest, high, highStart = i, value, start
		case start < lowStart || (start == lowStart && bytes.Compare(value, low) < 0):
			lowest, low, lowStart = i, value, start
		}
	}
	return lowest, highest
}

// countBetween counts texts up to the first whose [firstBytes] do not lie between two others'.
func countBetween(heap []byte, offsets []uint32, low, high uint64) int {
	for i, offset := range offsets {
		if int(offset)+offsetSize+8 > len(heap) {
			return i
		}
		entry := (*[offsetSize + 8]byte)(heap[offset:])
		beyond := ^uint64(0) >> (8 * uint64(littleEndian.Uint32(entry[:])))
		if start := binary.BigEndian.Uint64(entry[offsetSize:]) &^ beyond; start <= low || start >= high {
			return i
		}
	}
	return len(offsets)
}

type number interface {
	int32 | int64 | uint32 | uint64 | float32 | float64
}

func extremesOf[T number](values []T) (lowest, highest int) {
	// With both ends taken first, values that rise or fall seldom lie outside.
	if values[len(values)-1] < values[0] {
		lowest = len(values) - 1
	} else {
		highest = len(values) - 1
	}
	for i := 0; ; i++ {
		i += countWithin(values[i:], values[lowest], values[highest])
		switch {
		case i == len(values):
			return lowest, highest
		case math.IsNaN(float64(values[i])):
			return i, i
		case values[i] < values[lowest]:
			lowest = i
		case values[i] > values[highest]:
			highest = i
		}
	}
}

// countWithin counts values up to the first that is NaN or lies outside the bounds.
func countWithin[T number](values []T, low, high T) (count int) {
	isWithin := func(value T) bool { return low <= value && value <= high }
	for ; count < len(values)-3; count += 4 {
		if four := (*[4]T)(values[count : count+4]); !isWithin(four[0]) || !isWithin(four[1]) || !isWithin(four[2]) || !isWithin(four[3]) {
			break
		}
	}
	for count < len(values) && isWithin(values[count]) {
		count++
	}
	return count
}

// firstBytes is the first eight of a value, as a number that compares as they do.
func firstBytes(value []byte) (first uint64) {
	if len(value) >= 8 {
		return binary.BigEndian.Uint64(value)
	}
	for i, b := range value {
		first |= uint64(b) << (56 - 8*i)
	}
	return first
}

// signBit is what makes the first bytes of values compare as the values do.
func (f *field) signBit() byte {
	if f.order == signedBytes {
		return 0x80
	}
	return 0
}
