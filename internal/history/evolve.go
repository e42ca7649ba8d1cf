package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
)

// evolve is SQL for a column, from the earlier columns that read spells. Columns and their fields correspond by id.
func evolve(earlier []catalog.Column, column catalog.Column, read func(catalog.Column) string, depth int) string {
	i := slices.IndexFunc(earlier, func(c catalog.Column) bool { return c.ID == column.ID })
	if i < 0 {
		return datafile.InitialDefault(column)
	}
	old, item := earlier[i], fmt.Sprint("item", depth)
	value := read(old)
	child := func(n int, read func(catalog.Column) string) string {
		return evolve(old.Children, column.Children[n], read, depth+1)
	}
	at := func(sql string) func(catalog.Column) string { return func(catalog.Column) string { return sql } }
	kind := strings.ToLower(column.Type)
	switch {
	case old.SQLType() == column.SQLType() && slices.Equal(ids([]catalog.Column{old}), ids([]catalog.Column{column})):
		return value
	case kind == "list":
		value = fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, item, child(0, at(item)))
	case kind == "map":
		value = fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: (%s, %s)))", value, item,
			child(0, at(item+"['key']")), child(1, at(item+"['value']")))
	case kind == "struct":
		readField := func(f catalog.Column) string { return "(" + value + ")[" + engine.Literal(f.Name) + "]" }
		fields := make([]string, len(column.Children))
		for n, field := range column.Children {
			fields[n] = byName(field) + ": " + child(n, readField)
		}
		value = "CASE WHEN " + value + " IS NOT NULL THEN {" + strings.Join(fields, ", ") + "} END"
	}
	return "CAST(" + value + " AS " + column.SQLType() + ")"
}

// ids lists the ids of columns and all their fields.
func ids(columns []catalog.Column) []int64 {
	var all []int64
	for _, column := range catalog.Flatten(columns) {
		all = append(all, column.ID)
	}
	return all
}
