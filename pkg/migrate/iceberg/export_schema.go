package iceberg

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/problem"
)

var (
	// widerTypes hold every value of the types that Iceberg lacks.
	widerTypes = map[string]string{
		"int8": "int32", "int16": "int32", "uint8": "int32", "uint16": "int32", "uint32": "int64", "uint64": "decimal(20,0)",
		"timestamp_s": "timestamp", "timestamp_ms": "timestamp", "timestamp_us": "timestamp", "json": "varchar",
	}
	icebergTypes = map[string]ice.Type{
		"boolean": ice.PrimitiveTypes.Bool, "int32": ice.PrimitiveTypes.Int32, "int64": ice.PrimitiveTypes.Int64,
		"float32": ice.PrimitiveTypes.Float32, "float64": ice.PrimitiveTypes.Float64, "date": ice.PrimitiveTypes.Date, "time": ice.PrimitiveTypes.Time,
		"timestamp": ice.PrimitiveTypes.Timestamp, "timestamptz": ice.PrimitiveTypes.TimestampTz,
		"varchar": ice.PrimitiveTypes.String, "blob": ice.PrimitiveTypes.Binary, "uuid": ice.PrimitiveTypes.UUID,
	}
	// promotions are what Iceberg's readers apply to a file's types.
	promotions = []string{"int8 int32", "int16 int32", "int8 int64", "int16 int64", "int32 int64", "float32 float64"}
)

func digestOf(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// definition changes with anything of the table but its files.
func (x *exporter) definition() string {
	schema, _ := json.Marshal(x.schema.Fields()) // built from valid types
	return digestOf(fmt.Sprint(string(schema), x.fields, x.comments[catalog.WholeTable]))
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
		if c.Type = strings.ReplaceAll(strings.ToLower(c.Type), " ", ""); widerTypes[c.Type] != "" {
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
		stored, fields = append(stored, c), append(fields, field)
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
		} else if at < 0 {
			continue
		}
		f := fields[at]
		sameScale := footer.Family(f.Type) == "decimal" && footer.Family(c.Type) == "decimal" && scaleOf(f.Type) == scaleOf(c.Type)
		if f.Type != c.Type && !sameScale && !slices.Contains(promotions, f.Type+" "+c.Type) {
			return c.Name
		}
		if name := misread(f.Children, c.Children); name != "" {
			return name
		}
	}
	return ""
}

// convertPartitioning keeps the keys that Iceberg has an equal for. DuckLake's month is of any year, so it needs its year beside it.
func (x *exporter) convertPartitioning() {
	keys := catalog.PartitioningAt(x.partitionings, x.Snapshot).Keys
	for _, key := range keys {
		at := slices.IndexFunc(x.stored, func(c catalog.Column) bool { return c.ID == key.ColumnID })
		if at < 0 {
			continue
		}
		column, transform := x.stored[at], strings.NewReplacer("(", "[", ")", "]").Replace(key.Transform)
		run := 0 // how many of the calendar's parts, from the year on, the column is partitioned by
		for run < len(calendarParts) && slices.Contains(keys, catalog.PartitionKey{ColumnID: column.ID, Transform: calendarParts[run]}) {
			run++
		}
		switch part := slices.Index(calendarParts, transform); {
		case part >= 0 && part < run-1:
		case part >= 0 && part == run-1 && (transform != "hour" || column.Type != "date"),
			transform == "identity" && !slices.Contains([]string{"blob", "time", "uuid", "float32", "float64"}, column.Type) && column.Children == nil,
			strings.HasPrefix(transform, "bucket") && slices.Contains(sameBuckets, x.columns[at].Type):
			x.fields = append(x.fields, specField{Name: fmt.Sprint(transform[:3], "_", column.ID), SourceID: column.ID, Transform: transform})
			if transform == "identity" {
				x.fields[len(x.fields)-1].Name = column.Name
			}
		default:
			x.note("partitioning by %s(%s) is dropped; statistics still prune", key.Transform, column.Name)
		}
	}
}

