package definition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Diff says in short phrases how one definition of a table became another.
func Diff(before, after Table) []string {
	var phrases []string
	say := func(format string, args ...any) { phrases = append(phrases, fmt.Sprintf(format, args...)) }
	if before.String() != after.String() {
		say("renamed from %s", before)
	}
	// Column ids mean something only within one table.
	same := func(a, b catalog.Column) bool {
		return before.ID == after.ID && a.ID == b.ID || before.ID != after.ID && a.Name == b.Name
	}
	for _, old := range before.Columns {
		if !slices.ContainsFunc(after.Columns, func(c catalog.Column) bool { return same(old, c) }) {
			say("dropped column %s", catalog.DisplayName(old.Name))
		}
	}
	for _, column := range after.Columns {
		name := catalog.DisplayName(column.Name)
		i := slices.IndexFunc(before.Columns, func(old catalog.Column) bool { return same(old, column) })
		if i < 0 {
			say("added column %s %s", name, Plain(column.SQLType()))
			continue
		}
		phrases = append(phrases, diffColumn(before.Columns[i], column)...)
		if before.ColumnComments[before.Columns[i].ID] != after.ColumnComments[column.ID] {
			say("changed the comment on %s", name)
		}
	}
	if !slices.Equal(before.PartitionBy, after.PartitionBy) {
		phrases = append(phrases, layout("partitioned", after.PartitionBy))
	}
	if !slices.Equal(before.SortBy, after.SortBy) {
		phrases = append(phrases, layout("sorted", after.SortBy))
	}
	if before.Comment != after.Comment {
		say("changed the comment")
	}
	return phrases
}

func diffColumn(old, column catalog.Column) []string {
	var phrases []string
	name := catalog.DisplayName(column.Name)
	if old.Name != column.Name {
		phrases = append(phrases, "renamed column "+catalog.DisplayName(old.Name)+" to "+name)
	}
	if old.SQLType() != column.SQLType() {
		phrases = append(phrases, "changed "+name+" from "+Plain(old.SQLType())+" to "+Plain(column.SQLType()))
	}
	if old.Nullable && !column.Nullable {
		phrases = append(phrases, "set NOT NULL on "+name)
	} else if !old.Nullable && column.Nullable {
		phrases = append(phrases, "dropped NOT NULL on "+name)
	}
	value := Default(column)
	if value != Default(old) && value == "" {
		phrases = append(phrases, "dropped the default of "+name)
	} else if value != Default(old) {
		phrases = append(phrases, "set the default of "+name+" to "+value)
	}
	return phrases
}

func layout(verb string, keys []string) string {
	if len(keys) == 0 {
		return "no longer " + verb
	}
	return verb + " by " + Plain(strings.Join(keys, ", "))
}

// Plain is SQL for people to read: it drops the quotes of names that are simple words.
func Plain(sql string) string {
	var b strings.Builder
	end := 0
	for _, token := range sqltext.Scan(sql) {
		if token.Kind == sqltext.Quoted {
			b.WriteString(sql[end:token.Start] + catalog.DisplayName(token.Text))
			end = token.End
		}
	}
	return b.String() + sql[end:]
}
