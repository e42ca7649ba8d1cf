package footer

import (
	"bytes"
	"database/sql"
)

// Exactness says whether the least and the greatest bound of a leaf are values of it. What a writer has not stated is NULL.
type Exactness struct{ Min, Max sql.NullBool }

// exactness adds that of each leaf below a node which holds text or bytes and has a field id. Writers cut such bounds short.
func (r *schemaReader) exactness(n node, into map[int64]Exactness) {
	for _, child := range n.children {
		r.exactness(child, into)
	}
	if n.children != nil || n.FieldID == nil || n.Physical == nil || *n.Physical != physicalBytes {
		return
	}
	var exact Exactness
	var low, high []byte
	for _, group := range r.groups {
		if n.column >= len(group.Columns) {
			return
		}
		stats := group.Columns[n.column].Meta.Stats
		if stats.Min != nil && (low == nil || bytes.Compare(stats.Min, low) < 0) {
			low = stats.Min
			exact.Min = flag(stats.MinExact)
		}
		if stats.Max != nil && (high == nil || bytes.Compare(stats.Max, high) > 0) {
			high = stats.Max
			exact.Max = flag(stats.MaxExact)
		}
	}
	into[int64(*n.FieldID)] = exact
}

func flag(stated *bool) sql.NullBool {
	return sql.NullBool{Bool: stated != nil && *stated, Valid: stated != nil}
}
