package export

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/valuetext"
)

var (
	// widerTypes hold every value of the types that Iceberg lacks.
	widerTypes = map[string]string{
		"int8": "int32", "int16": "int32", "uint8": "int32", "uint16": "int32", "uint32": "int64", "uint64": "decimal(20,0)",
		"timestamp_s": "timestamp", "timestamp_ms": "timestamp", "timestamp_us": "timestamp", "json": "varchar", "null": "int32",
	}
	icebergTypes = map[string]ice.Type{
		"boolean": ice.PrimitiveTypes.Bool, "int32": ice.PrimitiveTypes.Int32, "int64": ice.PrimitiveTypes.Int64,
		"float32": ice.PrimitiveTypes.Float32, "float64": ice.PrimitiveTypes.Float64,
		"date": ice.PrimitiveTypes.Date, "time": ice.PrimitiveTypes.Time,
		"timestamp": ice.PrimitiveTypes.Timestamp, "timestamptz": ice.PrimitiveTypes.TimestampTz,
		"varchar": ice.PrimitiveTypes.String, "blob": ice.PrimitiveTypes.Binary, "uuid": ice.PrimitiveTypes.UUID,
	}
	// promotions are what Iceberg's readers apply to a file's types.
	promotions = []string{"int8 int32", "int16 int32", "int8 int64", "int16 int64", "int32 int64", "float32 float64"}
)

// definition changes with anything of the table but its files.
func (x *exporter) definition() string {
	schema, _ := json.Marshal(x.schema.Fields()) // built from valid types
	return foreign.Digest(fmt.Sprint(string(schema), x.fields, x.comments[catalog.WholeTable]))
}

// defaults changes with what a copy holds in the columns that its file lacks.
func (x *exporter) defaults() (text string) {
	for _, c := range catalog.Flatten(x.columns) {
		if c.InitialDefault.Valid {
			text += fmt.Sprintf(" %d=%q", c.ID, c.InitialDefault.String)
		}
	}
	return text
}

func (x *exporter) convertSchema() error {
	var fields []ice.NestedField
	var err error
	if x.stored, fields, err = x.convertColumns(x.columns); err != nil {
		return err
	}
	for i, c := range x.columns {
		fields[i].Required, fields[i].Doc = !c.Nullable, x.comments[c.ID]
	}
	x.schema = ice.NewSchema(0, fields...)
	return nil
}

func (x *exporter) convertColumns(columns []catalog.Column) (stored []catalog.Column, fields []ice.NestedField, err error) {
	for _, c := range columns {
		var inner []ice.NestedField
		if c.Children, inner, err = x.convertColumns(c.Children); err != nil {
			return nil, nil, err
		}
		c.Type = strings.ReplaceAll(strings.ToLower(c.Type), " ", "")
		if widerTypes[c.Type] != "" {
			x.note("column %q of type %s becomes %s", c.Name, c.Type, widerTypes[c.Type])
			c.Type = widerTypes[c.Type]
		}
		field := ice.NestedField{ID: int(c.ID), Name: c.Name, Type: icebergTypes[c.Type]}
		var precision, scale int
		switch _, notDecimal := fmt.Sscanf(c.Type, "decimal(%d,%d)", &precision, &scale); {
		case notDecimal == nil:
			field.Type = ice.DecimalTypeOf(precision, scale)
		case c.Type == "struct":
			field.Type = &ice.StructType{FieldList: inner}
		case c.Type == "list":
			field.Type = &ice.ListType{ElementID: inner[0].ID, Element: inner[0].Type}
		case c.Type == "map":
			field.Type = &ice.MapType{KeyID: inner[0].ID, KeyType: inner[0].Type, ValueID: inner[1].ID, ValueType: inner[1].Type}
		case field.Type == nil:
			return nil, nil, problem.New("column %q has type %s, which Iceberg's format 2 has no equal for", c.Name, c.Type).
				Hint("export a copy of the table in which the column is converted")
		}
		stored = append(stored, c)
		fields = append(fields, field)
	}
	return stored, fields, nil
}

// misread names a column that Iceberg, which has no defaults in format 2 and few casts, would not read from the fields as the lake does.
func misread(fields []footer.Field, columns []catalog.Column) string {
	if at := slices.IndexFunc(fields, func(f footer.Field) bool { return !f.ID.Valid }); at >= 0 {
		return fields[at].Name
	}
	for _, c := range columns {
		at := slices.IndexFunc(fields, func(f footer.Field) bool { return f.ID.V == c.ID })
		if at < 0 && (c.InitialDefault.Valid || !c.Nullable) {
			return c.Name
		}
		if at < 0 {
			continue
		}
		f := fields[at]
		decimals := footer.Family(f.Type) == "decimal" && footer.Family(c.Type) == "decimal"
		sameScale := decimals && valuetext.Scale(f.Type) == valuetext.Scale(c.Type)
		if f.Type != c.Type && !sameScale && !slices.Contains(promotions, f.Type+" "+c.Type) {
			return c.Name
		}
		otherUnit := f.Unit != 0 && f.Unit != time.Microsecond
		// Rows that are deleted may be older than a NOT NULL.
		holdsNull := f.Stats != nil && f.Stats.Nulls.Valid && f.Stats.Nulls.V > 0
		if otherUnit || f.Irregular || holdsNull && !c.Nullable {
			return c.Name
		}
		if name := misread(f.Children, c.Children); name != "" {
			return name
		}
	}
	return ""
}
