package export

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/valuetext"
)

// convertPartitioning keeps the keys that Iceberg has an equal for. DuckLake's month is of any year, so it needs its year beside it.
func (x *exporter) convertPartitioning() {
	keys := catalog.PartitioningAt(x.partitionings, x.snapshot).Keys
	for _, key := range keys {
		at := slices.IndexFunc(x.stored, func(c catalog.Column) bool { return c.ID == key.ColumnID })
		if at < 0 {
			continue
		}
		column, transform := x.stored[at], strings.NewReplacer("(", "[", ")", "]").Replace(key.Transform)
		unit, finest := timeUnit(keys, key), finestTimeUnit(keys, column)
		switch {
		case unit >= 0 && unit < finest: // Iceberg takes one unit for a column, and the finest tells the others
		case unit >= 0 && unit == finest:
			x.addField(column, metadata.CalendarParts[unit])
		case transform == "identity" && keepsIdentity(column),
			strings.HasPrefix(transform, "bucket") && slices.Contains(metadata.SameBuckets, x.columns[at].Type):
			x.addField(column, transform)
		default:
			x.note("partitioning by %s(%s) is dropped; statistics still prune", key.Transform, column.Name)
		}
	}
}

// timeUnit returns the position in [metadata.CalendarParts] of the Iceberg transform that a key amounts to, or -1.
func timeUnit(keys []catalog.PartitionKey, key catalog.PartitionKey) int {
	name, sinceEpoch := strings.CutPrefix(key.Transform, "epoch_")
	unit := slices.Index(metadata.CalendarParts, name)
	if !sinceEpoch && unit >= calendarRun(keys, key.ColumnID) {
		return -1
	}
	return unit
}

// finestTimeUnit is the highest [timeUnit] of a column's keys. A date has no hours.
func finestTimeUnit(keys []catalog.PartitionKey, column catalog.Column) int {
	finest := -1
	for _, key := range keys {
		hourOfDate := column.Type == "date" && strings.HasSuffix(key.Transform, "hour")
		if key.ColumnID == column.ID && !hourOfDate {
			finest = max(finest, timeUnit(keys, key))
		}
	}
	return finest
}

// calendarRun returns how many of the calendar's parts, from the year on, a column is partitioned by.
func calendarRun(keys []catalog.PartitionKey, column int64) int {
	for i, part := range metadata.CalendarParts {
		if !slices.Contains(keys, catalog.PartitionKey{ColumnID: column, Transform: part}) {
			return i
		}
	}
	return len(metadata.CalendarParts)
}

func keepsIdentity(column catalog.Column) bool {
	// A manifest's Avro schema would leave out a scale of zero, without which pyiceberg cannot read it.
	wholeDecimal := footer.Family(column.Type) == "decimal" && valuetext.Scale(column.Type) == 0
	return !wholeDecimal && column.Children == nil && !slices.Contains([]string{"blob", "time", "uuid", "float32", "float64"}, column.Type)
}

var notInAvroName = regexp.MustCompile(`^\d|[^A-Za-z0-9_]`)

// addField names a partition field so that Avro allows it, and no other field or column has the name.
func (x *exporter) addField(column catalog.Column, transform string) {
	if slices.ContainsFunc(x.fields, func(f metadata.SpecField) bool { return f.SourceID == column.ID && f.Transform == transform }) {
		return
	}
	name := fmt.Sprint(transform[:3], "_", column.ID)
	if transform == "identity" {
		name = notInAvroName.ReplaceAllStringFunc(column.Name, func(text string) string { return fmt.Sprintf("_x%X", []rune(text)[0]) })
	}
	taken := func() bool {
		ofField := slices.ContainsFunc(x.fields, func(f metadata.SpecField) bool { return engine.SameName(f.Name, name) })
		return ofField || slices.ContainsFunc(x.stored, func(c catalog.Column) bool {
			return engine.SameName(c.Name, name) && (c.ID != column.ID || transform != "identity")
		})
	}
	for taken() {
		name += "_"
	}
	x.fields = append(x.fields, metadata.SpecField{Name: name, SourceID: column.ID, Transform: transform})
}

