package native

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/footer"
)

// field is a column as Parquet stores it.
type field struct {
	format.SchemaElement
	// width is the bytes of a value, or 0 if each starts with its length.
	width   int
	compare func(a, b []byte) int
	text    bool // values must be UTF-8
}

var (
	littleEndian = binary.LittleEndian

	rowIDs, _    = fieldOf(Column{ID: RowIDField, Name: RowIDColumn, Type: "int64"})
	snapshots, _ = fieldOf(Column{ID: SnapshotField, Name: SnapshotColumn, Type: "int64"})
)

// fieldOf gives a column the schema element that DuckDB would.
func fieldOf(column Column) (field, bool) {
	f, ok := fieldOfType(strings.ToLower(column.Type))
	f.Name = column.Name
	f.FieldID = int32(column.ID)
	f.RepetitionType = thrift.New(format.Optional)
	return f, ok && column.ID > 0 && column.ID <= math.MaxInt32
}

var integerTypes = map[string]deprecated.ConvertedType{
	"int8": deprecated.Int8, "int16": deprecated.Int16, "int32": deprecated.Int32, "int64": deprecated.Int64,
	"uint8": deprecated.Uint8, "uint16": deprecated.Uint16, "uint32": deprecated.Uint32, "uint64": deprecated.Uint64,
}

func fieldOfType(kind string) (field, bool) {
	millis := format.TimeUnit{Value: &format.MilliSeconds{}}
	micros := format.TimeUnit{Value: &format.MicroSeconds{}}
	nanos := format.TimeUnit{Value: &format.NanoSeconds{}}
	switch kind {
	case "boolean":
		return physicalField(format.Boolean, 1, bytes.Compare), true
	case "int8", "int16", "int32":
		return int32Field().converted(integerTypes[kind]), true
	case "int64":
		return int64Field().converted(integerTypes[kind]), true
	case "uint8", "uint16", "uint32":
		return physicalField(format.Int32, 4, compareBy(littleEndian.Uint32)).converted(integerTypes[kind]), true
	case "uint64":
		return physicalField(format.Int64, 8, compareBy(littleEndian.Uint64)).converted(integerTypes[kind]), true
	case "float32":
		return physicalField(format.Float, 4, compareBy(footer.Float)), true
	case "float64":
		return physicalField(format.Double, 8, compareBy(footer.Float)), true
	case "blob":
		return physicalField(format.ByteArray, 0, bytes.Compare), true
	case "varchar":
		return textField().converted(deprecated.UTF8), true
	case "json":
		return textField().converted(deprecated.Json).logical(&format.JsonType{}), true
	case "uuid":
		return physicalField(format.FixedLenByteArray, 16, bytes.Compare).logical(&format.UUIDType{}), true
	case "date":
		return int32Field().converted(deprecated.Date), true
	case "time":
		return int64Field().converted(deprecated.TimeMicros).logical(&format.TimeType{Unit: micros}), true
	case "timestamp", "timestamp_us", "timestamptz":
		logical := &format.TimestampType{IsAdjustedToUTC: kind == "timestamptz", Unit: micros}
		return int64Field().converted(deprecated.TimestampMicros).logical(logical), true
	case "timestamp_ms":
		return int64Field().converted(deprecated.TimestampMillis).logical(&format.TimestampType{Unit: millis}), true
	case "timestamp_ns":
		return int64Field().logical(&format.TimestampType{Unit: nanos}), true
	}
	return decimalField(kind)
}

func decimalField(kind string) (field, bool) {
	var precision, scale int32
	if _, err := fmt.Sscanf(kind, "decimal(%d,%d)", &precision, &scale); err != nil {
		return field{}, false
	}
	f := int32Field()
	if precision > 18 {
		f = physicalField(format.FixedLenByteArray, 16, compareSignedBigEndian)
	} else if precision > 9 {
		f = int64Field()
	}
	f.Precision = thrift.New(precision)
	f.Scale = thrift.New(scale)
	return f.converted(deprecated.Decimal).logical(&format.DecimalType{Precision: precision, Scale: scale}), true
}

func compareSignedBigEndian(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

func physicalField(physical format.Type, width int, compare func(a, b []byte) int) field {
	f := field{width: width, compare: compare}
	f.Type = thrift.New(physical)
	if physical == format.FixedLenByteArray {
		f.TypeLength = thrift.New(int32(width))
	}
	return f
}

func int32Field() field {
	return physicalField(format.Int32, 4, func(a, b []byte) int {
		return cmp.Compare(int32(littleEndian.Uint32(a)), int32(littleEndian.Uint32(b)))
	})
}

func int64Field() field {
	return physicalField(format.Int64, 8, func(a, b []byte) int {
		return cmp.Compare(int64(littleEndian.Uint64(a)), int64(littleEndian.Uint64(b)))
	})
}

func textField() field {
	f := physicalField(format.ByteArray, 0, bytes.Compare)
	f.text = true
	return f
}

func (f field) converted(as deprecated.ConvertedType) field {
	f.ConvertedType = thrift.New(as)
	return f
}

func (f field) logical(as format.LogicalTypeValue) field {
	f.LogicalType.Value = as
	return f
}

func compareBy[T cmp.Ordered](read func([]byte) T) func(a, b []byte) int {
	return func(a, b []byte) int { return cmp.Compare(read(a), read(b)) }
}

func (f *field) isFloat() bool { return f.Type.V == format.Float || f.Type.V == format.Double }

// matches reports whether another file stores the column in the same way, under whatever name.
func (f *field) matches(other *format.SchemaElement) bool {
	return f.Type == other.Type && f.TypeLength == other.TypeLength && f.RepetitionType == other.RepetitionType &&
		f.ConvertedType == other.ConvertedType && f.Precision == other.Precision && f.Scale == other.Scale &&
		reflect.DeepEqual(f.LogicalType.Value, other.LogicalType.Value)
}
