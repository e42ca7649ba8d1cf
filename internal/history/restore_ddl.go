package history

import (
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
)

// sameColumns reports whether two versions of a table can hold each other's rows as they are.
func sameColumns(a, b definition.Table) bool {
	return a.ID == b.ID && slices.Equal(ids(a.Columns), ids(b.Columns)) && each(a.Columns, columnSQL) == each(b.Columns, columnSQL)
}

func columnSQL(c catalog.Column) string {
	sql := byName(c) + " " + c.SQLType()
	if !c.Nullable {
		sql += " NOT NULL"
	}
	value := definition.Default(c)
	if value != "" {
		sql += " DEFAULT (" + value + ")"
	}
	return sql
}

// creation is the statements that make an empty table.
func creation(table definition.Table) []string {
	create := "CREATE TABLE " + table.SQL() + " (" + each(table.Columns, columnSQL) + ")"
	return append([]string{create}, alterations(definition.Table{Table: table.Table}, table)...)
}

// alterations gives a table the partitioning, sort order and comments of another version with the same columns.
func alterations(table, wanted definition.Table) []string {
	var statements []string
	layout := func(kind string, present, keys []string) {
		if len(keys) == 0 && len(present) > 0 {
			statements = append(statements, "ALTER TABLE "+table.SQL()+" RESET "+kind+" BY")
		} else if !slices.Equal(present, keys) {
			statements = append(statements, "ALTER TABLE "+table.SQL()+" SET "+kind+" BY ("+strings.Join(keys, ", ")+")")
		}
	}
	layout("PARTITIONED", table.PartitionBy, wanted.PartitionBy)
	layout("SORTED", table.SortBy, wanted.SortBy)
	if table.Comment != wanted.Comment {
		statements = append(statements, comment("TABLE "+table.SQL(), wanted.Comment))
	}
	for _, c := range wanted.Columns {
		text := wanted.ColumnComments[c.ID]
		if text != table.ColumnComments[c.ID] {
			statements = append(statements, comment("COLUMN "+table.SQL()+"."+byName(c), text))
		}
	}
	return statements
}

func comment(object, text string) string {
	if text == "" {
		return "COMMENT ON " + object + " IS NULL"
	}
	return "COMMENT ON " + object + " IS " + engine.Literal(text)
}
