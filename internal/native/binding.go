package native

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// Mapping gives the fields of an imported file their ids, in place of any that it has.
type Mapping map[MappedName]int64

// MappedName is a field's name in lower case, and the id of the field above it, or 0.
type MappedName struct {
	Parent int64
	Name   string
}

// storage is how an input stores a field.
type storage struct {
	// chunk is its index in each row group, or -1 if the file lacks the column.
	chunk int
	// width is the bytes of a value, or 0 if each starts with its length.
	width int
	// definitions has, for each definition level, the one that the field has in its place. A required field has fewer.
	definitions []byte
	// widen is nil unless the values are of a narrower type.
	widen widener
}

// isAsWritten reports whether the input's pages would do for the field.
func (s *storage) isAsWritten(f *field) bool {
	return s.widen == nil && len(s.definitions) == int(f.maxDefinition)+1
}

// isLike is false of any that widen, since functions cannot be compared.
func (s storage) isLike(other storage) bool {
	return s.chunk == other.chunk && s.width == other.width && slices.Equal(s.definitions, other.definitions) &&
		s.widen == nil && other.widen == nil
}

// binding matches the schema of one input after another with the fields.
type binding struct {
	nodes []node
	// byID has the index of each node with an id.
	byID map[int32]int
	// storages has one for each field.
	storages []storage
	// chunks is how many each row group has.
	chunks int
}

// node is an element of an input's schema.
type node struct {
	*format.SchemaElement
	id            int32
	parent, chunk int
	// nth is its place among its parent's children, and seen is how many of its own have been met.
	nth, seen int32
}

var errSchema = errors.New("a file's schema is not whole, or has a field without an id of its own")

func (b *binding) bind(schema []format.SchemaElement, input Input, fields []field) error {
	if err := b.index(schema, input); err != nil {
		return err
	}
	b.storages = slices.Grow(b.storages[:0], len(fields))[:len(fields)]
	for i := range fields {
		if f := &fields[i]; !b.find(f, &b.storages[i], &input) {
			return fmt.Errorf("a file stores the column %s in another way, or lacks it and it has a default", f.names[0])
		}
	}
	return nil
}

func (b *binding) has(id int32) bool { return b.byID[id] > 0 }

func (b *binding) index(schema []format.SchemaElement, input Input) error {
	if b.byID == nil {
		b.byID = map[int32]int{}
	}
	clear(b.byID)
	b.nodes = append(b.nodes[:0], node{SchemaElement: &schema[0]})
	b.chunks = 0
	parent := 0
	for i := 1; i < len(schema); i++ {
		for b.nodes[parent].seen >= b.nodes[parent].NumChildren.V {
			if parent == 0 {
				return errSchema
			}
			parent = b.nodes[parent].parent
		}
		n := node{SchemaElement: &schema[i], parent: parent, nth: b.nodes[parent].seen, chunk: b.chunks}
		b.nodes[parent].seen++
		if input.Imported && isHidden(n.FieldID) {
			return errors.New("an imported file has row ids or snapshots of its own")
		}
		n.id = b.idOf(n, input.Mapping)
		// The extension reads a file without ids by the order of its columns.
		if b.has(n.id) || (n.id == 0 && parent == 0 && input.Mapping == nil) {
			return errSchema
		}
		if n.id != 0 {
			b.byID[n.id] = i
		}
		b.nodes = append(b.nodes, n)
		if n.NumChildren.V > 0 {
			parent = i
		} else {
			b.chunks++
		}
	}
	if input.Mapping != nil && (len(b.byID) != len(input.Mapping) || len(input.Mapping) == 0) {
		return errors.New("a file lacks a field that its mapping names, or that names none")
	}
	return nil
}

func isHidden(id int32) bool { return id == RowIDField || id == SnapshotField }

func (b *binding) idOf(n node, mapping Mapping) int32 {
	if mapping == nil {
		return n.FieldID
	}
	above := b.nodes[n.parent]
	if above.RepetitionType.V == format.Repeated && n.parent > 0 {
		above = b.nodes[above.parent]
	}
	if n.RepetitionType.V == format.Repeated || (above.id == 0 && n.parent > 0) {
		return 0
	}
	id, named := mapping[MappedName{int64(above.id), strings.ToLower(n.Name)}]
	if !named && n.Name == "element" && groupKind(above.SchemaElement) == deprecated.List {
		id = mapping[MappedName{int64(above.id), "list"}] // as the extension calls it
	}
	return int32(id)
}

// find reports whether the file has the field in a way that can be read, or reads as NULL or a constant there.
func (b *binding) find(f *field, s *storage, input *Input) bool {
	*s = storage{chunk: -1, definitions: s.definitions[:0]}
	at := b.byID[f.FieldID]
	if at == 0 {
		_, hasConstant := input.constantOf(f)
		return !b.has(f.path[0].FieldID) && (hasConstant || !f.hasDefault)
	}
	leaf := b.nodes[at]
	level := f.maxDefinition
	s.definitions = append(s.definitions, level)
	for i := range slices.Backward(f.path) {
		n, wanted := b.nodes[at], &f.path[i]
		if at == 0 || !n.standsFor(wanted) {
			return false
		}
		if wanted.RepetitionType.V != format.Required {
			level--
		}
		if n.RepetitionType.V != format.Required {
			s.definitions = append(s.definitions, level)
		}
		at = n.parent
	}
	slices.Reverse(s.definitions)
	var readable bool
	s.chunk, s.width = leaf.chunk, widthOf(leaf.SchemaElement)
	s.widen, readable = f.widenerFrom(leaf.SchemaElement)
	return at == 0 && readable
}

// standsFor reports whether the node has the place of an element in a field's path. Older shapes of list do not.
func (n node) standsFor(wanted *format.SchemaElement) bool {
	repetition := n.RepetitionType.V
	switch wanted.RepetitionType.V {
	case format.Repeated:
		return repetition == format.Repeated && n.Name == wanted.Name && n.NumChildren.V == wanted.NumChildren.V
	case format.Required: // a map's key
		if repetition != format.Required || n.nth != 0 {
			return false
		}
	default:
		if repetition != format.Required && repetition != format.Optional {
			return false
		}
	}
	if n.id != wanted.FieldID || (n.NumChildren.V > 0) != (wanted.NumChildren.V > 0) {
		return false
	}
	return wanted.NumChildren.V == 0 || groupKind(n.SchemaElement) == groupKind(wanted)
}

const plainGroup, otherGroup deprecated.ConvertedType = -1, -2

func groupKind(group *format.SchemaElement) deprecated.ConvertedType {
	switch {
	case group.ConvertedType.Valid && group.NumChildren.V == 1:
		return group.ConvertedType.V
	case group.ConvertedType.Valid || group.LogicalType.Value != nil:
		return otherGroup
	}
	return plainGroup
}
