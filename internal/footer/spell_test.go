package footer

import (
	"strings"
	"testing"
)

func TestShortenedBoundsStillEncloseTheText(t *testing.T) {
	repeat := strings.Repeat
	for _, test := range []struct{ value, low, high string }{
		{repeat("a", 256), repeat("a", 256), repeat("a", 256)},
		{repeat("a", 257), repeat("a", 256), repeat("a", 255) + "b"},
		{repeat("€", 100), repeat("€", 85), repeat("€", 84) + "₭"},
		{repeat("a", 255) + "\x7f\x7f", repeat("a", 255) + "\x7f", repeat("a", 254) + "b"},
		{"a" + repeat("\ud7ff", 100), "a" + repeat("\ud7ff", 85), "b"},
		{repeat("\U0010ffff", 100), "", ""},
	} {
		if low, high := Shorten([]byte(test.value), []byte(test.value), true); string(low) != test.low || string(high) != test.high {
			t.Errorf("%q has the bounds %q and %q", test.value, low, high)
		}
	}
}
