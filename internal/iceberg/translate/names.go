package translate

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
)

// nameMapping is Iceberg's: which column each name in a file without field ids stands for. A table has only one.
type nameMapping []mappedName

type mappedName struct {
	ID     int64       `json:"field-id"`
	Names  []string    `json:"names"`
	Fields nameMapping `json:"fields,omitempty"`
}

// unite makes one mapping of the lake's. Where two give a name different columns, the older has its way.
func unite(mappings map[int64]catalog.NameMapping, columns catalog.ColumnHistory) (united nameMapping) {
	for _, id := range slices.Sorted(maps.Keys(mappings)) {
		united = united.add(mappings[id], catalog.Optional{}, "", columns)
	}
	return united
}

// add takes in the fields that a mapping has below a parent, which is of the given type.
func (m nameMapping) add(from catalog.NameMapping, parent catalog.Optional, parentType string, columns catalog.ColumnHistory) nameMapping {
	place := 0
	for _, field := range from {
		if field.Parent != parent || field.FromPath {
			continue
		}
		name := nameIn(parentType, place, field.Source)
		place++
		if taken := m.find(name); taken != nil && taken.ID != field.ColumnID {
			continue
		}
		at := slices.IndexFunc(m, func(n mappedName) bool { return n.ID == field.ColumnID })
		if at < 0 {
			at = len(m)
			m = append(m, mappedName{ID: field.ColumnID})
		}
		if !slices.Contains(m[at].Names, name) {
			m[at].Names = append(m[at].Names, name)
		}
		var kind string
		if column := slices.IndexFunc(columns, func(c catalog.Column) bool { return c.ID == field.ColumnID }); column >= 0 {
			kind = strings.ToLower(columns[column].Type)
		}
		m[at].Fields = m[at].Fields.add(from, catalog.Some(field.ID), kind, columns)
	}
	return m
}

// nameIn is what Iceberg calls a field, whatever the file calls those of a list or a map.
func nameIn(parentType string, place int, name string) string {
	switch parentType {
	case "list":
		return "element"
	case "map":
		return [...]string{"key", "value"}[place%2]
	}
	return name
}

func (m nameMapping) find(name string) *mappedName {
	at := slices.IndexFunc(m, func(n mappedName) bool { return slices.Contains(n.Names, name) })
	if at < 0 {
		return nil
	}
	return &m[at]
}

// apply gives fields the ids of their names, and none to one that it does not know.
func (m nameMapping) apply(fields []footer.Field, parentType string) []footer.Field {
	fields = slices.Clone(fields)
	for i, f := range fields {
		var inner nameMapping
		fields[i].ID = catalog.Optional{}
		if mapped := m.find(nameIn(parentType, i, f.Name)); mapped != nil {
			fields[i].ID, inner = catalog.Some(mapped.ID), mapped.Fields
		}
		fields[i].Children = inner.apply(f.Children, f.Type)
	}
	return fields
}

// agrees returns a file's fields with the ids that its own mapping gives them, and whether Iceberg finds the same ones.
// Iceberg goes by the ids in a file that has any, where the lake goes by the mapping.
func (m nameMapping) agrees(own catalog.NameMapping, fields []footer.Field, columns catalog.ColumnHistory) ([]footer.Field, bool) {
	byLake := nameMapping(nil).add(own, catalog.Optional{}, "", columns).apply(fields, "")
	byIceberg := fields
	if !anyID(fields) {
		byIceberg = m.apply(fields, "")
	}
	return byLake, reflect.DeepEqual(byLake, byIceberg)
}

func anyID(fields []footer.Field) bool {
	return slices.ContainsFunc(fields, func(f footer.Field) bool { return f.ID.Valid || anyID(f.Children) })
}
