package foreign

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
)

// MaxDepth is how deeply types may nest, as in a Parquet file.
const MaxDepth = footer.MaxDepth

// Column is a column or a nested field.
type Column struct {
	ID       int64
	Name     string
	Type     string // DuckLake's name
	Required bool
	Comment  string
	// InitialDefault is the value in files that lack the column, and Default that of new rows.
	InitialDefault, Default sql.NullString
	DefaultIsSQL            bool // Default is an expression, and not a value
	Children                []Column

	// Aliases are the names by which files without field ids know the column.
	Aliases []string
	// FieldID is the column's id in the files of a table that is [Table.ByName], if they are to be matched by it.
	FieldID catalog.Optional
	// Unsupported names what DuckLake lacks for this column, such as "type geography".
	Unsupported string
}

// ToCatalog converts columns to the catalog's form, without a span.
func ToCatalog(columns []Column) []catalog.Column {
	converted := make([]catalog.Column, len(columns))
	for i, c := range columns {
		converted[i] = catalog.Column{
			ID: c.ID, Order: int64(i + 1), Name: c.Name, Type: c.Type, Nullable: !c.Required,
			InitialDefault: c.InitialDefault, Default: c.Default, DefaultType: "literal", Children: ToCatalog(c.Children),
		}
		if c.DefaultIsSQL {
			converted[i].DefaultType = "expression"
		}
	}
	return converted
}

// Find returns the column with an id among columns, not looking at their fields.
func Find(columns []Column, id int64) (Column, bool) {
	i := slices.IndexFunc(columns, func(c Column) bool { return c.ID == id })
	if i < 0 {
		return Column{}, false
	}
	return columns[i], true
}

// PathTo returns the column or field with an id, after those that lead to it, or nil.
func PathTo(columns []Column, id int64) []Column {
	for _, c := range columns {
		if c.ID == id {
			return []Column{c}
		}
		if below := PathTo(c.Children, id); below != nil {
			return append([]Column{c}, below...)
		}
	}
	return nil
}

// Union returns the newer columns, followed at each level by those that only the older have.
func Union(newer, older []Column) []Column {
	all := slices.Clone(newer)
	for _, old := range older {
		i := slices.IndexFunc(all, func(c Column) bool { return c.ID == old.ID })
		switch {
		case i < 0:
			all = append(all, old)
		case all[i].Type == old.Type:
			all[i].Children = Union(all[i].Children, old.Children)
		}
	}
	return all
}

// Decimal reads the name of a decimal type, and returns DuckLake's, or "" if it has no such decimal.
func Decimal(name string) string {
	var precision, scale int
	_, err := fmt.Sscanf(strings.ReplaceAll(name, " ", "")+"\n", "decimal(%d,%d)\n", &precision, &scale)
	if err != nil || precision < 1 || precision > 38 || scale < 0 || scale > precision {
		return ""
	}
	return fmt.Sprintf("decimal(%d,%d)", precision, scale)
}
