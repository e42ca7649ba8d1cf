package layout

import "errors"

// highOverlap is the least that is worth advice.
const highOverlap = 2

// Overlap is how a table's files lie on its first sort key.
type Overlap struct {
	// Mean is the number of a partition's files that a row's key falls in, over all rows. It is 1 where ranges are disjoint.
	// It takes a file's keys to be spread evenly between its bounds.
	Mean float64
	// Files were measured. Unbounded are the others, which have rows and no bounds.
	Files, Unbounded int64
	// High means that Mean is 2 or more, and that clustering would lower it. It cannot where one key fills many files.
	High bool
}

var errNoBounds = errors.New("no file has bounds for the first sort key")

// Overlap measures the table. The error says, as a clause, why that cannot be done; it may be [ErrUnsorted].
// A table without rows in files has the zero Overlap.
func (t *Table) Overlap() (Overlap, error) {
	key, err := t.Key()
	if err != nil {
		return Overlap{}, err
	}
	var o Overlap
	var rows, total float64
	var all []Ranges
	for _, files := range t.Partitions() {
		ranges := key.Ranges(files)
		all = append(all, ranges)
		o.Files += int64(len(ranges.Files))
		o.Unbounded += int64(len(files) - len(ranges.Files))
		for i, depth := range ranges.depths() {
			rows += float64(ranges.Files[i].Rows)
			total += float64(ranges.Files[i].Rows) * depth
		}
	}
	switch {
	case o.Files == 0 && o.Unbounded > 0:
		return o, errNoBounds
	case o.Files == 0:
		return o, nil
	}
	o.Mean = float64(int64(100*total/rows+0.5)) / 100
	for _, ranges := range all {
		o.High = o.High || (o.Mean >= highOverlap && len(ranges.Clusters(t.TargetSize, nil)) > 0)
	}
	return o, nil
}

// depths has, for each file, the mean number of files over its range.
func (r Ranges) depths() []float64 {
	lengths := r.lengths()
	covered := r.sum(r.stack(func(Range) float64 { return 1 }))
	depths := make([]float64, len(r.Files))
	for i, file := range r.Files {
		depths[i] = min(max(covered.over(file)/lengths.over(file), 1), float64(len(r.Files)))
	}
	return depths
}
