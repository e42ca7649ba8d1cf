package native

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/uncompressed"
	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/footer"
)

var (
	compressions = map[string]format.CompressionCodec{
		"": format.Snappy, "snappy": format.Snappy, "zstd": format.Zstd, "gzip": format.Gzip, "uncompressed": format.Uncompressed,
	}
	codecs = map[format.CompressionCodec]compress.Codec{
		format.Snappy:       &snappy.Codec{},
		format.Zstd:         &zstd.Codec{},
		format.Gzip:         &gzip.Codec{Level: gzip.DefaultCompression},
		format.Uncompressed: &uncompressed.Codec{},
	}
	hiddenColumns = []Column{{ID: RowIDField, Name: RowIDColumn, Type: "int64"}, {ID: SnapshotField, Name: SnapshotColumn, Type: "int64"}}
)

// layout is a [Spec] that can be written.
type layout struct {
	Spec
	codec compress.Codec
	// schema has the elements of the columns, and then those of the hidden ones, depth first.
	schema []format.SchemaElement
	// fields are the leaves among them.
	fields []field
}

func newLayout(spec Spec) (*layout, error) {
	compression, known := compressions[spec.Compression]
	if !known {
		return nil, fmt.Errorf("the compression is %s", spec.Compression)
	}
	l := &layout{Spec: spec, codec: codecs[compression]}
	l.schema = slices.Grow(l.schema, len(spec.Columns)+len(hiddenColumns))
	l.fields = slices.Grow(l.fields, len(spec.Columns)+len(hiddenColumns))
	for _, column := range slices.Concat(spec.Columns, hiddenColumns) {
		first := len(l.fields)
		if err := l.add(column, format.Optional, nil); err != nil {
			return nil, err
		}
		for i := first; i < len(l.fields); i++ {
			l.fields[i].hasDefault = column.hasAnyDefault()
		}
	}
	return l, nil
}

// rowIDs and snapshots are the places of the hidden columns among the fields.
func (l *layout) rowIDs() int    { return len(l.fields) - 2 }
func (l *layout) snapshots() int { return len(l.fields) - 1 }

func (c Column) hasAnyDefault() bool {
	return c.HasDefault || slices.ContainsFunc(c.Children, Column.hasAnyDefault)
}

// add gives a column the schema elements that DuckDB would.
func (l *layout) add(column Column, repetition format.FieldRepetitionType, above []format.SchemaElement) error {
	if column.ID <= 0 || column.ID > math.MaxInt32 || len(above) > footer.MaxDepth {
		return errors.New("a column's id or depth is out of range")
	}
	kind := strings.ToLower(column.Type)
	f, isLeaf := fieldOfType(kind)
	f.Name, f.FieldID, f.RepetitionType = column.Name, int32(column.ID), thrift.New(repetition)
	children := slices.Clone(column.Children)
	switch {
	case isLeaf && len(children) == 0:
		l.schema = append(l.schema, f.SchemaElement)
		l.fields = append(l.fields, f.below(above))
		return nil
	case kind == "struct" && len(children) > 0:
		above = l.addGroup(above, f.SchemaElement, len(children))
	case kind == "list" && len(children) == 1:
		above = l.addGroup(above, f.converted(deprecated.List).SchemaElement, 1)
		above = l.addGroup(above, repeatedGroup("list"), 1)
		children[0].Name = "element"
	case kind == "map" && len(children) == 2:
		above = l.addGroup(above, f.converted(deprecated.Map).SchemaElement, 1)
		above = l.addGroup(above, repeatedGroup("key_value"), 2)
		children[0].Name, children[1].Name = "key", "value"
	default:
		return fmt.Errorf("a column has the type %s", column.Type)
	}
	for i, child := range children {
		repetition := format.Optional
		if kind == "map" && i == 0 {
			repetition = format.Required
		}
		if err := l.add(child, repetition, above); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) addGroup(above []format.SchemaElement, group format.SchemaElement, children int) []format.SchemaElement {
	group.NumChildren = thrift.New(int32(children))
	l.schema = append(l.schema, group)
	return append(slices.Clip(above), group)
}

func repeatedGroup(name string) format.SchemaElement {
	return format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Repeated)}
}

// below gives a leaf its path and its levels.
func (f field) below(above []format.SchemaElement) field {
	f.path = append(slices.Clip(above), f.SchemaElement)
	for _, step := range f.path {
		f.names = append(f.names, step.Name)
		if step.RepetitionType.V != format.Required {
			f.maxDefinition++
		}
		if step.RepetitionType.V == format.Repeated {
			f.maxRepetition++
		}
	}
	f.ownStorage.width = f.width
	for level := range f.maxDefinition + 1 {
		f.ownStorage.definitions = append(f.ownStorage.definitions, level)
	}
	return f
}

// stores is false of a hidden column that the catalog stands in for.
func (o *Output) stores(id int32) bool {
	return (id != RowIDField || o.RowIDs) && (id != SnapshotField || o.Snapshots)
}
