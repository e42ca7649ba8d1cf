package native

const (
	// A row group of minCopiedRows rows is worth keeping as it is.
	minCopiedRows = GroupRows / 4
	// maxGroupRows is the size to which joining small row groups may take one.
	maxGroupRows = GroupRows + minCopiedRows
)

// batch is row groups that one worker merges, since they fill about one.
type batch struct {
	groups []*inputGroup
	span
	// whole means that it is one group, of which no row is listed and which is large enough to be kept as it is.
	whole bool
	// bytes is its size as it is stored or decoded, whichever is more.
	bytes int64
}

func (in *Inspection) batches(s *selection) (batches []batch) {
	rows := in.rowsPerBatch()
	for _, file := range in.inputs {
		for i := range file.groups {
			g := &file.groups[i]
			whole := in.isKeptWhole(g) && s.unlisted(g.span) == g.rows()
			if whole || len(batches) == 0 || !in.takes(&batches[len(batches)-1], g, s, rows) {
				batches = append(batches, batch{span: g.span, whole: whole})
			}
			b := &batches[len(batches)-1]
			b.groups, b.end = append(b.groups, g), g.end
			for field := range in.fields {
				f := &in.fields[field]
				b.bytes += max(g.decodedSize(f, field).bytes(f), int64(g.chunks[field].size))
			}
		}
	}
	return batches
}

// rowsPerBatch is a row group's usual size, or up to a quarter less if all workers then end together.
func (in *Inspection) rowsPerBatch() int {
	workers := int64(in.Workers)
	rounds := (in.rows + workers*GroupRows - 1) / (workers * GroupRows)
	if even := int(in.rows/(rounds*workers)) + 1; even >= GroupRows-minCopiedRows {
		return min(even, GroupRows)
	}
	return GroupRows
}

// isKeptWhole reports whether a row group is large enough not to be joined with others.
func (l *layout) isKeptWhole(g *inputGroup) bool {
	return g.rows() <= maxGroupRows && (g.rows() >= minCopiedRows || g.uncompressed >= int64(l.GroupBytes/4))
}

// takes reports whether a group joins the batch before it. A file's short last group would otherwise be left on its own.
func (l *layout) takes(b *batch, g *inputGroup, s *selection, rows int) bool {
	isShortEnd := g.start > g.file.start && g.file.end-g.start < minCopiedRows
	// One that has lost rows may be a little short.
	isFull := b.rows() >= rows && s.unlisted(b.span) >= GroupRows-minCopiedRows
	return !b.whole && b.bytes < int64(l.GroupBytes) && (isShortEnd || !isFull)
}
