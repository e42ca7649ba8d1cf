package native

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A general compressor looks for a repetition at every byte, which is most of the time that writing a file takes.
// Where a column's values have one length, its repetitions lie at the same place in each: the upper bytes of a number, or
// the length of a text. So one lookup for each value gives a block of Snappy about as small, in a third to a tenth of the time.

const (
	// sampledValues are compressed both ways, to choose one for so many pages.
	sampledValues, pagesPerSample = 2048, 24
	// tolerance is how much larger than the library's the sample may become.
	tolerance = 1.04
	// samplesPerSearch spaces out the searches for a window in a column that has none.
	samplesPerSearch = 6
	// A window is at least as long as Snappy's shortest copy, and fits a machine word.
	shortestWindow, longestWindow = 4, 8
)

// window is the bytes, before or at the start of each value, that are looked for in the values before it.
type window struct{ before, length int }

// snappyColumn is what is known of a column from its earlier pages.
type snappyColumn struct {
	window
	// stride is the length of values that the window suits, or 0.
	stride                   int
	untilSample, untilSearch int
}

// snappyEncoder compresses one page after another.
type snappyEncoder struct {
	columns map[int32]*snappyColumn
}

// plainPage is a page before it is compressed.
type plainPage struct {
	bytes []byte
	// values counts those in the plain encoding, which follow the levels.
	levelsSize, values int
}

func (e *snappyEncoder) encode(into []byte, f *field, plain plainPage) []byte {
	const levelsShare = 16 // which are left as they are
	page, first, values := plain.bytes, plain.levelsSize, plain.values
	stride := (len(page) - first) / max(values, 1)
	if values < sampledValues || stride < longestWindow || first+values*stride != len(page) || first > len(page)/levelsShare {
		return s2.EncodeSnappy(into, page)
	}
	if e.columns == nil {
		e.columns = map[int32]*snappyColumn{}
	}
	column := e.columns[f.FieldID]
	if column == nil {
		column = &snappyColumn{window: window{length: longestWindow}}
		e.columns[f.FieldID] = column
	}
	into = slices.Grow(into[:0], s2.MaxEncodedLen(len(page)))
	column.untilSample--
	if column.untilSample <= 0 {
		column.stride, column.untilSample = 0, pagesPerSample
		if column.suits(into, page[first:][:sampledValues*stride], stride) {
			column.stride = stride
		}
	}
	if column.stride != stride {
		return s2.EncodeSnappy(into, page)
	}
	return column.encode(into, page, first, stride)
}

// suits reports whether the column has a window that does about as well on a sample as the library.
func (c *snappyColumn) suits(scratch, sample []byte, stride int) bool {
	most := int(tolerance * float64(len(s2.EncodeSnappy(scratch, sample))))
	if most >= len(sample) { // the library passes quickly over what does not repeat
		return false
	}
	size := len(c.encode(scratch, sample, 0, stride))
	c.untilSearch--
	if size <= most || c.untilSearch > 0 {
		return size <= most
	}
	c.untilSearch = samplesPerSearch
	for before := range longestWindow {
		for length := shortestWindow; length <= longestWindow; length++ {
			other := window{before, length}
			if otherSize := len(other.encode(scratch, sample, 0, stride)); otherSize < size {
				c.window, size = other, otherSize
			}
		}
	}
	return size <= most
}

// The tags of Snappy's elements.
const literalTag, nearCopyTag, farCopyTag = 0, 1, 2

// encode writes a block in which each window that a recent value has too is a copy, and all else is literal.
func (w window) encode(into, page []byte, first, stride int) []byte {
	const slotBits, nearest, farthest = 13, 1 << 11, math.MaxUint16
	type short = [16]byte
	var recent [1 << slotBits]uint32
	// A copy saves at least the byte that the tag of a short literal takes.
	block := slices.Grow(into[:0], len(page)+len(page)/len(short{})+64)
	block = block[:cap(block)]
	end, done := binary.PutUvarint(block, uint64(len(page))), 0
	mask := ^uint64(0) >> (64 - 8*w.length)
	for at := first + stride - w.before; at+len(short{}) <= len(page); at += stride {
		key := littleEndian.Uint64(page[at:at+8]) & mask
		slot := &recent[key*goldenRatio>>(64-slotBits)]
		earlier := int(*slot)
		*slot = uint32(at)
		distance := at - earlier
		if littleEndian.Uint64(page[earlier:earlier+8])&mask != key || distance > farthest {
			continue
		}
		switch length := at - done; {
		case length > len(short{}):
			end = len(appendLiteral(block[:end], page[done:at]))
		case length > 0:
			element := block[end : end+1+len(short{})]
			element[0] = byte(length-1)<<2 | literalTag
			*(*short)(element[1:]) = short(page[done : done+len(short{})])
			end += 1 + length
		}
		element, size := distance<<8|(w.length-1)<<2|farCopyTag, 3
		if near := distance&0xff<<8 | distance>>8<<5 | (w.length-shortestWindow)<<2 | nearCopyTag; distance < nearest {
			element, size = near, 2
		}
		littleEndian.PutUint32(block[end:end+4], uint32(element))
		end += size
		done = at + w.length
	}
	return appendLiteral(block[:end], page[done:])
}

// appendLiteral takes at least one byte.
func appendLiteral(block, literal []byte) []byte {
	const longestInTag, lengthInFourBytes = 60, 63
	if len(literal) <= longestInTag {
		return append(append(block, byte(len(literal)-1)<<2|literalTag), literal...)
	}
	block = append(block, lengthInFourBytes<<2|literalTag)
	return append(littleEndian.AppendUint32(block, uint32(len(literal)-1)), literal...)
}
