package native

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/parquet-go/parquet-go/format"
)

// ReadIntegers returns a column without NULLs, of UINTEGERs or of BIGINTs, from a file of so many rows that DuckDB has written.
func ReadIntegers[T uint32 | int64](path string, id, rows int64) ([]T, error) {
	column := Column{ID: id, Type: "int64"}
	if _, narrow := any(T(0)).(uint32); narrow {
		column.Type = "uint32"
	}
	l, err := newLayout(Spec{Columns: []Column{column}})
	if err != nil {
		return nil, err
	}
	r := newReader(l, maxVectorBytes)
	zero := sql.Null[int64]{Valid: true}
	v := vector{data: make([]byte, 0, int64(l.fields[0].width)*rows)}
	err = r.eachGroup(Input{Path: path, Rows: rows, FirstRow: zero, Snapshot: zero}, func(g *format.RowGroup, position int64) error {
		v.definitions = v.definitions[:0]
		_, _, err := r.add(&v, 0, g, position)
		return err
	})
	if err == nil && int64(l.fields[0].count(&v)) != rows {
		err = errRowCount
	}
	return as[T](v.data), err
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
