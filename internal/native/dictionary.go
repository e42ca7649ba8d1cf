package native

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxDictionaryEntries is DuckDB's limit on a dictionary.
	maxDictionaryEntries = groupRows / 5
	// bloomBits for each value make about one lookup in a hundred a false hit.
	bloomBits = 11
)

var hashSeed = maphash.MakeSeed()

// dictionary finds the distinct values of one vector after another.
type dictionary struct {
	// entries shares the vector's heap.
	entries vector
	// indexes has each value's entry.
	indexes []int32

	// Text is looked up by its offset first, so that each in the heap is hashed once.
	byData, byContent hashTable
	hashes            []uint64
}

// build reports false if there would be no entries, or more than limit.
func (d *dictionary) build(f *field, v *vector, limit int) bool {
	count := f.count(v)
	if count == 0 || f.Type.V == format.Boolean || f.Type.V == format.FixedLenByteArray {
		return false
	}
	if limit == maxDictionaryEntries && d.isSurelyTooVaried(f, v) {
		return false
	}
	limit = min(limit, count)
	d.indexes = slices.Grow(d.indexes[:0], count)[:count]
	d.entries = vector{data: d.entries.data[:0], heap: v.heap}
	stride, entries := f.stride(), 0
	add := func(i int) int32 {
		if entries == limit {
			return -1
		}
		d.entries.data = append(d.entries.data, v.data[i*stride:][:stride]...)
		entries++
		return int32(entries - 1)
	}
	if f.width == 0 {
		d.byData.clear(count)
		d.byContent.clear(limit + 1)
		return index(d.byData, as[uint32](v.data), d.indexes, func(i int) int32 { return d.indexText(v, i, add) })
	}
	d.byData.clear(limit + 1)
	if stride == 8 {
		return index(d.byData, as[uint64](v.data), d.indexes, add)
	}
	return index(d.byData, as[uint32](v.data), d.indexes, add)
}

// indexText returns the index of an earlier text like the one at a position, or else the one that add gives it.
func (d *dictionary) indexText(v *vector, position int, add func(int) int32) int32 {
	offsets, table := as[uint32](v.data), d.byContent
	entry := v.entry(offsets[position])
	at := table.first(maphash.Bytes(hashSeed, entry))
	for ; table[at] != 0; at = table.next(at) {
		if earlier := table[at] - 1; bytes.Equal(v.entry(offsets[earlier]), entry) {
			return d.indexes[earlier]
		}
	}
	table[at] = uint32(position + 1)
	return add(position)
}

// isSurelyTooVaried goes by how few values of a random sample are the same. That costs a tenth of filling a dictionary in vain.
func (d *dictionary) isSurelyTooVaried(f *field, v *vector) bool {
	// As many distinct values as a dictionary takes would give 85 pairs, give or take 9.
	const samples, fewestPairs = 2048, 50
	d.hashes = d.hashes[:0]
	for i := range uint64(samples) {
		d.hashes = append(d.hashes, maphash.Bytes(hashSeed, f.value(v, int(mix(i, i)%uint64(f.count(v))))))
	}
	d.indexes = slices.Grow(d.indexes[:0], samples)[:samples]
	d.byData.clear(samples)
	pairs := samples
	index(d.byData, d.hashes, d.indexes, func(int) int32 { pairs--; return 0 })
	return pairs < fewestPairs
}

// takesBloomFilter is false where DuckDB's lookups would miss rows: 0.0 equals -0.0
// and hashes differently, and it hashes a blob's escaped text in place of its bytes.
func (f *field) takesBloomFilter() bool {
	isBlob := f.Type.V == format.ByteArray && !f.text
	return f.order != floats && !isBlob
}

func (d *dictionary) bloomFilter(f *field) ([]byte, error) {
	count := f.count(&d.entries)
	blocks := bloom.NumSplitBlocksOf(int64(count), bloomBits)
	filter := make(bloom.SplitBlockFilter, 1<<bits.Len(uint(blocks-1))) // DuckDB expects a power of two.
	for i := range count {
		filter.Insert(bloom.XXH64{}.Sum64(f.value(&d.entries, i)))
	}
	header, err := thrift.Marshal(&protocol, &format.BloomFilterHeader{
		NumBytes:    int32(len(filter.Bytes())),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header, filter.Bytes()...), err
}