// evolveSpec makes the table's partitioning the default spec. A field keeps the id that it has in any earlier spec.
func (x *exporter) evolveSpec(m *writtenMetadata) error {
	type key struct {
		source    int
		transform string
	}
	ids := map[key]int{}
	for _, s := range m.Specs {
		for i := range s.NumFields() {
			f := s.Field(i)
			ids[key{f.SourceIDs[0], f.Transform.String()}] = f.FieldID
			m.LastPartitionID = max(m.LastPartitionID, f.FieldID)
		}
	}
	fields := make([]ice.PartitionField, len(x.fields))
	for i, f := range x.fields {
		transform, err := ice.ParseTransform(f.Transform)
		if err != nil {
			return err
		}
		id, known := ids[key{int(f.SourceID), transform.String()}]
		if !known {
			m.LastPartitionID++
			id = m.LastPartitionID
		}
		fields[i] = ice.PartitionField{SourceIDs: []int{int(f.SourceID)}, FieldID: id, Name: f.Name, Transform: transform}
	}
	m.SpecID = slices.IndexFunc(m.Specs, func(s ice.PartitionSpec) bool { return s.Equals(ice.NewPartitionSpecID(s.ID(), fields...)) })
	if m.SpecID < 0 {
		m.SpecID = len(m.Specs)
		m.Specs = append(m.Specs, ice.NewPartitionSpecID(m.SpecID, fields...))
	}
	return nil
}

// partitionOf returns a file's partition, if all its rows are known to be in one. Times come from its
// bounds, since the lake's own calendar values are in each writer's time zone.
func (x *exporter) partitionOf(f *exportFile, spec ice.PartitionSpec) (map[int]any, bool) {
	values := map[int]any{}
	for i, field := range x.fields {
		id, transform := spec.Field(i).FieldID, spec.Field(i).Transform
		if strings.HasPrefix(field.Transform, "bucket") {
			bucket, known := x.bucketOf(f, field)
			if !known {
				return nil, false
			}
			values[id] = bucket
			continue
		}
		at := slices.IndexFunc(f.footer.Fields, func(stored footer.Field) bool { return stored.ID.V == field.SourceID })
		if at < 0 || f.footer.Fields[at].Stats == nil {
			return nil, false
		}
		stats := f.footer.Fields[at].Stats
		values[id] = nil
		if stats.Nulls.Valid && stats.Nulls.V == f.footer.Rows {
			continue
		}
		kind, _ := x.schema.FindTypeByID(int(field.SourceID))
		low, high := literal(stats.Min, kind), literal(stats.Max, kind)
		if !stats.Nulls.Valid || stats.Nulls.V > 0 || low == nil || high == nil {
			return nil, false
		}
		from := transform.Apply(ice.Optional[ice.Literal]{Val: low, Valid: true})
		to := transform.Apply(ice.Optional[ice.Literal]{Val: high, Valid: true})
		if !from.Valid || !to.Valid || !from.Val.Equals(to.Val) {
			return nil, false
		}
		values[id] = from.Val.Any()
	}
	return values, true
}

func (x *exporter) bucketOf(f *exportFile, field metadata.SpecField) (any, bool) {
	key := catalog.PartitionKey{ColumnID: field.SourceID, Transform: strings.NewReplacer("[", "(", "]", ")").Replace(field.Transform)}
	for _, p := range x.partitionings {
		if at := slices.Index(p.Keys, key); at >= 0 && at < len(f.source.PartitionValues) && f.source.PartitionID == catalog.Some(p.ID) {
			// The extension may put NULL in a bucket, where Iceberg gives it a partition of its own.
			stored := slices.IndexFunc(f.footer.Fields, func(stored footer.Field) bool { return stored.ID.V == field.SourceID })
			whole := stored >= 0 && f.footer.Fields[stored].Stats != nil && f.footer.Fields[stored].Stats.Nulls == catalog.Some(0)
			// A promotion may have changed how the column is hashed.
			sameHash := catalog.BucketsOf(p, x.history.At(f.source.Begin))[at] == catalog.BucketsOf(p, x.columns)[at]
			bucket, err := strconv.ParseInt(f.source.PartitionValues[at].String, 10, 32)
			return int32(bucket), err == nil && whole && sameHash
		}
	}
	return nil, false
}
