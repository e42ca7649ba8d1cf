package flatfile

import (
	"bytes"
	"unicode/utf8"

	"github.com/lakectl/lakectl/internal/footer"
)

// bounds returns the least and the greatest value, or nil for both if there are none that can be stated.
func (f *field) bounds(data []byte) (low, high []byte) {
	for value := range f.values(data) {
		value = f.withoutLength(value)
		switch {
		case low == nil:
			low, high = value, value
		case f.compare(value, high) > 0:
			high = value
		case f.compare(value, low) < 0:
			low = value
		}
	}
	low, high = footer.Shorten(low, high, f.text)
	low = bytes.Clone(low)
	high = bytes.Clone(high)
	// Parquet wants a bound of zero to take in both of its signs.
	if f.isFloat() && low != nil {
		if footer.Float(low) == 0 {
			low[f.width-1] = 0x80
		}
		if footer.Float(high) == 0 {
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
		return len(bound) > 0 && len(bound) <= footer.LongestBound && (!f.text || utf8.Valid(bound))
	}
	return usable(low) && usable(high) && f.compare(low, high) <= 0
}
