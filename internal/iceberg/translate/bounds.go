package translate

import (
	"database/sql"
	"math"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
)

// stats has those of the file's top-level columns, by id.
func (f *File) stats() map[int64]*footer.Stats {
	byID := make(map[int64]*footer.Stats, len(f.fit.fields))
	for i, stats := range f.stored.stats() {
		if stats != nil {
			byID[f.fit.fields[i].ID.V] = stats
		}
	}
	return byID
}

// addMetrics gives a manifest's entry the statistics of the file's top-level columns.
func (f *File) addMetrics(entry *ice.DataFileBuilder) {
	sizes, values, nulls := map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for column, stats := range f.stats() {
		id, kind := int(column), f.shape.lastingType(column)
		if kind == nil {
			continue
		}
		sizes[id], values[id] = stats.Size, f.stored.rows
		if stats.Nulls.Valid {
			nulls[id] = stats.Nulls.V
		}
		if low, high := literal(stats.Min, kind), literal(stats.Max, kind); low != nil && high != nil {
			from, errLow := signedZero(low, -1).MarshalBinary()
			to, errHigh := signedZero(high, +1).MarshalBinary()
			if errLow == nil && errHigh == nil {
				lower[id], upper[id] = from, to
			}
		}
	}
	entry.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).LowerBoundValues(lower).UpperBoundValues(upper)
}

// signedZero gives a bound of zero the sign that covers both zeros. Iceberg orders them, and Parquet does not.
func signedZero(bound ice.Literal, sign float64) ice.Literal {
	switch bound.Any() {
	case float32(0):
		return ice.NewLiteral(float32(math.Copysign(0, sign)))
	case float64(0):
		return ice.NewLiteral(math.Copysign(0, sign))
	}
	return bound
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
	case nil, ice.BinaryType, ice.FixedType, ice.TimestampNsType:
		return nil
	case ice.TimestampType, ice.TimestampTzType:
		t, err := time.Parse(time.DateTime, strings.TrimSuffix(text, "+00"))
		if err != nil {
			return nil
		}
		return ice.NewLiteral(ice.Timestamp(t.UnixMicro()))
	}
	value, err := ice.NewLiteral(text).To(kind)
	if err != nil || (strings.HasSuffix(text, "nan") && !kind.Equals(ice.PrimitiveTypes.String)) {
		return nil
	}
	return value
}
