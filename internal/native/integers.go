package native

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// ReadIntegers returns columns without NULLs, all of UINTEGERs or all of BIGINTs. The file must have
// the given field ids from its first column on, where 0 stands for one that is not read. It may end before the last of them.
func ReadIntegers[T uint32 | int64](path, key string, rows int64, ids ...int32) ([][]T, error) {
	kind := "int64"
	if _, narrow := any(T(0)).(uint32); narrow {
		kind = "uint32"
	}
	l := &layout{}
	for _, id := range ids {
		if id == 0 {
			continue
		}
		if err := l.add(Column{ID: int64(id), Type: kind}, format.Optional, nil); err != nil {
			return nil, err
		}
	}
	r := newReader(l, maxVectorBytes)
	vectors := make([]vector, len(l.fields))
	err := r.eachGroup(Input{Path: path, Key: key, Rows: rows}, func(g *format.RowGroup, position int64) error {
		for i, element := range r.meta.Schema[1:] {
			if i >= len(ids) || (ids[i] != 0 && ids[i] != element.FieldID) {
				return errSchema
			}
		}
		for i := range vectors {
			v, f := &vectors[i], &l.fields[i]
			if !r.has(f.FieldID) {
				continue
			}
			v.data = slices.Grow(v.data, f.width*int(min(rows-position, maxVectorBytes/16)))
			v.definitions = v.definitions[:0]
			if _, _, err := r.add(v, i, g, position); err != nil {
				return err
			}
			if int64(f.count(v)) != position+g.NumRows {
				return errors.New("a number is NULL")
			}
		}
		return nil
	})
	columns := make([][]T, len(vectors))
	for i, v := range vectors {
		columns[i] = as[T](v.data)
	}
	return columns, err
}

// Origins passes on the id of each of some rows, and the snapshot that inserted it. Their numbers must ascend.
func (in *Inspection) Origins(ctx context.Context, numbers []uint32, each func(nth int, id, snapshot int64)) error {
	r := newReader(in.layout, maxVectorBytes)
	var ids, snapshots vector
	var file span
	for _, input := range in.inputs {
		file = span{file.end, file.end + uint32(input.Rows)}
		if wanted, _ := file.within(numbers); len(wanted) == 0 {
			continue
		}
		err := r.eachGroup(input, func(g *format.RowGroup, position int64) error {
			start := file.start + uint32(position)
			ids.reset()
			snapshots.reset()
			_, _, idsErr := r.add(&ids, len(in.fields)-2, g, position)
			_, _, snapshotsErr := r.add(&snapshots, len(in.fields)-1, g, position)
			if err := cmp.Or(idsErr, snapshotsErr); err != nil {
				return err
			}
			wanted, before := span{start, start + uint32(g.NumRows)}.within(numbers)
			for i, number := range wanted {
				each(before+i, as[int64](ids.data)[number-start], as[int64](snapshots.data)[number-start])
			}
			return nil
		})
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	return nil
}
