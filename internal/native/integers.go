package native

import (
	"cmp"
	"context"
	"errors"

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
	footers := footerReader{parquetFile: parquetFile{maxBytes: maxVectorBytes}, fields: l.fields}
	file, err := footers.describe(Input{Path: path, Key: key, Rows: rows}, 0)
	if err != nil {
		return nil, err
	}
	for i, element := range footers.meta.Schema[1:] {
		if i >= len(ids) || (ids[i] != 0 && ids[i] != element.FieldID) {
			return nil, errSchema
		}
	}
	r, columns := newReader(l, maxVectorBytes), make([][]T, len(l.fields))
	return columns, r.withOpen(file, func() error {
		for field := range columns {
			if file.storages[field].chunk < 0 {
				continue
			}
			v := vector{data: make([]byte, 0, l.fields[field].width*int(min(rows, maxVectorBytes/16)))}
			for i := range file.groups {
				v.definitions = v.definitions[:0]
				if err := r.add(&v, &file.groups[i], field); err != nil {
					return err
				}
			}
			columns[field] = as[T](v.data)
			if len(columns[field]) != file.rows() {
				return errors.New("a number is NULL")
			}
		}
		return nil
	})
}

// Origins passes on the id of each of some rows, and the snapshot that inserted it. Their numbers must ascend.
func (in *Inspection) Origins(ctx context.Context, numbers []uint32, each func(nth int, id, snapshot int64)) error {
	r := newReader(in.layout, maxVectorBytes)
	var ids, snapshots vector
	for _, file := range in.inputs {
		for i := range file.groups {
			g := &file.groups[i]
			wanted, before := g.within(numbers)
			if !g.chunks[in.rowIDs()].isStored() && !g.chunks[in.snapshots()].isStored() {
				for i, number := range wanted {
					each(before+i, file.FirstRow.V+int64(number-file.start), file.Snapshot.V)
				}
				continue
			}
			if len(wanted) == 0 {
				continue
			}
			ids.reset()
			snapshots.reset()
			err := r.withOpen(file, func() error { return cmp.Or(r.add(&ids, g, in.rowIDs()), r.add(&snapshots, g, in.snapshots())) })
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return err
			}
			for i, number := range wanted {
				each(before+i, as[int64](ids.data)[number-g.start], as[int64](snapshots.data)[number-g.start])
			}
		}
	}
	return nil
}
