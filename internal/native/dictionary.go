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
	maxDictionaryEntries = GroupRows / 5
	// goldenRatio spreads a number over the upper bits of their product.
	goldenRatio = 0x9e3779b97f4a7c15
)

var (
	hashSeed   = maphash.MakeSeed()
	numberSeed = maphash.String(hashSeed, "")
)

// dictionary finds the distinct values of one vector after another.
type dictionary struct {
	// entries shares the vector's heap.
	entries vector
	// indexes has each value's entry.
	indexes []int32

	// byContent is a hash table of the entries, each as one more than its index.
	byContent []int32
	// starts has that of each entry that is text or bytes.
	starts []entryStart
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
		d.entries = vector{data: append(d.entries.data[:0], v.data[:stride]...), heap: v.heap}
		clear(d.indexes)
		return true
	}
	if d.isSurelyTooVaried(f, v, limit) {
		return false
	}
	d.reset(v, min(limit, count)+1)
	switch f.width {
	case 0:
		return indexAll(d, as[uint32](v.data), limit, d.indexOfText)
	case 4:
		return indexAll(d, as[uint32](v.data), limit, func(number uint32) int32 { return indexOfNumber(d, number) })
	}
	return indexAll(d, as[uint64](v.data), limit, func(number uint64) int32 { return indexOfNumber(d, number) })
}

// reset makes room for so many entries, with at least half of the table free.
func (d *dictionary) reset(v *vector, entries int) {
	size := 2 << bits.Len(uint(entries))
	d.byContent = slices.Grow(d.byContent[:0], size)[:size]
	clear(d.byContent)
	d.entries = vector{data: d.entries.data[:0], heap: v.heap}
	d.starts = d.starts[:0]
}

func indexAll[T uint32 | uint64](d *dictionary, words []T, limit int, indexOf func(T) int32) bool {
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
		d.indexes[i] = indexOf(words[i])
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

// indexOfNumber returns a value's entry, which it adds if there is none.
func indexOfNumber[T uint32 | uint64](d *dictionary, number T) int32 {
	table, entries := d.byContent, as[T](d.entries.data)
	at := int(mix(numberSeed, uint64(number))) & (len(table) - 1)
	for ; table[at] != 0; at = (at + 1) & (len(table) - 1) {
		if entries[table[at]-1] == number {
			return table[at] - 1
		}
	}
	extend[T](&d.entries.data, 1)[0] = number
	table[at] = int32(len(entries) + 1)
	return table[at] - 1
}

// indexOfText is [indexOfNumber] for the text or bytes at an offset of the heap.
func (d *dictionary) indexOfText(offset uint32) int32 {
	table, entry := d.byContent, d.entries.entry(offset)
	start, isShort := startOfEntry(entry), len(entry) <= entryStartSize
	hash := mix(numberSeed+start.first, numberSeed^start.second)
	if !isShort {
		hash = maphash.Bytes(hashSeed, entry)
	}
	at := int(hash) & (len(table) - 1)
	for ; table[at] != 0; at = (at + 1) & (len(table) - 1) {
		nth := table[at] - 1
		if d.starts[nth] == start && (isShort || bytes.Equal(d.entries.entry(as[uint32](d.entries.data)[nth]), entry)) {
			return nth
		}
	}
	d.entries.data = littleEndian.AppendUint32(d.entries.data, offset)
	d.starts = append(d.starts, start)
	table[at] = int32(len(d.starts))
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
		var hash uint64
		if f.width == 0 {
			hash = maphash.Bytes(hashSeed, f.value(v, i))
		} else {
			hash = mix(numberSeed, mix(numberSeed, word(v.data[i*f.width:], f.width)))
		}
		bit := hash % uint64(64*len(seen))
		repeats += seen[bit/64] >> (bit % 64) & 1
		seen[bit/64] |= 1 << (bit % 64)
	}
	return repeats
}
