package footer

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/valuetext"
)

// Stats is a column's statistics over all row groups. What is not certain is NULL.
type Stats struct {
	Size int64
	// Entries counts the values and the NULLs.
	Entries  int64
	Nulls    sql.Null[int64]
	Min, Max sql.NullString
	// MinExact and MaxExact say whether a bound is a value of the file.
	MinExact, MaxExact sql.NullBool
	// Prunes says that some row group states a bound, by which a reader may skip it.
	Prunes bool
}

// OfLeaves returns, by field id, the statistics of a file's leaves at any depth. The key is as for [ParseWithKey].
// Writers differ in what they count as a nested NULL, so it is only for files that lakectl has written.
func OfLeaves(encoded []byte, key string) (map[int64]*Stats, error) {
	_, plain, err := unseal(encoded, key)
	if err != nil {
		return nil, err
	}
	meta, err := decode(plain)
	if err != nil {
		return nil, err
	}
	leaves := map[int64]*Stats{}
	var walk func(n node)
	walk = func(n node) {
		if n.children == nil && n.FieldID != nil {
			leaves[int64(*n.FieldID)] = summarise(n, n.leafType(), meta.RowGroups)
		}
		for _, child := range n.children {
			walk(child)
		}
	}
	root, err := (&schemaReader{elements: meta.Schema}).next(0)
	walk(root)
	return leaves, err
}

// ordering compares and spells one type's encoded bounds.
type ordering struct {
	valid   func(raw []byte) bool
	compare func(a, b []byte) int
	text    func(raw []byte) sql.NullString
	cut     bool // writers shorten such bounds, and older ones do not say so
	signed  bool // the deprecated bounds, which always compare as signed numbers, hold too
}

func summarise(n node, columnType string, groups []rowGroup) *Stats {
	stats := &Stats{Nulls: sql.Null[int64]{Valid: true}}
	order, bounded := orderingOf(n, columnType)
	var low, high []byte
	for _, group := range groups {
		if n.column >= len(group.Columns) {
			return nil
		}
		meta := group.Columns[n.column].Meta
		stats.Size += meta.Size
		nulls, from, to := meta.Stats.Nulls, meta.Stats.Min, meta.Stats.Max
		stats.Prunes = stats.Prunes || from != nil || to != nil || meta.Stats.SignedMin != nil || meta.Stats.SignedMax != nil
		// A leaf in a list has an entry for each element, and one for each list that has none.
		entries := max(meta.Entries, group.Rows)
		stats.Entries += entries
		switch {
		case nulls != nil && *nulls >= 0 && *nulls <= entries:
			stats.Nulls.V += *nulls
		case n.Repetition != 0:
			stats.Nulls.Valid = false
		}
		if from == nil && order.signed {
			from, to = meta.Stats.SignedMin, meta.Stats.SignedMax
		}
		if !bounded || group.Rows == 0 || nulls != nil && *nulls == entries {
			continue
		}
		bounded = from != nil && to != nil && order.valid(from) && order.valid(to) && order.compare(from, to) <= 0
		if !bounded {
			continue
		}
		if low == nil || order.compare(from, low) < 0 {
			low = from
			stats.MinExact = order.exactness(meta.Stats.MinExact)
		}
		if high == nil || order.compare(to, high) > 0 {
			high = to
			stats.MaxExact = order.exactness(meta.Stats.MaxExact)
		}
	}
	if len(low) > LongestBound {
		stats.MinExact = sql.NullBool{Valid: true}
	}
	if len(high) > LongestBound {
		stats.MaxExact = sql.NullBool{Valid: true}
	}
	low, high = Shorten(low, high, true)
	if bounded && low != nil {
		stats.Min, stats.Max = order.text(low), order.text(high)
	}
	stats.MinExact.Valid = stats.MinExact.Valid && stats.Min.Valid
	stats.MaxExact.Valid = stats.MaxExact.Valid && stats.Max.Valid
	return stats
}

