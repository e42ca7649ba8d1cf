package usersql

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// ofLake picks the lake's objects from DuckDB's lists.
const ofLake = "database_name = '" + catalog.LakeName + "'"

// writes follows what one transaction of a script does to the lake. Tables go by
// their folded names without the schema, so namesakes in other schemas are checked too.
type writes struct {
	*scriptRun
	writer *guard.Writer
	// unchecked are the tables whose new rows have yet to be checked, and inserted those of them that got rows from elsewhere.
	unchecked, inserted []string
	// anyTable stands for all tables in unchecked.
	anyTable  bool
	redefined []string
}

// before readies the transaction for a statement.
func (w *writes) before(ctx context.Context, s sqltext.Statement) error {
	name, _ := target(s)
	// A file's bounds go on to cover the rows that are deleted from it.
	if deletesRows(s) && slices.Contains(w.inserted, name) {
		if err := w.check(ctx); err != nil {
			return err
		}
	}
	if !writesRows(s) {
		return nil
	}
	types, err := w.typesWritten(ctx, s, name)
	if err != nil {
		return err
	}
	return w.writer.GuardInlining(ctx, name, types)
}

// after notes what a statement has done.
func (w *writes) after(s sqltext.Statement) {
	name, next := target(s)
	switch {
	case copiesDatabase(s):
		w.anyTable = true
	case s.Calls(catalog.AddFilesFunctions...) != "":
		for _, text := range s.Strings() {
			w.unchecked = append(w.unchecked, engine.FoldName(text))
		}
	case writesRows(s) && (!insertsPlainValues(s) || w.parquetMayChange(s, name)):
		w.unchecked = append(w.unchecked, name)
		if !deletesRows(s) {
			w.inserted = append(w.inserted, name)
		}
	case s.Verb() == "ALTER" && s.Matches(next, "RENAME", "TO"):
		renamed := engine.FoldName(s.At(next + 2).Text)
		w.redefined = append(w.redefined, renamed)
		if slices.Contains(w.unchecked, name) {
			w.unchecked = append(w.unchecked, renamed)
		}
	}
	if s.At(0).Is("CREATE", "ALTER", "DROP") {
		w.redefined = append(w.redefined, name)
		clear(w.columnTypes)
	}
}

// check comes before the commit.
func (w *writes) check(ctx context.Context) error {
	if len(w.unchecked) == 0 && !w.anyTable {
		return nil
	}
	var tables []catalog.Table
	err := w.conn.Select(ctx, "SELECT schema_name, table_name FROM duckdb_tables() WHERE "+ofLake, func(row engine.Row) error {
		var schema, name string
		err := row.Scan(&schema, &name)
		tables = append(tables, catalog.Table{Schema: catalog.SchemaOf(schema), Name: name})
		return err
	})
	if err != nil {
		return err
	}
	if w.anyTable {
		if err := w.checkDefinitions(ctx); err != nil {
			return err
		}
	}
	for _, table := range tables {
		if !w.anyTable && !slices.Contains(w.unchecked, engine.FoldName(table.Name)) {
			continue
		}
		if err := w.writer.CheckRows(ctx, table); err != nil {
			return err
		}
	}
	w.unchecked, w.inserted, w.anyTable = nil, nil, false
	return nil
}

// checkDefinitions is for the objects that came from another database, and so are not in the script's text.
func (w *writes) checkDefinitions(ctx context.Context) error {
	texts, err := engine.Column[string](ctx, w.conn.Conn, `SELECT text FROM (
		SELECT database_name, schema_name AS text FROM duckdb_schemas()
		UNION ALL SELECT database_name, concat(sql, comment) FROM duckdb_tables()
		UNION ALL SELECT database_name, concat(sql, comment) FROM duckdb_views()
		UNION ALL SELECT database_name, concat(comment) FROM duckdb_columns()
		UNION ALL SELECT database_name, concat(function_name, macro_definition) FROM duckdb_functions()
		) WHERE `+ofLake)
	if err != nil {
		return err
	}
	return guard.CheckText("a copied definition", texts...)
}

// parquetMayChange reports whether plain constants may spell a value that Parquet does not keep.
func (w *writes) parquetMayChange(s sqltext.Statement, name string) bool {
	signed := slices.ContainsFunc(s.Strings(), func(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "-") })
	return signed || slices.ContainsFunc(w.columnTypes[name], guard.HasLossyType)
}

// typesWritten returns the column types of a statement's table, where the statement or the kind of catalog makes them matter.
func (w *writes) typesWritten(ctx context.Context, s sqltext.Statement, name string) ([]string, error) {
	c := w.conn.session.Catalog
	if (c.Location.InlinesAsDuckDB() || c.ExtensionOnly()) && !insertsPlainValues(s) {
		return nil, nil
	}
	if copiesDatabase(s) {
		return nil, w.writer.Inline(ctx, 0)
	}
	if s.Verb() == "CREATE" {
		var types []string
		query := s.Text[s.At(queryOfCreate(s)).Start:]
		columns, _ := resultset.Describe(ctx, w.conn.Conn, "FROM ("+query+"\n)") // The statement itself will say what is wrong.
		for _, column := range columns {
			types = append(types, column.Type)
		}
		return types, nil
	}
	types, known := w.columnTypes[name]
	if known {
		return types, nil
	}
	types, err := engine.Column[string](ctx, w.conn.Conn,
		"SELECT data_type FROM duckdb_columns() WHERE "+ofLake+" AND lower(table_name) = lower("+engine.Literal(name)+")")
	w.columnTypes[name] = types
	return types, err
}
