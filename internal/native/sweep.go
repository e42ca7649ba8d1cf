package native

import "math/bits"

// sweep is the rows that are held together, and the row groups that they go to.
type sweep struct {
	rows int
	// wanted lists them in order. It is nil if they are all.
	wanted []uint32
	// shares go by the rows' places among the wanted. firstShare is the place of the first among all shares.
	shares     func() ([]share, error)
	firstShare int
}

// compares reports whether a field's rows are checked by [gatherer.gatherAndCompare], and not by their digests.
func (s sweep) compares(f *field, index *rowIndex) bool {
	return s.wanted == nil && index.canCompare(f)
}

func newSweep(shares []share, firstShare int, total int64) sweep {
	isWanted := make([]uint64, (total+63)/64)
	var count int
	for _, s := range shares {
		count += len(s.rows)
		for _, row := range s.rows {
			isWanted[row/64] |= 1 << (row % 64)
		}
	}
	wanted, before := appendSetBits(make([]uint32, 0, count), isWanted), make([]uint32, len(isWanted))
	for i := 1; i < len(before); i++ {
		before[i] = before[i-1] + uint32(bits.OnesCount64(isWanted[i-1]))
	}
	local := make([]share, len(shares))
	for i, s := range shares {
		local[i] = share{s.output, make([]uint32, len(s.rows)), s.before}
		for j, row := range s.rows {
			local[i].rows[j] = before[row/64] + uint32(bits.OnesCount64(isWanted[row/64]&(1<<(row%64)-1)))
		}
	}
	return sweep{rows: count, wanted: wanted, shares: func() ([]share, error) { return local, nil }, firstShare: firstShare}
}
