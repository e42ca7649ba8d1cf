package native

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/encoding/rle"
)

// packedTogether is how many indexes make a whole number of bytes, whatever their width.
const packedTogether = 8

// encodeIndexes overwrites runs with those of a page's indexes into the dictionary.
func encodeIndexes(runs []byte, indexes []int32, width int) ([]byte, error) {
	if !haveShortRuns(indexes) {
		return (&rle.Encoding{BitWidth: width}).EncodeInt32(runs, indexes)
	}
	groups := (len(indexes) + packedTogether - 1) / packedTogether
	runs = binary.AppendUvarint(runs[:0], uint64(groups)<<1|1)
	packed := extend[byte](&runs, groups*width)
	clear(packed)
	bitpack.Pack(packed, indexes, uint(width))
	return runs, nil
}

// haveShortRuns reports whether repetitions keep starting and ending, as those of a sort key with many values do.
// Storing each as a run then saves little, and takes ten times as long as packing all.
func haveShortRuns(indexes []int32) bool {
	const sampledGroups, mostChanges = 128, 16
	if len(indexes) < sampledGroups*packedTogether {
		return false
	}
	var changes int
	var wasRun bool
	for group := range slices.Chunk(indexes[:sampledGroups*packedTogether], packedTogether) {
		if isRun := slices.Equal(group[1:], group[:len(group)-1]); isRun != wasRun {
			changes++
			wasRun = isRun
		}
	}
	return changes > mostChanges
}
