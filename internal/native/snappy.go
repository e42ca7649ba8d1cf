package native

import (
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
)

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
