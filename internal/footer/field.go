package footer

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxDepth is how deeply types may nest.
const MaxDepth = 64

// Field is a column or a nested field, without the groups that only encode lists and maps.
type Field struct {
	Name string
	ID   sql.Null[int64]
	// Type is DuckLake's name for what DuckDB reads, or "null" for a column that holds nothing else.
	Type string
	// Unit is that in which a time or timestamp is stored. DuckDB keeps nanoseconds only in a "timestamp_ns".
	Unit     time.Duration
	Children []Field // a list's element, a map's key and value, a struct's fields
	// Entry is the name of a list's repeated group, which is "list" unless an older writer made it.
	Entry string
	// Irregular says that a list is not in Parquet's three levels.
	Irregular bool
	// Stats is set for top-level columns of a plain type.
	Stats *Stats
}

// The values of parquet.thrift's Type, ConvertedType and FieldRepetitionType.
const (
	physicalBoolean, physicalInt32, physicalInt64, physicalInt96 = 0, 1, 2, 3
	physicalFloat, physicalDouble, physicalBytes                 = 4, 5, 6

	convertedMap, convertedKeyValue, convertedList, convertedDecimal = 1, 2, 3, 5
	convertedTimeMillis, convertedTimestampMillis                    = 7, 9

	repeated = 2
)

var (
	physicalTypes = map[int32]string{
		physicalBoolean: "boolean", physicalInt32: "int32", physicalInt64: "int64", physicalInt96: "timestamp",
		physicalFloat: "float32", physicalDouble: "float64", 6: "blob", 7: "blob",
	}
	convertedTypes = map[int32]string{
		0: "varchar", 4: "varchar", 6: "date", 7: "time", 8: "time", 9: "timestamp", 10: "timestamp",
		11: "uint8", 12: "uint16", 13: "uint32", 14: "uint64", 15: "int8", 16: "int16", 17: "int32", 18: "int64",
		19: "json", 21: "interval",
	}
)

type node struct {
	schemaElement
	children []node
	column   int // a leaf's index in each row group
}

func (n node) is(converted int32) bool { return n.Converted != nil && *n.Converted == converted }

// hasZonedNanos reports whether a VARIANT at or below the node has a field of zoned timestamps in nanoseconds.
func (n node) hasZonedNanos(inVariant bool) bool {
	if timestamp := n.Logical.Timestamp; timestamp != nil {
		return inVariant && timestamp.UTC && timestamp.Unit.Nanos != nil
	}
	inVariant = inVariant || n.Logical.Variant != nil
	return slices.ContainsFunc(n.children, func(child node) bool { return child.hasZonedNanos(inVariant) })
}

// schemaReader turns the footer's depth-first list into a tree.
type schemaReader struct {
	elements []schemaElement
	groups   []rowGroup
	leaves   int
}

func (r *schemaReader) next(depth int) (node, error) {
	if len(r.elements) == 0 || depth > 2*MaxDepth {
		return node{}, errors.New("its schema is cut short or nested too deeply")
	}
	n := node{schemaElement: r.elements[0], column: r.leaves}
	r.elements = r.elements[1:]
	if n.Children <= 0 && depth > 0 {
		if n.Physical == nil {
			return node{}, fmt.Errorf("its field %q has no type", n.Name)
		}
		r.leaves++
	}
	for range n.Children {
		child, err := r.next(depth + 1)
		if err != nil {
			return node{}, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func (r *schemaReader) fields(columns []node) []Field {
	fields := make([]Field, len(columns))
	for i, n := range columns {
		fields[i] = n.field()
		if n.children == nil && n.Repetition != repeated {
			fields[i].Stats = summarise(n, fields[i].Type, r.groups)
		}
	}
	return fields
}

func (n node) field() Field {
	f := n.value()
	if n.Repetition == repeated {
		return Field{Name: f.Name, ID: f.ID, Type: "list", Children: []Field{f}, Irregular: true}
	}
	return f
}

// value describes one occurrence of the node.
func (n node) value() Field {
	f := Field{Name: n.Name}
	if n.FieldID != nil {
		f.ID = sql.Null[int64]{V: int64(*n.FieldID), Valid: true}
	}
	members := n.children
	wraps := len(members) == 1 && members[0].Repetition == repeated
	switch {
	case members == nil:
		f.Type = n.leafType()
		if strings.HasPrefix(f.Type, "time") {
			f.Unit = n.unit()
		}
	case n.Logical.Variant != nil:
		f.Type, members = "variant", nil
	case wraps && len(members[0].children) == 2 && (n.Logical.Map != nil || n.is(convertedMap) || n.is(convertedKeyValue)):
		f.Type, members = "map", members[0].children
	case wraps && (n.Logical.List != nil || n.is(convertedList)):
		entry := members[0]
		f.Type, f.Entry = "list", entry.Name
		members = entry.children
		// Parquet's rules for older writers: in these cases the repeated node is itself the element.
		if len(members) != 1 || members[0].Repetition == repeated || entry.Name == "array" || entry.Name == n.Name+"_tuple" {
			f.Children, f.Irregular = []Field{entry.value()}, true
			members = nil
		}
	default:
		f.Type = "struct"
	}
	for _, member := range members {
		f.Children = append(f.Children, member.field())
	}
	return f
}

func (n node) leafType() string {
	switch logical := n.Logical; {
	case logical.Null != nil:
		return "null"
	case logical.String != nil:
		return "varchar"
	case logical.UUID != nil:
		return "uuid"
	case logical.Date != nil:
		return "date"
	case logical.Float16 != nil:
		return "float32"
	case logical.Geometry != nil:
		return "geometry"
	case logical.Timestamp != nil && logical.Timestamp.UTC:
		return "timestamptz"
	case logical.Timestamp != nil && logical.Timestamp.Unit.Nanos != nil:
		return "timestamp_ns"
	case logical.Timestamp != nil:
		return "timestamp"
	case logical.Time != nil && logical.Time.UTC:
		return "timetz"
	case logical.Time != nil:
		return "time"
	case logical.Decimal != nil || n.is(convertedDecimal):
		return fmt.Sprintf("decimal(%d,%d)", n.decimal().Precision, n.decimal().Scale)
	case n.Converted != nil && convertedTypes[*n.Converted] != "":
		return convertedTypes[*n.Converted]
	}
	return physicalTypes[*n.Physical]
}

func (n node) decimal() decimalType {
	if n.Logical.Decimal != nil {
		return *n.Logical.Decimal
	}
	return decimalType{Scale: n.Scale, Precision: n.Precision}
}

func (n node) unit() time.Duration {
	logical := cmp.Or(n.Logical.Timestamp, n.Logical.Time)
	switch {
	case *n.Physical == physicalInt96, logical != nil && logical.Unit.Nanos != nil:
		return time.Nanosecond
	case logical != nil && logical.Unit.Millis != nil, logical == nil && (n.is(convertedTimeMillis) || n.is(convertedTimestampMillis)):
		return time.Millisecond
	}
	return time.Microsecond
}

// Family groups the types whose values compare alike: integer, float, decimal, or the type itself.
func Family(columnType string) string {
	switch {
	case columnType == "interval":
		return columnType
	case strings.HasPrefix(columnType, "int"), strings.HasPrefix(columnType, "uint"):
		return "integer"
	case strings.HasPrefix(columnType, "float"):
		return "float"
	case strings.HasPrefix(columnType, "decimal"):
		return "decimal"
	}
	return columnType
}
