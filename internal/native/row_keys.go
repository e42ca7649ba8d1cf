package native

import "slices"

// rowKeys is the sort keys of some rows of the nth input, which lie a step apart.
type rowKeys struct {
	columns     []sortColumn
	input       int
	first, step uint32
}

func (k *rowKeys) rows() uint32 { return uint32(len(k.columns[0].vector.definitions)) }

// keyedRow is a row of an input, by the place of its keys.
type keyedRow struct {
	*rowKeys
	place uint32
}

// number counts from its input's first row.
func (r keyedRow) number() uint32 { return r.first + r.place*r.step }

// copyKeys puts the keys of at least one row in vectors, of which there is one for each key.
func copyKeys(into []vector, rows []keyedRow) []sortColumn {
	keys := slices.Clone(rows[0].columns)
	for i, key := range keys {
		into[i].reset()
		for _, r := range rows {
			from := &r.columns[i]
			into[i].addAll(key.field, new(from.index.slice(key.field, from.vector, span{r.place, r.place + 1})))
		}
		keys[i] = newSortColumn(key.SortKey, key.field, &into[i])
	}
	return keys
}

// keyComparer compares rows by sorting copies of their keys. So the order is defined in one place.
type keyComparer struct {
	copies []vector
	places []uint32
}

// order returns the places of rows in the sort order, which last until it is called again. Equal ones stay as they are given.
func (c *keyComparer) order(rows ...keyedRow) []uint32 {
	if c.copies == nil {
		c.copies = make([]vector, len(rows[0].columns))
	}
	c.places = span{0, uint32(len(rows))}.list(c.places)
	sortRows(c.places, copyKeys(c.copies, rows))
	return c.places
}

// precedes breaks a tie by the order of the inputs, as a sort of all rows would.
func (c *keyComparer) precedes(a, b keyedRow) bool {
	switch {
	case a.input == b.input:
		return a.number() < b.number()
	case a.input < b.input:
		return c.order(a, b)[0] == 0
	}
	return c.order(b, a)[0] == 1
}
