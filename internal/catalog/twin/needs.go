package twin

import (
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// needs is what a twin has beyond the definitions.
type needs struct {
	// tables are those whose files and inlined rows it has, and columns those whose statistics it has, in order.
	tables, columns []int64
	// log means that it has what each snapshot changed.
	log bool
}

// nameArguments has the functions that take a table's name, or SQL, as a value, with the position of that argument.
var nameArguments = map[string]int{
	"query": 0, "query_table": 0, "histogram_values": 0, "json_execute_serialized_sql": 0,
	"table_changes": 0, "table_insertions": 0, "table_deletions": 0,
	"ducklake_table_changes": 2, "ducklake_table_insertions": 2, "ducklake_table_deletions": 2, "ducklake_list_files": 1,
}

// mentions is the names that some SQL may use. It errs towards more: each word and string counts, whatever it stands for.
type mentions struct {
	names map[string]bool
	// anything means that it computes a name, or asks about all tables.
	anything bool
}

func (m *mentions) has(names ...string) bool {
	return m.anything || slices.ContainsFunc(names, func(name string) bool { return m.names[engine.FoldName(name)] })
}

func (m *mentions) add(sql string) {
	s := sqltext.Parse(sql)
	for i, token := range s.Tokens {
		m.names[engine.FoldName(token.Text)] = true
		if token.Kind == sqltext.String && len(token.Text) < len(sql) {
			m.add(token.Text)
		}
		m.anything = m.anything || token.IsName() && s.At(i+1).Is("(") && mayReadAnything(s, i)
	}
}

// mayReadAnything reports whether the call at a position may read a table that the text does not name.
func mayReadAnything(s sqltext.Statement, call int) bool {
	function := engine.FoldName(s.At(call).Text)
	if function == "table_info" || function == "ducklake_table_info" {
		return true
	}
	position, takesName := nameArguments[function]
	if function == "histogram" { // elsewhere it is an aggregate
		takesName = s.At(call-1).Is("FROM", "JOIN")
	}
	if !takesName {
		return false
	}
	arguments := sqltext.Arguments(s.Tokens[call:min(s.Closing(call+1)+1, len(s.Tokens))])
	writtenOut := position < len(arguments) && len(arguments[position]) == 1 && arguments[position][0].Kind == sqltext.String
	return !writtenOut
}

// routine is the SQL of a view or a macro.
type routine struct{ name, sql string }

// follow adds what the views and macros mention that are mentioned themselves.
func (m *mentions) follow(routines []routine) {
	for before := -1; before != len(routines) && !m.anything; {
		before = len(routines)
		routines = slices.DeleteFunc(routines, func(r routine) bool {
			used := m.has(r.name)
			if used {
				m.add(r.sql)
			}
			return used
		})
	}
}

func (b *builder) readMentions(ctx context.Context, tx *catalog.Tx) (*mentions, error) {
	m := &mentions{names: map[string]bool{}, anything: b.reads == nil}
	if m.anything || len(b.reads.SQL) == 0 {
		return m, nil
	}
	for _, sql := range b.reads.SQL {
		m.add(sql)
	}
	routines, err := engine.Collect(ctx, backend.Of(tx).Conn, `
		SELECT view_name, coalesce(sql, '') FROM ducklake_view
		UNION ALL SELECT macro_name, coalesce(sql, '') FROM ducklake_macro JOIN ducklake_macro_impl USING (macro_id)`,
		func(r *routine) []any { return []any{&r.name, &r.sql} })
	m.follow(routines)
	return m, err
}

// findNeeds goes by every name that a table or a column has had, since a statement may read any snapshot.
func (b *builder) findNeeds(ctx context.Context, tx *catalog.Tx) error {
	m, err := b.readMentions(ctx, tx)
	if err != nil {
		return err
	}
	b.needs.log = m.has("snapshots", "ducklake_snapshots")
	tables := map[int64]bool{}
	for _, version := range b.names {
		_, isTable := b.tables[version.ID]
		if isTable && (m.has(version.Name) || slices.Contains(b.reads.Tables, version.ID)) {
			tables[version.ID] = true
		}
	}
	if len(tables) == 0 {
		return nil
	}
	b.needs.tables = slices.Sorted(maps.Keys(tables))
	if b.columns, err = tx.Tables().Columns(ctx, b.needs.tables...); err != nil {
		return err
	}
	columns := map[int64]bool{}
	for _, history := range b.columns {
		for _, column := range history {
			if m.has(column.Name) {
				columns[column.ID] = true
			}
		}
	}
	b.needs.columns = slices.Sorted(maps.Keys(columns))
	return nil
}

func (b *builder) onlyCounts() bool { return b.reads != nil && b.reads.Counts }
