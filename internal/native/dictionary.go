package native

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxDictionaryEntries is DuckDB's limit on a dictionary.
	maxDictionaryEntries = groupRows / 5
	// goldenRatio spreads a number over the upper bits of their product.
	goldenRatio = 0x9e3779b97f4a7c15
)

var hashSeed = maphash.MakeSeed()

// dictionary finds the distinct values of one vector after another.
type dictionary struct {
	// entries shares the vector's heap.
	entries vector
	// indexes has each value's entry.
	indexes []int32

	// byContent is a hash table of the entries, each as one more than its index.
	byContent []int32
	// recent says where in seen a word of the vector's data may be, which spares hashing its value. It is never cleared.
	recent *recentWords
	seen   []seenWord
	// sample has some of the values, and sampled their indexes.
	sample  vector
	sampled []uint32
}

type recentWords [1 << 16]uint16

type seenWord struct {
	word  uint64
	index int32
}

// build reports false if there would be no entries, or more than limit.
func (d *dictionary) build(f *field, v *vector, limit int) bool {
	count, stride := f.count(v), f.stride()
	if count == 0 || limit == 0 || f.Type.V == format.Boolean || f.Type.V == format.FixedLenByteArray {
		return false
	}
	d.indexes = slices.Grow(d.indexes[:0], count)[:count]
	if isConstant := bytes.HasPrefix(v.data, v.data[stride:]); isConstant {
		d.reset(v, 1)
		d.indexOf(f, v, 0)
		clear(d.indexes)
		return true
	}
	if d.isSurelyTooVaried(f, v, limit) {
		return false
	}
	d.reset(v, min(limit, count)+1)
	if stride == 8 {
		return indexAll(d, f, v, as[uint64](v.data), limit)
	}
	return indexAll(d, f, v, as[uint32](v.data), limit)
}

// reset makes room for so many entries, with at least half of the table free.
func (d *dictionary) reset(v *vector, entries int) {
	size := 2 << bits.Len(uint(entries))
	d.byContent = slices.Grow(d.byContent[:0], size)[:size]
	clear(d.byContent)
	d.entries = vector{data: d.entries.data[:0], heap: v.heap}
}

func indexAll[T uint32 | uint64](d *dictionary, f *field, v *vector, words []T, limit int) bool {
	const fewWords = 2048 // which are hashed sooner than recent is made
	if d.recent == nil && len(words) >= fewWords {
		d.recent = new(recentWords)
	}
	d.seen = d.seen[:0]
	for i, wasted := 0, 0; ; i++ {
		// Text that was not stored in a dictionary has another offset each time, so the recent words are of no use there.
		useful := d.recent != nil && wasted < max(i/2, fewWords)
		if useful {
			i += indexRecent(d.recent, d.seen, words[i:], d.indexes[i:])
		}
		if i == len(words) {
			return true
		}
		entries := len(d.entries.data)
		d.indexes[i] = d.indexOf(f, v, i)
		if int(d.indexes[i]) >= limit {
			return false
		}
		if len(d.entries.data) == entries {
			wasted++
		}
		if useful && len(d.seen) <= math.MaxUint16 {
			d.recent[slotOf(words[i])] = uint16(len(d.seen))
			d.seen = append(d.seen, seenWord{uint64(words[i]), d.indexes[i]})
		}
	}
}

// indexRecent indexes words up to the first that has not been seen lately, and returns how many those are.
// In a function of its own the loop keeps all in registers.
//
//go:noinline
func indexRecent[T uint32 | uint64](recent *recentWords, seen []seenWord, words []T, indexes []int32) int {
	indexes = indexes[:len(words)]
	for i, word := range words {
		at := int(recent[slotOf(word)])
		if at >= len(seen) || seen[at].word != uint64(word) {
			return i
		}
		indexes[i] = seen[at].index
	}
	return len(words)
}

// slotOf keeps near words apart, which small numbers, dates and the offsets of a dictionary's texts are.
func slotOf[T uint32 | uint64](word T) uint16 {
	return uint16(word) + uint16(uint64(word)>>16*goldenRatio>>48)
}

// indexOf returns the entry of a vector's nth value, which it adds if there is none.
func (d *dictionary) indexOf(f *field, v *vector, nth int) int32 {
	value, table, stride := f.value(v, nth), d.byContent, f.stride()
	at := int(maphash.Bytes(hashSeed, value)) & (len(table) - 1)
	for ; table[at] != 0; at = (at + 1) & (len(table) - 1) {
		if bytes.Equal(f.value(&d.entries, int(table[at]-1)), value) {
			return table[at] - 1
		}
	}
	d.entries.data = append(d.entries.data, v.data[nth*stride:][:stride]...)
	table[at] = int32(f.count(&d.entries))
	return table[at] - 1
}

// isSurelyTooVaried goes by how few values of a random sample are the same. That costs a tenth of filling a dictionary in vain.
func (d *dictionary) isSurelyTooVaried(f *field, v *vector, limit int) bool {
	// As many distinct values as the limit would give 85 pairs, give or take 9.
	const samplesPerRoot, fewestPairs, leastLimit = 13, 55, 1024
	if limit < leastLimit || limit > maxDictionaryEntries {
		return false
	}
	samples, count := int(samplesPerRoot*math.Sqrt(float64(limit))), uint64(f.count(v))
	d.sampled = d.sampled[:0]
	for i := range uint64(samples) {
		nth, _ := bits.Mul64(mix(i, i), count)
		d.sampled = append(d.sampled, uint32(nth))
	}
	d.sample = vector{data: appendAt(d.sample.data[:0], v.data, f.stride(), d.sampled, 0), heap: v.heap}
	return f.countRepeats(&d.sample) < fewestPairs
}

// countRepeats goes by one bit for each value. Of two thousand, it counts about four too many.
func (f *field) countRepeats(v *vector) (repeats uint64) {
	var seen [1 << 13]uint64
	for i := range f.count(v) {
		bit := maphash.Bytes(hashSeed, f.value(v, i)) % uint64(64*len(seen))
		repeats += seen[bit/64] >> (bit % 64) & 1
		seen[bit/64] |= 1 << (bit % 64)
	}
	return repeats
}