// literal reads a footer's bound as a value of an Iceberg type, or returns nil.
func literal(bound sql.NullString, kind ice.Type) ice.Literal {
	if !catalog.StorableBound(bound).Valid {
		return nil
	}
	text := bound.String
	switch kind.(type) {
	case ice.BooleanType:
		text = strconv.FormatBool(text == "1")
	case ice.TimestampType, ice.TimestampTzType:
		t, err := time.Parse(time.DateTime, strings.TrimSuffix(text, "+00"))
		if err != nil {
			return nil
		}
		return ice.NewLiteral(ice.Timestamp(t.UnixMicro()))
	}
	value, err := ice.NewLiteral(text).To(kind)
	if err != nil {
		return nil
	}
	return value
}

// partitionOf returns a file's partition, if all its rows are known to be in one. Times come from its
// bounds, since the lake's own calendar values are in each writer's time zone.
func (x *exporter) partitionOf(f *exportFile, spec ice.PartitionSpec) (map[int]any, bool) {
	values := map[int]any{}
	for i, field := range x.fields {
		id, transform := spec.Field(i).FieldID, spec.Field(i).Transform
		if strings.HasPrefix(field.Transform, "bucket") {
			var ok bool
			if values[id], ok = x.bucketOf(f, field); !ok {
				return nil, false
			}
			continue
		}
		at := slices.IndexFunc(f.footer.Fields, func(stored footer.Field) bool { return stored.ID.V == field.SourceID })
		if at < 0 || f.footer.Fields[at].Stats == nil {
			return nil, false
		}
		stats := f.footer.Fields[at].Stats
		if values[id] = nil; stats.Nulls.Valid && stats.Nulls.V == f.footer.Rows {
			continue
		}
		kind, _ := x.schema.FindTypeByID(int(field.SourceID))
		low, high := literal(stats.Min, kind), literal(stats.Max, kind)
		if !stats.Nulls.Valid || stats.Nulls.V > 0 || low == nil || high == nil {
			return nil, false
		}
		from, to := transform.Apply(ice.Optional[ice.Literal]{Val: low, Valid: true}), transform.Apply(ice.Optional[ice.Literal]{Val: high, Valid: true})
		if !from.Valid || !to.Valid || !from.Val.Equals(to.Val) {
			return nil, false
		}
		values[id] = from.Val.Any()
	}
	return values, true
}

func (x *exporter) bucketOf(f *exportFile, field specField) (any, bool) {
	key := catalog.PartitionKey{ColumnID: field.SourceID, Transform: strings.NewReplacer("[", "(", "]", ")").Replace(field.Transform)}
	for _, p := range x.partitionings {
		if at := slices.Index(p.Keys, key); at >= 0 && at < len(f.source.PartitionValues) && f.source.PartitionID == catalog.Some(p.ID) {
			// The extension may put NULL in a bucket, where Iceberg gives it a partition of its own.
			stored := slices.IndexFunc(f.footer.Fields, func(stored footer.Field) bool { return stored.ID.V == field.SourceID })
			whole := stored >= 0 && f.footer.Fields[stored].Stats != nil && f.footer.Fields[stored].Stats.Nulls == catalog.Some(0)
			bucket, err := strconv.ParseInt(f.source.PartitionValues[at].String, 10, 32)
			return int32(bucket), err == nil && whole
		}
	}
	return nil, false
}

// addMetrics gives a manifest's entry the statistics of the file's top-level columns.
func (x *exporter) addMetrics(entry *ice.DataFileBuilder, meta *footer.Footer) {
	sizes, values, nulls := map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, f := range meta.Fields {
		id := int(f.ID.V)
		kind, known := x.schema.FindTypeByID(id)
		if !known || f.Stats == nil {
			continue
		}
		if sizes[id], values[id] = f.Stats.Size, meta.Rows; f.Stats.Nulls.Valid {
			nulls[id] = f.Stats.Nulls.V
		}
		if low, high := literal(f.Stats.Min, kind), literal(f.Stats.Max, kind); low != nil && high != nil {
			from, errLow := low.MarshalBinary()
			to, errHigh := high.MarshalBinary()
			if errLow == nil && errHigh == nil {
				lower[id], upper[id] = from, to
			}
		}
	}
	entry.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).LowerBoundValues(lower).UpperBoundValues(upper)
}
