package flatfile

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"
)

// longestBound is where DuckDB cuts the bounds of text.
const longestBound = 256

// bounds returns the least and the greatest value, or nil for both if there are none that can be stated.
func (f *field) bounds(data []byte) (low, high []byte) {
	for value := range f.values(data) {
		switch value = f.bare(value); {
		case low == nil:
			low, high = value, value
		case f.compare(value, high) > 0:
			high = value
		case f.compare(value, low) < 0:
			low = value
		}
	}
	if len(high) > longestBound {
		if high = above(f.cut(high)); high == nil {
			return nil, nil
		}
	}
	low, high = bytes.Clone(f.cut(low)), bytes.Clone(high)
	// Parquet wants a bound of zero to take in both of its signs.
	if f.isFloat() && low != nil {
		if asFloat(low) == 0 {
			low[f.width-1] = 0x80
		}
		if asFloat(high) == 0 {
			high[f.width-1] = 0
		}
	}
	return low, high
}

// areBounds reports whether another writer's bounds are of the kind that [field.bounds] returns.
func (f *field) areBounds(low, high []byte) bool {
	usable := func(bound []byte) bool {
		if f.width > 0 {
			return len(bound) == f.width && !f.hasNaN(bound)
		}
		return len(bound) > 0 && len(bound) <= longestBound && (!f.text || utf8.Valid(bound))
	}
	return usable(low) && usable(high) && f.compare(low, high) <= 0
}

func (f *field) cut(value []byte) []byte {
	if len(value) <= longestBound {
		return value
	}
	end := longestBound
	for f.text && end > 0 && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

// above returns a value that is greater than all that start with prefix, and is UTF-8 if that is. It may find none.
func above(prefix []byte) []byte {
	for i, last := range slices.Backward(prefix) {
		if last < math.MaxInt8 {
			return append(bytes.Clone(prefix[:i]), last+1)
		}
	}
	return nil
}
