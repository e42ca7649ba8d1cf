package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
)

var (
	// standIns are the types in which those that Iceberg lacks are shown. The lake's own files hold a
	// 128-bit integer as a double, a time with a zone in UTC, and one in nanoseconds as text.
	standIns = map[string]string{
		"int8": "int32", "int16": "int32", "uint8": "int32", "uint16": "int32", "uint32": "int64", "uint64": "decimal(20,0)",
		"timestamp_s": "timestamp", "timestamp_ms": "timestamp", "timestamp_us": "timestamp", "json": "varchar", "null": "int32",
		"int128": "float64", "uint128": "float64", "timetz": "time", "time_ns": "varchar", "geometry": "varchar", "interval": "varchar",
	}
	// storedStandIns take their place under [Rules.AsStored].
	storedStandIns = map[string]string{"uint64": "int64", "geometry": "geometry", "interval": "interval"}
	icebergTypes   = map[string]ice.Type{
		"boolean": ice.PrimitiveTypes.Bool, "int32": ice.PrimitiveTypes.Int32, "int64": ice.PrimitiveTypes.Int64,
		"float32": ice.PrimitiveTypes.Float32, "float64": ice.PrimitiveTypes.Float64,
		"date": ice.PrimitiveTypes.Date, "time": ice.PrimitiveTypes.Time,
		"timestamp": ice.PrimitiveTypes.Timestamp, "timestamptz": ice.PrimitiveTypes.TimestampTz,
		"timestamp_ns": ice.PrimitiveTypes.TimestampNs,
		"varchar":      ice.PrimitiveTypes.String, "blob": ice.PrimitiveTypes.Binary, "uuid": ice.PrimitiveTypes.UUID,
		"interval": ice.FixedTypeOf(12), "geometry": ice.PrimitiveTypes.Binary,
		"variant": ice.VariantType{},
	}
	// format3Types need that version of Iceberg's format.
	format3Types = []string{"timestamp_ns", "variant"}
)

func typeOf(c catalog.Column) string { return strings.ReplaceAll(strings.ToLower(c.Type), " ", "") }

func (rules Rules) standIn(columnType string) string {
	if rules.AsStored && storedStandIns[columnType] != "" {
		return storedStandIns[columnType]
	}
	return cmp.Or(standIns[columnType], columnType)
}

// leafType returns nil for a type that Iceberg has no equal for.
func leafType(stored string) ice.Type {
	var precision, scale int
	if _, err := fmt.Sscanf(stored, "decimal(%d,%d)", &precision, &scale); err == nil {
		return ice.DecimalTypeOf(precision, scale)
	}
	return icebergTypes[stored]
}

func isTranslated(column catalog.Column) bool {
	return !slices.ContainsFunc(catalog.Flatten([]catalog.Column{column}), func(c catalog.Column) bool {
		return len(c.Children) == 0 && leafType(Rules{}.standIn(typeOf(c))) == nil
	})
}

// convertColumns returns the columns with the types that copies are written in, and as Iceberg's fields.
func (s *Shape) convertColumns(columns []catalog.Column, rules Rules) (stored []catalog.Column, fields []ice.NestedField, err error) {
	for _, c := range columns {
		var inner []ice.NestedField
		if c.Children, inner, err = s.convertColumns(c.Children, rules); err != nil {
			return nil, nil, err
		}
		// No nested field is required, though the extension records one that is added later as NOT NULL.
		for i := range c.Children {
			c.Children[i].Nullable = true
		}
		c.Type = typeOf(c)
		if standIn := rules.standIn(c.Type); standIn != c.Type {
			s.note("column %q of type %s becomes %s", c.Name, c.Type, standIn)
			c.Type = standIn
		}
		field := ice.NestedField{ID: int(c.ID), Name: c.Name, Type: leafType(c.Type)}
		switch {
		case c.Type == "struct":
			field.Type = &ice.StructType{FieldList: inner}
		case c.Type == "list":
			field.Type = &ice.ListType{ElementID: inner[0].ID, Element: inner[0].Type}
		case c.Type == "map":
			field.Type = &ice.MapType{KeyID: inner[0].ID, KeyType: inner[0].Type, ValueID: inner[1].ID, ValueType: inner[1].Type}
		case field.Type == nil:
			return nil, nil, problem.New("column %q has type %s, which Iceberg has no equal for", c.Name, c.Type).
				Hint("make a copy of the table in which the column is converted").Kind(ErrInexpressible)
		}
		stored = append(stored, c)
		fields = append(fields, field)
	}
	return stored, fields, nil
}

// Evolves reports whether Iceberg lets a field go from one type to another, not looking at nested fields.
func Evolves(from, to ice.Type) bool {
	if _, nested := from.(ice.NestedType); nested {
		return from.Type() == to.Type()
	}
	old, wasDecimal := from.(ice.DecimalType)
	now, isDecimal := to.(ice.DecimalType)
	if wasDecimal && isDecimal {
		return old.Scale() == now.Scale() && old.Precision() <= now.Precision()
	}
	pair := from.Type() + " to " + to.Type()
	return from.Equals(to) || pair == "int to long" || pair == "float to double"
}
