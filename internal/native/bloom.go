package native

import (
	"math/bits"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// bloomBits for each value make about one lookup in a hundred a false hit.
const bloomBits = 11

// takesBloomFilter is false where DuckDB's lookups would miss rows: 0.0 equals -0.0
// and hashes differently, and it hashes a blob's escaped text in place of its bytes.
func (f *field) takesBloomFilter() bool {
	isBlob := f.Type.V == format.ByteArray && !f.text
	return f.order != floats && !isBlob
}

// bloomFilter holds the values of a vector in which none repeats.
func (f *field) bloomFilter(v *vector) ([]byte, error) {
	count := f.count(v)
	blocks := bloom.NumSplitBlocksOf(int64(count), bloomBits)
	filter := make(bloom.SplitBlockFilter, 1<<bits.Len(uint(blocks-1))) // DuckDB expects a power of two.
	for i := range count {
		filter.Insert(bloom.XXH64{}.Sum64(f.value(v, i)))
	}
	header, err := thrift.Marshal(&protocol, &format.BloomFilterHeader{
		NumBytes:    int32(len(filter.Bytes())),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header, filter.Bytes()...), err
}
