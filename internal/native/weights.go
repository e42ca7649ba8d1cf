package native

import (
	"cmp"
	"context"
)

// weights has the bytes that each row takes in the large fields whose rows differ in size. It is nil if there are none.
// Long values may sort together, and then rows of the average size say nothing of a row group or a sweep.
type weights []uint32

// isUneven reports whether a field is such that its rows are weighed.
func (in *Inspection) isUneven(field int) bool {
	const shareOfMemory = 4
	f, size := &in.fields[field], in.sizes[field]
	varying := size.heap + (size.levels-in.rows)*int64(f.stride())
	return varying > in.ColumnBytes/shareOfMemory
}

func (m *columnMerge) weigh(ctx context.Context) (all weights, _ error) {
	l := m.newLoader()
	for field := range m.fields {
		if !m.isUneven(field) {
			continue
		}
		if all == nil {
			all = make(weights, m.rows)
		}
		for _, file := range m.inputs {
			err := l.reader.withOpen(file, func() (err error) {
				for i := 0; i < len(file.groups) && err == nil; i++ {
					g := &file.groups[i]
					err = l.addWeights(all[g.start:g.end], g, field)
				}
				return err
			})
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (l *columnLoader) addWeights(into weights, g *inputGroup, field int) error {
	f, v, index := &l.fields[field], &l.scratch, &l.gatherer.rowIndex
	v.reset()
	if err := l.reader.add(v, g, field); err != nil {
		return err
	}
	index.build(f, v, g.rows())
	// The rows that have a text from a dictionary share its weight.
	var textShare float64
	if f.width == 0 {
		textShare = min(float64(len(v.heap))/float64(max(plainSize(v), 1)), 1)
	}
	for row := range into {
		first, end := row, row+1
		if len(index.values) > 0 {
			first, end = int(index.values[row]), int(index.values[row+1])
		}
		values := vector{data: v.data[first*f.stride() : end*f.stride()], heap: v.heap}
		into[row] += uint32(len(values.data))
		if f.width == 0 {
			into[row] += uint32(textShare * float64(plainSize(&values)))
		}
	}
	return nil
}

func (w weights) of(rows []uint32) (sum int64) {
	for i := 0; i < len(rows) && w != nil; i++ {
		sum += int64(w[rows[i]])
	}
	return sum
}

// cut divides the shares that weigh more than so much.
func (w weights) cut(shares []share, most int64) (lighter []share) {
	if w == nil {
		return shares
	}
	for _, s := range shares {
		var start int
		var weight int64
		for i, row := range s.rows {
			if weight > 0 && weight+int64(w[row]) > most {
				lighter = append(lighter, share{s.output, s.rows[start:i], s.before + start})
				start, weight = i, 0
			}
			weight += int64(w[row])
		}
		lighter = append(lighter, share{s.output, s.rows[start:], s.before + start})
	}
	return lighter
}
