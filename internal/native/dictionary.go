package native

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/parquet-go/parquet-go/hashprobe"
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

	narrow        *hashprobe.Uint32Table
	wide, sampled *hashprobe.Uint64Table
	// Text is numbered by its offset first, so that each in the heap is hashed once. These have the hash and the entry of each offset.
	hashes   []uint64
	byOffset []int32
}

// build reports false if there would be no entries, or more than limit.
func (d *dictionary) build(f *field, v *vector, limit int) bool {
	const perProbe, firstSize, maxLoad = 4096, 64, 0.6
	count := f.count(v)
	if count == 0 || f.Type.V == format.Boolean || f.Type.V == format.FixedLenByteArray {
		return false
	}
	if d.narrow == nil {
		d.narrow, d.wide = hashprobe.NewUint32Table(firstSize, maxLoad), hashprobe.NewUint64Table(firstSize, maxLoad)
		d.sampled = hashprobe.NewUint64Table(firstSize, maxLoad)
	}
	if limit == maxDictionaryEntries && d.isSurelyTooVaried(f, v) {
		return false
	}
	// Clearing a table takes as long as it has ever been large.
	if d.narrow.Len() > 0 {
		d.narrow.Reset()
	}
	if d.wide.Len() > 0 {
		d.wide.Reset()
	}
	d.byOffset = d.byOffset[:0]
	d.indexes = slices.Grow(d.indexes[:0], count)[:count]
	d.entries = vector{data: d.entries.data[:0], heap: v.heap}
	stride := f.stride()
	for start := 0; start < count; start += perProbe {
		end := min(start+perProbe, count)
		values, indexes := v.data[start*stride:end*stride], d.indexes[start:end]
		if stride == 8 {
			d.wide.Probe(as[uint64](values), indexes)
		} else {
			d.narrow.Probe(as[uint32](values), indexes)
		}
		if f.width == 0 {
			d.renumberByContent(v, as[uint32](values), indexes)
		}
		next := int32(f.count(&d.entries))
		for i, index := range indexes {
			if index == next {
				d.entries.data = append(d.entries.data, values[i*stride:][:stride]...)
				next++
			}
		}
		if int(next) > limit {
			return false
		}
	}
	return true
}

// isSurelyTooVaried goes by how few values of a random sample are the same. That costs a tenth of filling a dictionary in vain.
func (d *dictionary) isSurelyTooVaried(f *field, v *vector) bool {
	// As many distinct values as a dictionary takes would give 85 pairs, give or take 9.
	const samples, fewestPairs = 2048, 50
	d.hashes = d.hashes[:0]
	for i := range uint64(samples) {
		d.hashes = append(d.hashes, maphash.Bytes(hashSeed, f.value(v, int(mix(i, i)%uint64(f.count(v))))))
	}
	d.sampled.Reset()
	d.indexes = slices.Grow(d.indexes[:0], samples)[:samples]
	return samples-d.sampled.Probe(d.hashes, d.indexes) < fewestPairs
}

// renumberByContent takes texts with one hash for equal. Should they not be, the chunk fails its check.
func (d *dictionary) renumberByContent(v *vector, offsets []uint32, indexes []int32) {
	known := len(d.byOffset)
	d.hashes = d.hashes[:0]
	for i, index := range indexes {
		if int(index) == known+len(d.hashes) {
			d.hashes = append(d.hashes, maphash.Bytes(hashSeed, v.entry(offsets[i])))
		}
	}
	d.byOffset = slices.Grow(d.byOffset, len(d.hashes))[:known+len(d.hashes)]
	d.wide.Probe(d.hashes, d.byOffset[known:])
	for i, index := range indexes {
		indexes[i] = d.byOffset[index]
	}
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
