package native

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// offsetSize is that of an offset into a vector's heap, and of the length with which each value there starts.
const offsetSize = 4

// vector is the values of one leaf. Numbers are read in place, since every machine that has DuckDB is little-endian.
type vector struct {
	// definitions and repetitions are Parquet's levels. A leaf outside any list has no repetitions.
	definitions, repetitions []byte
	// data has each value that is not NULL, in Parquet's plain encoding.
	// But a boolean takes a byte, and text or bytes are an offset into heap.
	data []byte
	// heap has those in the plain encoding. Equal values that came from one dictionary are there once.
	heap []byte
	// interned, unless it is nil, has the offsets of dictionary entries. Those of all inputs then stay within the processor's cache.
	interned map[string]uint32
}

func (v *vector) reset() {
	*v = vector{definitions: v.definitions[:0], repetitions: v.repetitions[:0], data: v.data[:0], heap: v.heap[:0]}
}

// intern replaces offsets with those of equal values that it was given before.
func (v *vector) intern(offsets []uint32) {
	const mostEntries, longest = 4 * maxDictionaryEntries, 64
	for i, offset := range offsets {
		entry := v.entry(offset)
		if first, seen := v.interned[string(entry)]; seen {
			offsets[i] = first
		} else if len(v.interned) < mostEntries && len(entry) <= longest {
			v.interned[string(entry)] = offset
		}
	}
}

// resetFor empties the vector, and makes room at once for all that it will get.
func (v *vector) resetFor(f *field, size vectorSize) {
	v.reset()
	v.definitions = grow(v.definitions, int(size.levels))
	v.data = grow(v.data, int(size.levels)*f.stride())
	v.heap = grow(v.heap, int(size.heap))
}

// addNulls adds rows in which the leaf's whole column is NULL.
func (v *vector) addNulls(f *field, rows int) {
	v.definitions = appendRepeated(v.definitions, 0, rows)
	if f.maxRepetition > 0 {
		v.repetitions = appendRepeated(v.repetitions, 0, rows)
	}
}

// addCopies adds another vector's only row so many times.
func (v *vector) addCopies(f *field, row *vector, copies int) {
	added := v.addAll(f, row)
	v.definitions = appendRepeated(v.definitions, row.definitions[0], copies-1)
	for range copies - 1 {
		v.data = append(v.data, added.data...)
	}
}

// addSeries adds values of a hidden column.
func (v *vector) addSeries(first, step int64, rows int) {
	v.definitions = appendRepeated(v.definitions, 1, rows)
	added := extend[int64](&v.data, rows)
	for i := range added {
		added[i] = first + step*int64(i)
	}
}

func (v *vector) addBytes(value []byte) {
	v.data = littleEndian.AppendUint32(v.data, uint32(len(v.heap)))
	v.heap = append(littleEndian.AppendUint32(v.heap, uint32(len(value))), value...)
}

// addAsTheyAre adds the rows of another vector without its heap.
func (v *vector) addAsTheyAre(more *vector) {
	v.definitions = append(v.definitions, more.definitions...)
	v.repetitions = append(v.repetitions, more.repetitions...)
	v.data = append(v.data, more.data...)
}

// addAll adds the rows of another vector, and returns them as this one has them.
func (v *vector) addAll(f *field, more *vector) vector {
	before := *v
	v.addAsTheyAre(more)
	if f.width == 0 {
		offsets := as[uint32](v.data[len(before.data):])
		// Where values repeat, the whole heap is smaller than a copy of each.
		whole := plainSize(more) > len(more.heap)
		for i, offset := range offsets {
			offsets[i] = uint32(len(v.heap))
			if whole {
				offsets[i] += offset
			} else {
				v.heap = append(v.heap, more.entry(offset)...)
			}
		}
		if whole {
			v.heap = append(v.heap, more.heap...)
		}
	}
	return vector{
		definitions: v.definitions[len(before.definitions):],
		repetitions: v.repetitions[len(before.repetitions):],
		data:        v.data[len(before.data):],
		heap:        v.heap,
	}
}

func plainSize(v *vector) (size int) {
	for _, offset := range as[uint32](v.data) {
		size += len(v.entry(offset))
	}
	return size
}

// entry is the value at an offset of the heap, with its length.
func (v *vector) entry(offset uint32) []byte { return entryAt(v.heap, offset) }

func entryAt(heap []byte, offset uint32) []byte {
	from := heap[offset:]
	return from[:offsetSize+int(littleEndian.Uint32(from))]
}

// entryStart is the first bytes of an entry, with zeros after its end. That of a short one compares without a call or a branch.
type entryStart struct{ first, second uint64 }

const entryStartSize = 16

