package native

import "errors"

// builder gathers rows into row groups.
type builder struct {
	*layout
	encoder encoder
	// next is the id that the next row must have, unless ids are stored.
	next    int64
	pending group
	vectors []vector // for each field
	emit    func(group) error
}

func newBuilder(l *layout) *builder {
	// A page is a little larger than its values, and rows are added until after they fill a group.
	checker := decoder{maxBytes: 3 * l.GroupBytes}
	return &builder{
		layout:  l,
		next:    l.FirstRow,
		vectors: make([]vector, len(l.fields)),
		encoder: encoder{codec: l.codec, checker: checker},
	}
}

var errWrongIDOrSnapshot = errors.New("a row has another id or snapshot than the catalog says")

// addRow adds the hidden columns of a row. Its values are the caller's to add.
func (b *builder) addRow(id, snapshot int64) error {
	wrongID := !b.RowIDs && id != b.next
	wrongSnapshot := !b.Snapshots && snapshot != b.Snapshot
	if wrongID || wrongSnapshot {
		return errWrongIDOrSnapshot
	}
	if b.RowIDs {
		b.vectors[len(b.Columns)].addInteger(id)
	}
	if b.Snapshots {
		b.vectors[len(b.vectors)-1].addInteger(snapshot)
	}
	b.next++
	b.pending.rows++
	b.pending.lastSnapshot = max(b.pending.lastSnapshot, snapshot)
	return nil
}

func (b *builder) flushIfFull() error {
	size := 0
	for _, v := range b.vectors {
		size += len(v.levels) + len(v.data)
	}
	if b.pending.rows < groupRows && size < b.GroupBytes {
		return nil
	}
	return b.flush()
}

// flush encodes the fields for which the pending group has no chunk yet, and passes the group on.
func (b *builder) flush() error {
	if b.pending.rows == 0 {
		return nil
	}
	for i := len(b.pending.chunks); i < len(b.fields); i++ {
		c, err := b.encoder.encode(&b.fields[i], &b.vectors[i])
		if err != nil {
			return err
		}
		b.vectors[i].reset()
		b.pending.chunks = append(b.pending.chunks, c)
	}
	full := b.pending
	b.pending = group{}
	return b.emit(full)
}
