package native

// cursor passes through one field of an input, and holds no more than a chunk of it.
type cursor struct {
	file  *inputFile
	field int
	// common is nil unless the field is text or bytes.
	common *commonTexts
	// next is the first row that has not been taken, and groups counts the row groups that have been begun.
	next   uint32
	groups int
	// inHand is the rows that have been begun. They are in page or in held, or else the catalog states them.
	inHand span
	page   *longPage
	held   heldRows
}

// takeUntil adds the rows from the next to before end.
func (c *cursor) takeUntil(r *reader, into *vector, end uint32) error {
	for c.next < end {
		if err := c.begin(r); err != nil {
			return err
		}
		rows := span{c.next, min(end, c.inHand.end)}
		if err := c.take(r, into, rows); err != nil {
			return err
		}
		c.next = rows.end
	}
	return nil
}

// begin takes the next row group in hand, if there is one and no row is left of the last.
func (c *cursor) begin(r *reader) error {
	if c.next < c.inHand.end || c.next == c.file.end {
		return nil
	}
	g := &c.file.groups[c.groups]
	c.groups++
	c.inHand, c.page = g.span, openLongPage(r, g, c.field)
	if c.page != nil || (isHidden(r.fields[c.field].FieldID) && !g.chunks[c.field].isStored()) {
		return nil
	}
	return c.hold(r)
}

func (c *cursor) take(r *reader, into *vector, rows span) error {
	f := &r.fields[c.field]
	if before := *into; c.page != nil {
		if recovering(func() error { return c.page.take(r, into, rows.rows()) }) == nil {
			return nil
		}
		// Reading the whole chunk tells a page that is not in fragments from a damaged one.
		*into, c.page = before, nil
		if err := c.hold(r); err != nil {
			return err
		}
	}
	if c.held.rows == c.inHand {
		return c.held.take(f, into, rows)
	}
	c.file.addOrigins(into, f, rows)
	return nil
}

// hold decodes the chunk in hand.
func (c *cursor) hold(r *reader) error {
	f, g, h := &r.fields[c.field], &c.file.groups[c.groups-1], &c.held
	h.values.resetFor(f, g.decodedSize(f, c.field))
	if err := r.withOpen(c.file, func() error { return r.add(&h.values, g, c.field) }); err != nil {
		return err
	}
	h.isCommon = c.common != nil && g.chunks[c.field].isStored() && c.common.adopt(&h.values, r)
	h.index.build(f, &h.values, g.rows())
	h.start(f, g.span, c.next)
	return nil
}

// heldRows is decoded rows that are taken in their order.
type heldRows struct {
	rows   span
	values vector
	index  rowIndex
	// isCommon means that the values are offsets of [commonTexts].
	isCommon bool
	// balance is the digest of the rows that are left. It checks the index, so rows without one need none.
	balance uint64
}

// start follows each change of the values and their index. The rows before next will not be taken.
func (h *heldRows) start(f *field, rows span, next uint32) {
	h.rows, h.balance = rows, 0
	if len(h.index.values) > 0 {
		passed := h.index.slice(f, &h.values, span{0, next - rows.start})
		h.balance = f.digest(&h.values, nil, rows.start) - f.digest(&passed, nil, rows.start)
	}
}

func (h *heldRows) take(f *field, into *vector, rows span) error {
	part := h.index.slice(f, &h.values, span{rows.start - h.rows.start, rows.end - h.rows.start})
	if len(h.index.values) > 0 {
		h.balance -= f.digest(&part, nil, rows.start)
	}
	if rows.end == h.rows.end && h.balance != 0 {
		return ErrAltered
	}
	if f.width > 0 || h.isCommon {
		into.addAsTheyAre(&part)
	} else if added := into.addAll(f, &part); !f.equal(&added, &part) {
		return ErrAltered
	}
	return nil
}
