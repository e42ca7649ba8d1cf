package footer

// findNaN notes the floating-point leaves below a node that have values and no bounds in some row group.
func (r *schemaReader) findNaN(n node, found map[int64]bool) {
	for _, child := range n.children {
		r.findNaN(child, found)
	}
	if n.children != nil || n.FieldID == nil || (n.leafType() != "float32" && n.leafType() != "float64") {
		return
	}
	for _, group := range r.groups {
		if n.column >= len(group.Columns) {
			continue
		}
		meta := group.Columns[n.column].Meta
		isAllNull := meta.Stats.Nulls != nil && *meta.Stats.Nulls == meta.Entries
		if meta.Stats.Min == nil && meta.Entries > 0 && !isAllNull {
			found[int64(*n.FieldID)] = true
		}
	}
}
