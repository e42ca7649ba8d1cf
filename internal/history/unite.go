package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/resultset"
)

// united is the rows of the tables that have had one name.
type united struct {
	// from is a FROM item with the columns by their names, and owner, rowID, insertedAt and deletedAt.
	from string
	// columns starts with those of the newest table.
	columns []resultset.Column
}

// unite matches the columns of different tables by name.
func (w *workspace) unite(ctx context.Context, tables []tenure, during span, which scope) (united, error) {
	names, asText := unitedColumns(tables)
	var parts []string
	for _, table := range tables {
		if err := w.session.Catalog.Settings.Format().CheckTypes(table.Columns); err != nil {
			return united{}, fmt.Errorf("%s: %w", table.String(), err)
		}
		rows, err := w.rowsWhile(ctx, table, during, which)
		if err != nil {
			return united{}, err
		}
		named := each(table.Columns, func(c catalog.Column) string {
			if asText[engine.FoldName(c.Name)] {
				return datafile.Name(c) + "::VARCHAR AS " + byName(c)
			}
			return datafile.Name(c) + " AS " + byName(c)
		})
		parts = append(parts, fmt.Sprintf("SELECT %s, %d AS %s, %s, %s, %s FROM %s",
			named, table.ID, owner, rowID, insertedAt, deletedAt, rows))
	}
	from := "(" + strings.Join(parts, " UNION ALL BY NAME ") + ")"
	columns, err := resultset.Describe(ctx, w.conn, "SELECT "+strings.Join(names, ", ")+" FROM "+from)
	return united{from, columns}, err
}

// unitedColumns returns the quoted names of the tables' columns, and by folded name those whose types have only text in common.
func unitedColumns(tables []tenure) (names []string, asText map[string]bool) {
	asText = map[string]bool{}
	newest := map[string]catalog.Column{}
	for _, table := range tables {
		for _, column := range table.Columns {
			name := engine.FoldName(column.Name)
			first, seen := newest[name]
			if !seen {
				newest[name] = column
				names = append(names, byName(column))
			} else if !haveCommonType(first, column) {
				asText[name] = true
			}
		}
	}
	return names, asText
}

// haveCommonType reports whether DuckDB can convert the values of both columns to one type other than text.
func haveCommonType(a, b catalog.Column) bool {
	if len(a.Children) == 0 || len(b.Children) == 0 {
		both := func(is func(sqlType string) bool) bool { return is(a.SQLType()) && is(b.SQLType()) }
		return a.SQLType() == b.SQLType() || both(isNumber) || both(isDate)
	}
	for _, field := range a.Children {
		clashes := func(other catalog.Column) bool {
			return engine.SameName(field.Name, other.Name) && !haveCommonType(field, other)
		}
		if slices.ContainsFunc(b.Children, clashes) {
			return false
		}
	}
	return strings.EqualFold(a.Type, b.Type)
}

func isNumber(sqlType string) bool { return resultset.Column{Type: sqlType}.IsNumber() }

func isDate(sqlType string) bool {
	return (sqlType == "DATE" || strings.HasPrefix(sqlType, "TIMESTAMP")) && !strings.HasSuffix(sqlType, "]")
}

// namesOf lists the columns' quoted names.
func namesOf(columns []resultset.Column) string {
	return each(columns, func(c resultset.Column) string { return engine.Ident(c.Name) })
}

// exactValues is [exact] for united columns.
func exactValues(columns []resultset.Column) string {
	return each(columns, func(c resultset.Column) string { return exactValue(engine.Ident(c.Name), c.Type) })
}
