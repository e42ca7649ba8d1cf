package native

import (
	"encoding/binary"
	"errors"
	"reflect"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// widener appends plain-encoded values as those of a field whose type holds them all.
type widener func(data, values []byte) ([]byte, error)

// widenerFrom reports whether another file's leaf can be read as the field. The widener is nil if its values are stored alike.
func (f *field) widenerFrom(other *format.SchemaElement) (_ widener, readable bool) {
	alike := f.Type == other.Type && f.width == widthOf(other)
	from, to := annotationOf(other), annotationOf(&f.SchemaElement)
	switch to := to.(type) {
	case format.IntType:
		from, isInteger := from.(format.IntType)
		fits := from == to || (from.BitWidth < to.BitWidth && (to.IsSigned || !from.IsSigned))
		switch {
		case !isInteger || !fits:
			return nil, false
		case alike:
			return nil, true
		case from.IsSigned:
			return widenNumbers[int32, int64], other.Type.V == format.Int32
		}
		return widenNumbers[uint32, uint64], other.Type.V == format.Int32
	case format.DecimalType:
		from, isDecimal := from.(format.DecimalType)
		if !isDecimal || from.Scale != to.Scale || from.Precision > to.Precision {
			return nil, false
		}
		if alike {
			return nil, true
		}
		return f.decimalWidener(other)
	}
	if !reflect.DeepEqual(from, to) {
		return nil, false
	}
	if other.Type.V == format.Float && f.Type.V == format.Double {
		return widenNumbers[float32, float64], true
	}
	return nil, alike
}

func widthOf(leaf *format.SchemaElement) int {
	switch leaf.Type.V {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.FixedLenByteArray:
		return int(leaf.TypeLength.V)
	}
	return 0
}

// annotationOf says what a leaf's values mean, in one way for the several that writers have.
func annotationOf(leaf *format.SchemaElement) any {
	switch logical := leaf.LogicalType.Value.(type) {
	case nil:
	case *format.IntType:
		return *logical
	case *format.DecimalType:
		return *logical
	case *format.StringType:
		return deprecated.UTF8
	case *format.JsonType:
		return deprecated.Json
	case *format.DateType:
		return deprecated.Date
	default:
		return logical
	}
	switch converted := leaf.ConvertedType.V; {
	case !leaf.ConvertedType.Valid && (leaf.Type.V == format.Int32 || leaf.Type.V == format.Int64):
		return format.IntType{BitWidth: int8(8 * widthOf(leaf)), IsSigned: true}
	case !leaf.ConvertedType.Valid:
		return nil
	case converted >= deprecated.Uint8 && converted <= deprecated.Uint64:
		return format.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	case converted >= deprecated.Int8 && converted <= deprecated.Int64:
		return format.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	case converted == deprecated.Decimal:
		return format.DecimalType{Precision: leaf.Precision.V, Scale: leaf.Scale.V}
	}
	return leaf.ConvertedType.V
}

func widenNumbers[From int32 | uint32 | float32, To int64 | uint64 | float64](data, values []byte) ([]byte, error) {
	narrow := as[From](values)
	added := extend[To](&data, len(narrow))
	for i, value := range narrow {
		added[i] = To(value)
	}
	return data, nil
}

// decimalWidener reads decimals from integers, or from as few bytes as their digits need, which is how Arrow stores them.
func (f *field) decimalWidener(other *format.SchemaElement) (_ widener, readable bool) {
	width, physical := widthOf(other), other.Type.V
	if physical == format.Boolean || physical == format.Float || physical == format.Double || width <= 0 || width > 16 {
		return nil, false
	}
	return func(data, values []byte) ([]byte, error) {
		for ; len(values) > 0; values = values[width:] {
			high, low := int128(values[:width], physical)
			switch {
			case f.width == 16:
				data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(high)), uint64(low))
			case high != low>>63 || (f.width == 4 && low != int64(int32(low))):
				return nil, errors.New("a decimal has more digits than its type")
			case f.width == 8:
				data = littleEndian.AppendUint64(data, uint64(low))
			default:
				data = littleEndian.AppendUint32(data, uint32(low))
			}
		}
		return data, nil
	}, true
}

func int128(value []byte, physical format.Type) (high, low int64) {
	switch physical {
	case format.Int32:
		low = int64(int32(littleEndian.Uint32(value)))
	case format.Int64:
		low = int64(littleEndian.Uint64(value))
	default:
		low = int64(int8(value[0]))
		high = low >> 63
		for _, next := range value[1:] {
			high, low = high<<8|int64(uint64(low)>>56), low<<8|int64(next)
		}
		return high, low
	}
	return low >> 63, low
}
