package native

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTextIsSortedByAllItsBytesAndThenByTheNextKey(t *testing.T) {
	l, err := newLayout(Spec{Columns: []Column{{ID: 1, Type: "varchar"}, {ID: 2, Type: "int64"}}})
	must(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	// So many that they are split first, and that those which start alike are too.
	texts, numbers := make([]string, 2*cachedRows), make([]int64, 2*cachedRows)
	vectors := make([]vector, 2)
	for i := range texts {
		// Their lengths lie around those of a digit, and past the depth at which whole values are compared.
		texts[i] = strings.Repeat("a", []int{0, 6, 7, 13, 300}[random.IntN(5)]) + []string{"", "\x00", "a", "b", "é"}[random.IntN(5)]
		numbers[i] = random.Int64N(5)<<(20*random.IntN(4)) - 3
		vectors[0].addValue(&l.fields[0], texts[i])
		vectors[1].addValue(&l.fields[1], numbers[i])
	}
	rows := new(selection).rest(span{0, uint32(len(texts))}, nil)
	want := slices.SortedStableFunc(slices.Values(rows), func(a, b uint32) int {
		return cmp.Or(strings.Compare(texts[b], texts[a]), cmp.Compare(numbers[a], numbers[b]))
	})
	sortRows(rows, []sortColumn{
		newSortColumn(SortKey{Descending: true}, &l.fields[0], &vectors[0]), newSortColumn(SortKey{}, &l.fields[1], &vectors[1]),
	})
	if !slices.Equal(rows, want) {
		t.Error("the rows are in another order")
	}
}
