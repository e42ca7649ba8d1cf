package datafile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// ValueAs is SQL that reads a column from rows with the older columns of the same table, as the
// extension does: fields go by id, those that the rows lack have their default, and types are promoted.
func ValueAs(column catalog.Column, older []catalog.Column) string {
	return fieldAs(column, older, Name, 0)
}

func fieldAs(field catalog.Column, older []catalog.Column, access func(catalog.Column) string, depth int) string {
	at := slices.IndexFunc(older, func(c catalog.Column) bool { return c.ID == field.ID })
	if at < 0 {
		return InitialDefault(field)
	}
	old := older[at]
	value, item := access(old), fmt.Sprint("_lakectl_item", depth)
	children := func(access func(catalog.Column) string) (values []string) {
		for _, child := range field.Children {
			values = append(values, fieldAs(child, old.Children, access, depth+1))
		}
		return values
	}
	switch strings.ToLower(field.Type) {
	case "struct":
		values := children(func(c catalog.Column) string { return "struct_extract(" + value + ", " + engine.Literal(c.Name) + ")" })
		value = fmt.Sprintf("if(%s IS NULL, NULL, CAST(row(%s) AS %s))", value, strings.Join(values, ", "), field.SQLType())
	case "list":
		value = fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, item, children(func(catalog.Column) string { return item })[0])
	case "map":
		values := children(func(c catalog.Column) string {
			if c.ID == old.Children[0].ID {
				return item + ".key"
			}
			return item + ".value"
		})
		entries := fmt.Sprintf("list_transform(map_entries(%s), lambda %s: row(%s))", value, item, strings.Join(values, ", "))
		value = "map_from_entries(" + entries + ")"
	}
	return "CAST(" + value + " AS " + field.SQLType() + ")"
}
