package twin

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// One definition that the extension does not understand keeps it from loading any. So all are adapted, and not just those that are needed.

// The types and the partition transforms that the embedded extension knows, as patterns.
const (
	scalarTypes = `boolean|u?int(8|16|32|64|128)|float(32|64)|decimal\(\d+, ?\d+\)|time(_ns|tz)?|date|timestamp(_s|_ms|_us|_ns|tz)?|` +
		`interval|varchar|blob|uuid|json|variant|geometry`
	columnTypes = scalarTypes + `|struct|list|map`
	transforms  = `identity|year|month|day|hour|bucket\(\d+\)`
)

// nullType has no value but NULL. Its columns are read as [catalog.Column.SQLType] has them.
const nullType = "null"

var hasTwin = regexp.MustCompile(`(?i)^(` + columnTypes + `|` + nullType + `)$`).MatchString

func (b *builder) refuseUnknownTypes(format catalog.Format) {
	if b.onlyCounts() {
		return
	}
	for table, history := range b.columns {
		at := slices.IndexFunc(history, func(c catalog.Column) bool {
			return !hasTwin(c.Type) || format.CheckTypes([]catalog.Column{c}) != nil
		})
		if at >= 0 {
			b.refuse("table", b.tables[table], fmt.Sprintf("it does not know the type %s of %q", history[at].Type, history[at].Name))
		}
	}
}

func (b *builder) adaptDefinitions(ctx context.Context) error {
	statements := []string{
		"UPDATE ducklake_metadata SET value = " + engine.Literal(older.Version) + " WHERE key = 'version'",
		"UPDATE ducklake_table_stats SET next_row_id = 0 WHERE next_row_id IS NULL",
		// A table with a type that has no twin is only listed and counted.
		`UPDATE ducklake_column c SET initial_default = NULL, default_value = NULL, column_type = CASE
			WHEN lower(column_type) = '` + nullType + `' THEN 'int32'
			WHEN lower(column_type) LIKE 'timestamptz%' THEN 'timestamptz'
			WHEN EXISTS (FROM ducklake_column f WHERE f.table_id = c.table_id AND f.parent_column = c.column_id) THEN 'struct'
			ELSE 'blob' END
		WHERE NOT regexp_full_match(lower(column_type), '` + columnTypes + `')`,
		// Only writes use this default.
		`UPDATE ducklake_column SET default_value = NULL
		WHERE default_value_type = 'expression' AND ` + syntaxError("'SELECT ' || default_value") + ` IS NOT NULL`,
		// The extension skips files by buckets alone, which it finds by the key's own index. Bounds do the rest.
		"DELETE FROM ducklake_partition_column WHERE NOT regexp_full_match(transform, '" + transforms + "')",
	}
	return b.conn.Exec(ctx, strings.Join(statements, ";\n"))
}

// syntaxError is SQL for what the embedded parser says against a query, or NULL.
func syntaxError(query string) string {
	return fmt.Sprintf("if(json_serialize_sql(%s)->>'error_type' = 'parser', json_serialize_sql(%[1]s)->>'error_message', NULL)", query)
}
