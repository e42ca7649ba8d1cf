package native

import (
	"math/bits"
	"slices"
)

// goldenRatio spreads a key over the upper bits of their product.
const goldenRatio = 0x9e3779b97f4a7c15

// hashTable has, for each distinct value of a vector, one more than the position at which it came first.
// It takes a third of the time of parquet-go's tables, which also hold the keys.
type hashTable []uint32

// clear makes room for so many values, with at least half of the slots free.
func (t *hashTable) clear(values int) {
	size := 2 << bits.Len(uint(values))
	*t = slices.Grow((*t)[:0], size)[:size]
	clear(*t)
}

func (t hashTable) first(key uint64) int {
	slot, _ := bits.Mul64((key^key>>32)*goldenRatio, uint64(len(t)))
	return int(slot)
}

func (t hashTable) next(slot int) int { return (slot + 1) & (len(t) - 1) }

// index gives each key the index of an equal one before it, or else the one that add returns. It gives up if that is negative.
func index[T uint32 | uint64](t hashTable, keys []T, indexes []int32, add func(position int) int32) bool {
	indexes = indexes[:len(keys)]
	for i, key := range keys {
		at := t.first(uint64(key))
		for t[at] != 0 && keys[t[at]-1] != key {
			at = t.next(at)
		}
		if earlier := t[at]; earlier != 0 {
			indexes[i] = indexes[earlier-1]
			continue
		}
		t[at] = uint32(i + 1)
		indexes[i] = add(i)
		if indexes[i] < 0 {
			return false
		}
	}
	return true
}