// startMasks keep so many bytes of an [entryStart].
var startMasks = func() (masks [entryStartSize + 1]entryStart) {
	for size := range masks {
		masks[size] = entryStart{1<<(8*size) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return masks
}()

func startOfEntry(entry []byte) entryStart {
	mask := startMasks[min(len(entry), entryStartSize)]
	padded := slices.Grow(entry, max(entryStartSize-len(entry), 0))[:entryStartSize]
	return entryStart{littleEndian.Uint64(padded) & mask.first, littleEndian.Uint64(padded[8:]) & mask.second}
}

// stride is the bytes that a value takes in a vector's data.
func (f *field) stride() int {
	if f.width == 0 {
		return offsetSize
	}
	return f.width
}

// count is the number of values that are not NULL.
func (f *field) count(v *vector) int { return len(v.data) >> bits.TrailingZeros(uint(f.stride())) }

// value is the one at an index among those that are not NULL, without its length.
func (f *field) value(v *vector, i int) []byte {
	if f.width == 0 {
		return v.entry(littleEndian.Uint32(v.data[offsetSize*i:]))[offsetSize:]
	}
	return v.data[i*f.width:][:f.width]
}

func (f *field) equal(a, b *vector) bool {
	if !bytes.Equal(a.definitions, b.definitions) || !bytes.Equal(a.repetitions, b.repetitions) {
		return false
	}
	sameHeap := len(a.heap) > 0 && len(b.heap) > 0 && &a.heap[0] == &b.heap[0]
	if same := bytes.Equal(a.data, b.data); f.width > 0 || (same && sameHeap) || len(a.data) != len(b.data) {
		return same
	}
	others := as[uint32](b.data)
	for i, offset := range as[uint32](a.data) {
		if (!sameHeap || offset != others[i]) && !bytes.HasPrefix(b.heap[others[i]:], a.entry(offset)) {
			return false
		}
	}
	return true
}

func as[T any](data []byte) []T { return unsafecast.Slice[T](data) }

// grow is [slices.Grow], which would clear even memory that is new, and keep a collection waiting until it has.
func grow(buffer []byte, more int) []byte {
	const large = 64 << 10
	if cap(buffer)-len(buffer) >= more || len(buffer)+more < large {
		return slices.Grow(buffer, more)
	}
	return append(make([]byte, 0, max(len(buffer)+more, cap(buffer)+cap(buffer)/4)), buffer...)
}

// reserve makes room for more bytes. It at least doubles a buffer, since append would copy a large one many times over.
func reserve(buffer []byte, more int) []byte {
	if cap(buffer)-len(buffer) >= more {
		return buffer
	}
	return grow(buffer, max(more, len(buffer)))
}

// extend makes room for more values at the end of data, and returns that room.
func extend[T any](data *[]byte, values int) []T {
	var one [1]T
	start, size := len(*data), values*len(unsafecast.Slice[byte](one[:]))
	*data = grow(*data, size)[:start+size]
	return as[T]((*data)[start:])
}

func appendRepeated(levels []byte, level byte, count int) []byte {
	if added := extend[byte](&levels, count); count > 0 {
		added[0] = level
		for filled := 1; filled < count; filled *= 2 {
			copy(added[filled:], added[:filled])
		}
	}
	return levels
}

// appendAt appends to data the values of from at the indexes, less base.
func appendAt(data, from []byte, stride int, indexes []uint32, base uint32) []byte {
	switch stride {
	case 1:
		return appendTypedAt[byte](data, from, indexes, base)
	case 4:
		return appendTypedAt[uint32](data, from, indexes, base)
	case 8:
		return appendTypedAt[uint64](data, from, indexes, base)
	}
	return appendTypedAt[[16]byte](data, from, indexes, base)
}

func appendTypedAt[T any](data, from []byte, indexes []uint32, base uint32) []byte {
	added, values := extend[T](&data, len(indexes)), as[T](from)
	added = added[:len(indexes)]
	i := 0
	for ; i < len(indexes)-3; i += 4 {
		to, at := (*[4]T)(added[i:i+4]), (*[4]uint32)(indexes[i:i+4])
		to[0], to[1], to[2], to[3] = values[at[0]-base], values[at[1]-base], values[at[2]-base], values[at[3]-base]
	}
	for ; i < len(indexes); i++ {
		added[i] = values[indexes[i]-base]
	}
	return data
}

// equalAt reports whether data is the values of from at the indexes, less base. A value has at most eight bytes.
func equalAt(data, from []byte, stride int, indexes []uint32, base uint32) bool {
	switch stride {
	case 1:
		return equalTypedAt(data, from, indexes, base)
	case 4:
		return equalTypedAt(as[uint32](data), as[uint32](from), indexes, base)
	}
	return equalTypedAt(as[uint64](data), as[uint64](from), indexes, base)
}

func equalTypedAt[T comparable](values, from []T, indexes []uint32, base uint32) bool {
	if len(values) != len(indexes) {
		return false
	}
	for i, index := range indexes {
		if values[i] != from[index-base] {
			return false
		}
	}
	return true
}
