package native

import (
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
