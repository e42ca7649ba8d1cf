package native

import (
	"context"
	"errors"
)

// Merge divides the inputs' rows among new files, and leaves out the dropped ones. If it fails, files may be left.
// A failure is damage or a fault, and no reason to try another way.
func (in *Inspection) Merge(ctx context.Context, outputs []Output, droppedRows []uint32) ([]Written, error) {
	if in.Unsupported != "" {
		return nil, errors.New(in.Unsupported)
	}
	s, err := newSelection(outputs, droppedRows, in.rows)
	if err != nil {
		return nil, err
	}
	files := make([]*file, len(outputs))
	for i, o := range outputs {
		if files[i], err = newFile(in.layout, o); err != nil {
			return nil, err
		}
		defer files[i].abandon()
	}
	if in.sorted == nil && in.work.Whole && in.mayGoByRange() {
		if in.sorted, err = in.cutIntoRanges(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case in.work.Whole && !s.isWhole(in.work.SortBy):
		err = errors.New("the inputs were inspected for one output of all rows")
	case in.sorted != nil:
		err = mergeByRange(ctx, in, in.sorted, files[0])
	case in.byColumn:
		err = mergeByColumn(ctx, in, s, files)
	case !s.ascends():
		err = errors.New("the inputs were not inspected for a change of order")
	default:
		err = mergeByGroup(ctx, in, s, files)
	}
	written := make([]Written, len(files))
	for i := 0; i < len(files) && err == nil; i++ {
		written[i], err = files[i].finish()
	}
	return written, err
}
