package translate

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
func (s *Shape) convertPartitioning(keys []catalog.PartitionKey) {
	for _, key := range keys {
		at := slices.IndexFunc(s.Stored, func(c catalog.Column) bool { return c.ID == key.ColumnID })
		if at < 0 || s.lastingType(key.ColumnID) == nil {
			continue
		}
		column, transform := s.Stored[at], strings.NewReplacer("(", "[", ")", "]").Replace(key.Transform)
		unit, finest := timeUnit(keys, key), finestTimeUnit(keys, column)
		switch {
		case unit >= 0 && unit < finest: // Iceberg takes one unit for a column, and the finest tells the others
		case unit >= 0 && unit == finest && column.Type != "timestamp_ns":
			s.fields = s.withField(s.fields, column.ID, metadata.CalendarParts[unit])
		case transform == "identity" && keepsIdentity(column),
			strings.HasPrefix(transform, "bucket") && slices.Contains(metadata.SameBuckets, s.columns[at].Type):
			s.fields = s.withField(s.fields, column.ID, transform)
		default:
			s.note("partitioning by %s(%s) is dropped; statistics still prune", key.Transform, column.Name)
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
	others := []string{"blob", "time", "uuid", "float32", "float64", "interval", "geometry", "timestamp_ns", "variant"}
	return !wholeDecimal && column.Children == nil && !slices.Contains(others, column.Type)
}

var notInAvroName = regexp.MustCompile(`^\d|[^A-Za-z0-9_]`)

// withField adds a partition field, and names it so that Avro allows it, and no other field or column has the name.
func (s *Shape) withField(fields []metadata.SpecField, column int64, transform string) []metadata.SpecField {
	if slices.ContainsFunc(fields, func(f metadata.SpecField) bool { return f.SourceID == column && f.Transform == transform }) {
		return fields
	}
	name := fmt.Sprint(transform[:3], "_", column)
	if transform == "identity" {
		source, _ := s.present.Schema.FindFieldByID(int(column))
		name = notInAvroName.ReplaceAllStringFunc(source.Name, func(text string) string { return fmt.Sprintf("_x%X", []rune(text)[0]) })
	}
	taken := func() bool {
		ofField := slices.ContainsFunc(fields, func(f metadata.SpecField) bool { return engine.SameName(f.Name, name) })
		return ofField || slices.ContainsFunc(s.present.Stored, func(c catalog.Column) bool {
			return engine.SameName(c.Name, name) && (c.ID != column || transform != "identity")
		})
	}
	for taken() {
		name += "_"
	}
	return append(slices.Clip(fields), metadata.SpecField{Name: name, SourceID: column, Transform: transform})
}

// partitionOf returns the fields of the spec that a file is listed under, and its value of each. They are the shape's, if all
// its rows are known to be in one of those partitions, and then one for each of its constants.
func (t *Table) partitionOf(f *File) (fields []metadata.SpecField, values []any) {
	fields = f.shape.fields
	var stats map[int64]*footer.Stats
	if len(fields) > 0 {
		stats = f.stats()
	}
	for _, field := range f.shape.fields {
		value, known := t.partitionValue(f, field, stats[field.SourceID])
		if !known {
			fields, values = nil, nil
			break
		}
		values = append(values, value)
	}
	for _, c := range f.fit.lacking {
		fields = f.shape.withField(fields, c.ID, "identity")
		if len(fields) > len(values) {
			value, _ := t.partitionValue(f, fields[len(values)], nil)
			values = append(values, value)
		}
	}
	return fields, values
}

// partitionValue takes times from the file's bounds, since the lake's own calendar values are in each writer's time zone.
func (t *Table) partitionValue(f *File, field metadata.SpecField, stats *footer.Stats) (value any, known bool) {
	low, isConstant := f.constants[field.SourceID]
	high := low
	switch {
	case isConstant && low == nil:
		return nil, true
	case isConstant:
	case stats == nil || !stats.Nulls.Valid:
		return nil, false
	case strings.HasPrefix(field.Transform, "bucket"):
		bucket, known := t.bucketOf(f, field)
		// The extension may put NULL in a bucket, where Iceberg gives it a partition of its own.
		return bucket, known && stats.Nulls.V == 0
	case stats.Nulls.V > 0:
		return nil, stats.Nulls.V == f.stored.rows
	default:
		kind := f.shape.lastingType(field.SourceID)
		low, high = literal(stats.Min, kind), literal(stats.Max, kind)
	}
	transform, err := ice.ParseTransform(field.Transform)
	if err != nil || low == nil || high == nil {
		return nil, false
	}
	from := transform.Apply(ice.Optional[ice.Literal]{Val: low, Valid: true})
	to := transform.Apply(ice.Optional[ice.Literal]{Val: high, Valid: true})
	if !from.Valid || !to.Valid || !from.Val.Equals(to.Val) {
		return nil, false
	}
	return from.Val.Any(), true
}

var inLake = strings.NewReplacer("[", "(", "]", ")")

func (t *Table) bucketOf(f *File, field metadata.SpecField) (int32, bool) {
	key := catalog.PartitionKey{ColumnID: field.SourceID, Transform: inLake.Replace(field.Transform)}
	for _, p := range t.partitionings {
		if at := slices.Index(p.Keys, key); at >= 0 && at < len(f.Source.PartitionValues) && f.Source.PartitionID == catalog.Some(p.ID) {
			// A promotion may have changed how the column is hashed.
			sameHash := catalog.BucketsOf(p, t.history.At(f.Source.Begin))[at] == catalog.BucketsOf(p, f.shape.columns)[at]
			bucket, err := strconv.ParseInt(f.Source.PartitionValues[at].String, 10, 32)
			return int32(bucket), err == nil && sameHash
		}
	}
	return 0, false
}
