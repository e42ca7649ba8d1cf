package native

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// field is a leaf of a column, as Parquet stores it.
type field struct {
	format.SchemaElement
	// width is the bytes of a value, or 0 if each starts with its length.
	width int
	order order
	text  bool // values must be UTF-8

	// path has the elements from the column down to the leaf, and names their names.
	path                         []format.SchemaElement
	names                        []string
	maxDefinition, maxRepetition byte
	// ownStorage is how the files that are written here store it.
	ownStorage storage
	// hasDefault means that a file without the column does not read as NULL.
	hasDefault bool
}

// order is how stored values compare.
type order int

const (
	signed order = iota
	unsigned
	floats
	unsignedBytes
	signedBytes
)

func (o order) isOfBytes() bool { return o == unsignedBytes || o == signedBytes }

var littleEndian = binary.LittleEndian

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
		return physicalField(format.Boolean, 1, unsignedBytes), true
	case "int8", "int16", "int32":
		return int32Field().converted(integerTypes[kind]), true
	case "int64":
		return int64Field().converted(integerTypes[kind]), true
	case "uint8", "uint16", "uint32":
		return physicalField(format.Int32, 4, unsigned).converted(integerTypes[kind]), true
	case "uint64":
		return physicalField(format.Int64, 8, unsigned).converted(integerTypes[kind]), true
	case "float32":
		return physicalField(format.Float, 4, floats), true
	case "float64":
		return physicalField(format.Double, 8, floats), true
	case "blob":
		return physicalField(format.ByteArray, 0, unsignedBytes), true
	case "varchar":
		return textField().converted(deprecated.UTF8), true
	case "json":
		return textField().converted(deprecated.Json).logical(&format.JsonType{}), true
	case "uuid":
		return physicalField(format.FixedLenByteArray, 16, unsignedBytes).logical(&format.UUIDType{}), true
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
		f = physicalField(format.FixedLenByteArray, 16, signedBytes)
	} else if precision > 9 {
		f = int64Field()
	}
	f.Precision = thrift.New(precision)
	f.Scale = thrift.New(scale)
	return f.converted(deprecated.Decimal).logical(&format.DecimalType{Precision: precision, Scale: scale}), true
}

func physicalField(physical format.Type, width int, by order) field {
	f := field{width: width, order: by}
	f.Type = thrift.New(physical)
	if physical == format.FixedLenByteArray {
		f.TypeLength = thrift.New(int32(width))
	}
	return f
}

func int32Field() field { return physicalField(format.Int32, 4, signed) }

func int64Field() field { return physicalField(format.Int64, 8, signed) }

func textField() field {
	f := physicalField(format.ByteArray, 0, unsignedBytes)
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
