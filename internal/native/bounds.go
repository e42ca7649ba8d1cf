package native

import (
	"bytes"
	"unicode/utf8"

	"github.com/lakectl/lakectl/internal/footer"
)

// setBounds gives a chunk its least and greatest value, or neither if there are none that can be stated.
func (f *field) setBounds(c *chunk, data []byte) {
	var low, high []byte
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
	if f.isFloat() && low != nil {
		if footer.Float(low) == 0 {
			low[f.width-1] = 0x80
		}
		if footer.Float(high) == 0 {
			high[f.width-1] = 0
		}
	}
	c.meta.Statistics.MinValue, c.meta.Statistics.MaxValue = low, high
}

// areBounds reports whether another writer's bounds are of the kind that [field.setBounds] gives, and are among the values.
func (f *field) areBounds(low, high, data []byte) bool {
	usable := func(bound []byte) bool {
		if f.width > 0 {
			return len(bound) == f.width && !f.hasNaN(bound)
		}
		return len(bound) > 0 && len(bound) <= footer.LongestBound && (!f.text || utf8.Valid(bound))
	}
	return usable(low) && usable(high) && f.compare(low, high) <= 0 && f.isAmong(low, data) && f.isAmong(high, data)
}

func (f *field) isAmong(wanted, data []byte) bool {
	if f.width == 0 {
		for value := range f.values(data) {
			if bytes.Equal(f.withoutLength(value), wanted) {
				return true
			}
		}
		return false
	}
	// A search of the bytes is several times as fast as a loop over the values.
	for from := 0; ; {
		at := bytes.Index(data[from:], wanted)
		if at < 0 || at%f.width == 0 {
			return at >= 0
		}
		from += at - at%f.width + f.width
	}
}
