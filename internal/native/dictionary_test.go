package native

import (
	"strings"
	"testing"
)

func TestTextsThatDifferOnlyAtTheirEndsGetEntriesOfTheirOwn(t *testing.T) {
	f, _ := fieldOfType("varchar")
	var v vector
	const lengths = 2 * entryStartSize
	for range 2 {
		for length := range lengths {
			for _, end := range []string{"\x00", "a", "b"} {
				v.addBytes([]byte(strings.Repeat("a", length) + end))
			}
		}
	}
	var d dictionary
	if !d.build(&f, &v, 1000) || f.count(&d.entries) != 3*lengths {
		t.Fatalf("there are %d entries", f.count(&d.entries))
	}
	for i, index := range d.indexes {
		if int(index) != i%(3*lengths) {
			t.Errorf("the text %q has the entry %q", f.value(&v, i), f.value(&d.entries, int(index)))
		}
	}
}