func (o ordering) exactness(stated *bool) sql.NullBool {
	if stated == nil && !o.cut {
		return sql.NullBool{Bool: true, Valid: true}
	}
	return flag(stated)
}

// orderingOf reports false for the types whose bounds DuckLake does not prune on, or that are not reliable.
func orderingOf(n node, columnType string) (ordering, bool) {
	width := map[int32]int{physicalInt32: 4, physicalFloat: 4, physicalInt64: 8, physicalDouble: 8}[*n.Physical]
	fits := func(raw []byte) bool { return len(raw) == width }
	integers := func(text func(int64) sql.NullString) (ordering, bool) {
		return ordering{
			valid: fits, signed: true,
			compare: func(a, b []byte) int { return cmp.Compare(integer(a), integer(b)) },
			text:    func(raw []byte) sql.NullString { return text(integer(raw)) },
		}, width > 0
	}
	switch family := Family(columnType); family {
	case "boolean":
		return ordering{
			valid:   func(raw []byte) bool { return len(raw) == 1 && raw[0] <= 1 },
			compare: bytes.Compare,
			text:    func(raw []byte) sql.NullString { return valuetext.Of(strconv.Itoa(int(raw[0]))) },
			signed:  true,
		}, true
	case "integer":
		if !strings.HasPrefix(columnType, "u") {
			return integers(func(v int64) sql.NullString { return valuetext.Of(strconv.FormatInt(v, 10)) })
		}
		return ordering{
			valid:   fits,
			compare: func(a, b []byte) int { return cmp.Compare(unsigned(a), unsigned(b)) },
			text:    func(raw []byte) sql.NullString { return valuetext.Of(strconv.FormatUint(unsigned(raw), 10)) },
		}, width > 0
	case "time":
		order, _ := integers(timeText)
		return order, width == 8 && n.unit() == time.Microsecond
	case "date", "timestamp", "timestamptz", "timestamp_ns":
		return integers(func(v int64) sql.NullString { return momentText(n, columnType, v) })
	case "float":
		return ordering{
			valid:   func(raw []byte) bool { return fits(raw) && !math.IsNaN(Float(raw)) },
			compare: func(a, b []byte) int { return cmp.Compare(Float(a), Float(b)) },
			text:    floatText,
		}, width > 0
	case "decimal":
		scale := int(n.decimal().Scale)
		if scale < 0 || n.decimal().Precision > 38 || scale > 38 {
			return ordering{}, false
		}
		if width > 0 {
			return integers(func(v int64) sql.NullString { return valuetext.Of(valuetext.Decimal(big.NewInt(v), scale)) })
		}
		return ordering{
			valid:   func(raw []byte) bool { return len(raw) > 0 && len(raw) <= 16 },
			compare: func(a, b []byte) int { return valuetext.TwosComplement(a).Cmp(valuetext.TwosComplement(b)) },
			text: func(raw []byte) sql.NullString {
				return valuetext.Of(valuetext.Decimal(valuetext.TwosComplement(raw), scale))
			},
		}, true
	case "varchar", "json":
		return ordering{
			valid:   func([]byte) bool { return true },
			compare: bytes.Compare,
			text:    func(raw []byte) sql.NullString { return valuetext.Of(string(raw)) },
			cut:     true,
		}, true
	case "uuid":
		return ordering{
			valid:   func(raw []byte) bool { return len(raw) == 16 },
			compare: bytes.Compare,
			text:    func(raw []byte) sql.NullString { return valuetext.Of(uuid.UUID(raw).String()) },
		}, true
	}
	return ordering{}, false
}

func integer(raw []byte) int64 {
	if len(raw) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(raw)))
	}
	return int64(binary.LittleEndian.Uint64(raw))
}

func unsigned(raw []byte) uint64 {
	if len(raw) == 4 {
		return uint64(binary.LittleEndian.Uint32(raw))
	}
	return binary.LittleEndian.Uint64(raw)
}

// Float reads a plain-encoded FLOAT or DOUBLE.
func Float(raw []byte) float64 {
	if len(raw) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(raw))
}
