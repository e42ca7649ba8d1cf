package layout

import (
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

// Range is a file's on the first sort key. Low and High are places among the distinct bounds of the files that it is compared with.
type Range struct {
	File       int64
	Low, High  int
	Rows, Size int64
}

// Overlaps reports whether two ranges have more in common than an end.
func (r Range) Overlaps(other Range) bool { return r.Low < other.High && other.Low < r.High }

// Ranges are those of some files of one partition.
type Ranges struct {
	Files []Range
	// widths divides the key's values into cells: 2i is the ith bound itself, and 2i+1 all between it and the next.
	widths []float64
}

// Ranges compares files, of which it leaves out those without bounds.
func (k Key) Ranges(files []catalog.DataFile) Ranges {
	var r Ranges
	var ends []value
	for _, file := range files {
		if low, high, known := k.bounds(file); known && file.Rows > 0 {
			r.Files = append(r.Files, Range{File: file.ID, Rows: file.Rows, Size: file.Size})
			ends = append(ends, low, high)
		}
	}
	if len(ends) == 0 {
		return r
	}
	distinct := slices.SortedFunc(slices.Values(ends), k.compare)
	distinct = slices.CompactFunc(distinct, func(a, b value) bool { return k.compare(a, b) == 0 })
	for i := range r.Files {
		r.Files[i].Low, _ = slices.BinarySearchFunc(distinct, ends[2*i], k.compare)
		r.Files[i].High, _ = slices.BinarySearchFunc(distinct, ends[2*i+1], k.compare)
	}
	if kindOf(k.Column) == text {
		numberTexts(distinct)
	}
	r.widths = cellWidths(distinct)
	return r
}

// numberTexts gives sorted texts numbers in the same order, by their first bytes after those that all share.
func numberTexts(values []value) {
	first, last := values[0].text, values[len(values)-1].text
	shared := 0
	for shared < min(len(first), len(last)) && first[shared] == last[shared] {
		shared++
	}
	for i := range values {
		var digits [6]byte
		copy(digits[:], values[i].text[min(shared, len(values[i].text)):])
		for _, digit := range digits {
			values[i].number = 256*values[i].number + float64(digit)
		}
	}
}

// cellWidths are shares of the whole range. None is zero, so that an outlier does not hide how the other bounds lie.
func cellWidths(bounds []value) []float64 {
	const narrowest = 1e-9
	whole := bounds[len(bounds)-1].number - bounds[0].number
	widths := []float64{narrowest / 1000}
	for i := 1; i < len(bounds); i++ {
		between := narrowest
		if whole > 0 {
			between = max((bounds[i].number-bounds[i-1].number)/whole, narrowest)
		}
		widths = append(widths, between, widths[0])
	}
	return widths
}

// sums has, at each cell, the total of the cells before it.
type sums []float64

// sum adds up the cells' widths, each times a factor.
func (r Ranges) sum(factors []float64) sums {
	s := make(sums, len(r.widths)+1)
	for cell, width := range r.widths {
		s[cell+1] = s[cell] + width*factors[cell]
	}
	return s
}

// over is the total for a range with its ends.
func (s sums) over(r Range) float64 { return s[2*r.High+1] - s[2*r.Low] }

// inside is the total for a range without its ends.
func (s sums) inside(r Range) float64 {
	if r.Low >= r.High {
		return 0
	}
	return s[2*r.High] - s[2*r.Low+1]
}

// lengths sums the widths themselves.
func (r Ranges) lengths() sums { return r.sum(slices.Repeat([]float64{1}, len(r.widths))) }

// stack adds up, for each cell, a figure of each file that covers it.
func (r Ranges) stack(figure func(Range) float64) []float64 {
	cells := make([]float64, len(r.widths)+1)
	for _, file := range r.Files {
		cells[2*file.Low] += figure(file)
		cells[2*file.High+1] -= figure(file)
	}
	for cell := 1; cell < len(cells); cell++ {
		cells[cell] += cells[cell-1]
	}
	return cells
}
