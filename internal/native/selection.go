package native

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"
)

// dropped stands for the output of the rows that go to none.
const dropped = -1

// selection says which rows go to which output. Rows are numbered through all inputs.
type selection struct {
	outputs []Output
	dropped []uint32
	// listed has, in order, all rows that some list has. It is kept only if an output gets the rest.
	listed []uint32
}

var errSelection = errors.New("not every row is selected exactly once")

func newSelection(outputs []Output, droppedRows []uint32, total int64) (*selection, error) {
	s := &selection{outputs: outputs, dropped: droppedRows}
	lists := [][]uint32{droppedRows}
	for _, o := range outputs {
		if o.Rows != nil {
			lists = append(lists, o.Rows)
		}
	}
	seen := make([]uint64, (total+63)/64)
	var count int64
	for _, list := range lists {
		for _, row := range list {
			if int64(row) >= total || seen[row/64]>>(row%64)&1 == 1 {
				return nil, errSelection
			}
			seen[row/64] |= 1 << (row % 64)
		}
		count += int64(len(list))
	}
	switch unlisted := len(outputs) + 1 - len(lists); {
	case unlisted == 1:
		s.listed = appendSetBits(make([]uint32, 0, count), seen)
	case unlisted > 1 || count != total:
		return nil, errSelection
	}
	return s, nil
}

// appendSetBits appends the places of those that are 1.
func appendSetBits(places []uint32, words []uint64) []uint32 {
	for i, word := range words {
		for ; word != 0; word &= word - 1 {
			places = append(places, uint32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return places
}

// ascends reports whether every output has its rows in the order of the inputs.
func (s *selection) ascends() bool {
	return slices.IsSorted(s.dropped) &&
		!slices.ContainsFunc(s.outputs, func(o Output) bool { return len(o.SortBy) > 0 || !slices.IsSorted(o.Rows) })
}

// isWhole reports whether one output has all rows, in a sort order.
func (s *selection) isWhole(order []SortKey) bool {
	return len(s.outputs) == 1 && s.outputs[0].Rows == nil && len(s.dropped) == 0 && slices.Equal(s.outputs[0].SortBy, order)
}

// span is the rows from start to before end.
type span struct{ start, end uint32 }

func (s span) rows() int { return int(s.end - s.start) }

// list overwrites the rows that it is given with its own.
func (s span) list(rows []uint32) []uint32 {
	rows = slices.Grow(rows[:0], s.rows())[:s.rows()]
	for i := range rows {
		rows[i] = s.start + uint32(i)
	}
	return rows
}

// within returns the part of an ascending list that lies in the span, and how many rows precede that.
func (s span) within(rows []uint32) (part []uint32, before int) {
	from, _ := slices.BinarySearch(rows, s.start)
	to, _ := slices.BinarySearch(rows, s.end)
	return rows[from:to], from
}

// unlisted counts the rows of a span that go to the output without a list.
func (s *selection) unlisted(in span) int {
	listed, _ := in.within(s.listed)
	return in.rows() - len(listed)
}

// rest lists them. It overwrites the rows that it is given.
func (s *selection) rest(in span, rows []uint32) []uint32 {
	listed, _ := in.within(s.listed)
	rows = slices.Grow(rows[:0], in.rows()-len(listed))
	for row := in.start; row < in.end; row++ {
		if len(listed) > 0 && listed[0] == row {
			listed = listed[1:]
		} else {
			rows = append(rows, row)
		}
	}
	return rows
}

// share is rows that become one row group of an output.
type share struct {
	output int
	// rows is nil if they are all that are in hand.
	rows []uint32
	// before is the number of rows that the output has ahead of them.
	before int
}

// sharesOf divides the rows of a span. The selection must ascend. The rows that no list has are put in rest.
func (s *selection) sharesOf(in span, rest *[]uint32) (shares []share) {
	for i, o := range s.outputs {
		rows, before := in.within(o.Rows)
		if o.Rows == nil {
			before = s.unlisted(span{0, in.start})
			if s.unlisted(in) == in.rows() && in.rows() <= maxGroupRows {
				return []share{{output: i, before: before}}
			}
			*rest = s.rest(in, *rest)
			rows = *rest
		} else if len(rows) == in.rows() && in.rows() <= maxGroupRows {
			return []share{{output: i, before: before}}
		}
		shares = appendShares(shares, share{i, rows, before}, maxGroupRows)
	}
	rows, _ := in.within(s.dropped)
	return appendShares(shares, share{output: dropped, rows: rows}, maxGroupRows)
}

// cover reports whether shares have each row of a span once.
func cover(shares []share, in span) bool {
	if shares[0].rows == nil {
		return len(shares) == 1
	}
	seen, count := make([]byte, in.rows()), 0
	for _, s := range shares {
		for _, row := range s.rows {
			seen[row-in.start] = 1
		}
		count += len(s.rows)
	}
	return count == len(seen) && bytes.IndexByte(seen, 0) < 0
}

// appendShares cuts a share into equal ones of at most so many rows.
func appendShares(shares []share, whole share, most int) []share {
	if len(whole.rows) == 0 {
		return shares
	}
	count := (len(whole.rows) + most - 1) / most
	for rows := range slices.Chunk(whole.rows, (len(whole.rows)+count-1)/count) {
		shares = append(shares, share{whole.output, rows, whole.before})
		whole.before += len(rows)
	}
	return shares
}
