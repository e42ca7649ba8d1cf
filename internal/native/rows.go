package native

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"reflect"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/format"
)

// Row is a row with its values as the driver gives them for [Selector].
type Row struct {
	ID, Snapshot int64
	Values       []any
}

// Selector is SQL that reads a value of a column so that the driver passes it on whole.
func Selector(columnType, value string) string {
	switch strings.ToLower(columnType) {
	case "json", "uuid": // it would parse them
		return value + "::VARCHAR"
	case "time": // it would make 24:00 midnight
		return "epoch_us(" + value + ")"
	case "date": // it knows no infinity
		return "(" + value + " - DATE '1970-01-01')"
	}
	return value
}

// Write writes rows of columns that have no fields to a new file. If it fails, the file may be left.
func Write(spec Spec, output Output, rows iter.Seq[Row]) (Written, error) {
	l, err := newLayout(spec)
	if err != nil {
		return Written{}, err
	}
	to, err := newFile(l, output)
	if err != nil {
		return Written{}, err
	}
	defer to.abandon()
	w := rowWriter{joiner: newJoiner(&Inspection{layout: l}, &selection{outputs: []Output{output}}, []*file{to})}
	w.vectors = make([]vector, len(l.fields))
	if err := w.write(rows); err != nil {
		return Written{}, err
	}
	return to.finish()
}

type rowWriter struct {
	*joiner
	// vectors has, for each field, the rows that are pending.
	vectors []vector
	pending span
}

func (w *rowWriter) write(rows iter.Seq[Row]) error {
	for row := range rows {
		for i, value := range row.Values {
			if f := &w.fields[i]; len(f.path) > 1 || !w.vectors[i].addValue(f, value) {
				return fmt.Errorf("the column %s has a value of the type %T", f.names[0], value)
			}
		}
		w.vectors[w.rowIDs()].addSeries(row.ID, 0, 1)
		w.vectors[w.snapshots()].addSeries(row.Snapshot, 0, 1)
		w.pending.end++
		if w.pending.rows() == GroupRows {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return w.flush()
}

func (w *rowWriter) flush() error {
	if w.pending.rows() == 0 {
		return nil
	}
	groups, err := w.groupsOf(w.pending, func(field int, shares []share) ([]chunk, error) {
		defer w.vectors[field].reset()
		return w.distribute(&w.fields[field], &w.vectors[field], w.pending, shares)
	})
	if err != nil {
		return err
	}
	w.pending.start = w.pending.end
	return w.files[0].add(groups[0])
}

// addValue reports false for a value that is not of the field's kind.
func (v *vector) addValue(f *field, value any) (ok bool) {
	if value == nil {
		v.addNulls(f, 1)
		return true
	}
	v.definitions = append(v.definitions, 1)
	switch f.Type.V {
	case format.Boolean:
		var set bool
		set, ok = value.(bool)
		if set {
			v.data = append(v.data, 1)
		} else {
			v.data = append(v.data, 0)
		}
	case format.Int32:
		var n int64
		n, ok = integerOf(f, value)
		v.data = littleEndian.AppendUint32(v.data, uint32(n))
	case format.Int64:
		var n int64
		n, ok = integerOf(f, value)
		v.data = littleEndian.AppendUint64(v.data, uint64(n))
	case format.Float:
		var n float32
		n, ok = value.(float32)
		v.data = littleEndian.AppendUint32(v.data, math.Float32bits(n))
	case format.Double:
		var n float64
		n, ok = value.(float64)
		v.data = littleEndian.AppendUint64(v.data, math.Float64bits(n))
	default:
		var raw []byte
		raw, ok = bytesOf(f, value)
		if f.width == 0 {
			v.addBytes(raw)
		} else {
			v.data = append(v.data, raw...)
		}
	}
	return ok
}

func integerOf(f *field, value any) (int64, bool) {
	switch n := value.(type) {
	case int8, int16, int32, int64:
		return reflect.ValueOf(n).Int(), true
	case uint8, uint16, uint32, uint64:
		return int64(reflect.ValueOf(n).Uint()), true
	case duckdb.Decimal:
		return n.Value.Int64(), f.holds(n)
	case time.Time:
		if as, ok := f.LogicalType.Value.(*format.TimestampType); ok {
			switch as.Unit.Value.(type) {
			case *format.MilliSeconds:
				return n.UnixMilli(), true
			case *format.NanoSeconds:
				return n.UnixNano(), true
			}
			return n.UnixMicro(), true
		}
	}
	return 0, false
}

func bytesOf(f *field, value any) ([]byte, bool) {
	switch raw := value.(type) {
	case []byte:
		return raw, f.width == 0 && !f.text
	case string:
		if f.text {
			return []byte(raw), true
		}
		id, err := uuid.Parse(raw)
		return id[:], err == nil && !f.Scale.Valid && f.width == len(id)
	case duckdb.Decimal:
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*f.width))
		return new(big.Int).Mod(raw.Value, modulus).FillBytes(make([]byte, f.width)), f.holds(raw)
	}
	return nil, false
}

func (f *field) holds(n duckdb.Decimal) bool {
	return int32(n.Width) == f.Precision.V && int32(n.Scale) == f.Scale.V
}
