package maintenance_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// story makes up a lake's history, one statement at a time.
type story struct {
	random  *rand.Rand
	tables  []*storyTable
	names   int
	nextRow int
}

// storyTable always has the columns id, k, day and v.
type storyTable struct {
	name     string
	extra    []storyColumn
	promoted bool
}

// storyColumn is a column, and its value as SQL over id.
type storyColumn struct{ name, kind, value string }

var storyColumns = []storyColumn{
	{kind: "INTEGER DEFAULT 7", value: "id * 3"},
	{kind: "VARCHAR", value: "if(id % 4 = 0, NULL, 'it''s é' || id)"},
	{kind: "DOUBLE", value: "if(id % 5 = 0, 'nan'::DOUBLE, id / 4)"},
	{kind: "DECIMAL(9,2) DEFAULT 1.5", value: "id / 4"},
	{kind: "TIMESTAMPTZ", value: "TIMESTAMPTZ '2026-01-01 00:00:00+02' + INTERVAL (id) MINUTE"},
	{kind: "BIGINT[]", value: "[id, NULL]"},
	{kind: "STRUCT(a INTEGER, b BOOLEAN)", value: "{a: id, b: id % 2 = 0}"},
	{kind: "BLOB", value: "('\\x00' || id)::BLOB"},
}

func newStory(random *rand.Rand) *story { return &story{random: random} }

func pick[T any](s *story, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *story) name(prefix string) string {
	s.names++
	return fmt.Sprint(prefix, s.names)
}

func (s *story) next() string {
	if len(s.tables) == 0 || len(s.tables) == 1 && s.random.IntN(25) == 0 {
		table := &storyTable{name: s.name("t")}
		s.tables = append(s.tables, table)
		return "CREATE TABLE " + table.name + " (id INTEGER, k INTEGER, day DATE, v INTEGER)"
	}
	table := pick(s, s.tables...)
	switch n := s.random.IntN(100); {
	case n < 22:
		return s.insert(table, 1+s.random.IntN(8))
	case n < 44:
		return s.insert(table, 20+s.random.IntN(40))
	case n < 62:
		return "DELETE FROM " + table.name + " WHERE " + s.someRows()
	case n < 78:
		return "UPDATE " + table.name + " SET v = v + 1 WHERE " + s.someRows()
	case n < 98:
		return "ALTER TABLE " + table.name + " " + s.alter(table)
	}
	s.tables = slices.DeleteFunc(s.tables, func(t *storyTable) bool { return t == table })
	return "DROP TABLE " + table.name
}

func (s *story) insert(table *storyTable, rows int) string {
	values := []string{"id", "nullif(id % 3, 2)", "DATE '2025-12-01' + 40 * (id % 2)::INTEGER", "0"}
	for _, column := range table.extra {
		values = append(values, column.value)
	}
	s.nextRow += rows
	return fmt.Sprintf("INSERT INTO %s SELECT %s FROM range(%d, %d) r(id)",
		table.name, strings.Join(values, ", "), s.nextRow-rows, s.nextRow)
}

// someRows is a few rows, which are inlined, or many, which are not.
func (s *story) someRows() string {
	from := s.random.IntN(s.nextRow + 1)
	return pick(s,
		fmt.Sprintf("id BETWEEN %d AND %d", from, from+2), fmt.Sprintf("id %% 17 = %d", from%17), fmt.Sprintf("id >= %d", s.nextRow-3),
		fmt.Sprintf("id BETWEEN %d AND %d", from, from+45), fmt.Sprintf("id %% 2 = %d", from%2))
}

func (s *story) alter(table *storyTable) string {
	switch n := s.random.IntN(10); {
	case n < 2:
		return "SET PARTITIONED BY (" + pick(s, "k", "year(day), month(day)", "k, month(day)") + ")"
	case n < 3:
		return pick(s, "RESET PARTITIONED BY", "RESET SORTED BY")
	case n < 4:
		return "SET SORTED BY (" + pick(s, "id DESC", "k NULLS FIRST, v DESC") + ")"
	case n < 5 && !table.promoted:
		table.promoted = true
		return "ALTER v TYPE BIGINT"
	case n < 6 && len(table.extra) > 0:
		old := table.extra[0].name
		table.extra[0].name = s.name("c")
		return "RENAME " + old + " TO " + table.extra[0].name
	case n < 7 && len(table.extra) > 0:
		last := table.extra[len(table.extra)-1]
		table.extra = table.extra[:len(table.extra)-1]
		return "DROP " + last.name
	}
	column := pick(s, storyColumns...)
	column.name = s.name("c")
	table.extra = append(table.extra, column)
	return "ADD " + column.name + " " + column.kind
}
