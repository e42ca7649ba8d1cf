package native

import (
	"errors"
	"fmt"
)

// distributor makes the outputs' chunks of one field after another.
type distributor struct {
	files    []*file
	encoder  encoder
	gatherer gatherer
}

// distribute makes a chunk for each share of a vector, which holds the rows of a span.
// It sees that the shares have each row as the vector has it.
func (d *distributor) distribute(f *field, v *vector, in span, shares []share) ([]chunk, error) {
	if shares[0].rows == nil {
		return d.encodeEach(f, shares, func(share) (*vector, error) { return v, nil })
	}
	d.gatherer.build(f, v, in.rows())
	if d.gatherer.canCompare(f) {
		return d.encodeEach(f, shares, func(s share) (*vector, error) { return d.gatherer.gatherAndCompare(f, v, s.rows, in.start) })
	}
	balance := f.digest(v, nil, in.start)
	chunks, err := d.encodeEach(f, shares, func(s share) (*vector, error) {
		part := d.gatherer.gather(f, v, s.rows, in.start)
		balance -= f.digest(part, s.rows, 0)
		return part, nil
	})
	if err == nil && balance != 0 {
		return nil, ErrAltered
	}
	return chunks, err
}

// encodeEach makes a chunk of each share's values, unless they are dropped.
func (d *distributor) encodeEach(f *field, shares []share, valuesOf func(share) (*vector, error)) (chunks []chunk, _ error) {
	for _, s := range shares {
		values, err := valuesOf(s)
		if err != nil {
			return nil, err
		}
		if s.output == dropped {
			continue
		}
		c, err := d.chunkOf(f, values, s)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, c)
	}
	return chunks, nil
}

var errWrongIDOrSnapshot = errors.New("a row has another id or snapshot than the catalog says")

// chunkOf gives a hidden column that the file does not store a chunk without pages.
func (d *distributor) chunkOf(f *field, v *vector, s share) (c chunk, err error) {
	to := d.files[s.output]
	if to.stores(f.FieldID) {
		if c, err = d.encoder.encode(f, v); err != nil {
			return c, err
		}
		if f.FieldID == RowIDField && integer(c.meta.Statistics.MinValue) < 0 {
			return c, fmt.Errorf("a row has the id %d", integer(c.meta.Statistics.MinValue))
		}
		err = to.encrypt(&c)
		return c, err
	}
	next, step := to.Snapshot, int64(0)
	if f.FieldID == RowIDField {
		next, step = to.FirstRow+int64(s.before), 1
	}
	for _, value := range as[int64](v.data) {
		if value != next || value < 0 {
			return c, errWrongIDOrSnapshot
		}
		next += step
	}
	return c, nil
}

func integer(bound []byte) int64 { return int64(littleEndian.Uint64(bound)) }
