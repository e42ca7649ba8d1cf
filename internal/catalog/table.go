package catalog

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// Table is one version of a table's row. A rename starts a new one.
type Table struct {
	Span
	ID, SchemaID int64
	Schema, Name string
	Dir          string // where its files go, with a trailing slash
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// DisplayName joins the parts of a name, quoting only those that need it.
func DisplayName(parts ...string) string {
	shown := slices.Clone(parts)
	for i, part := range parts {
		if !plainName.MatchString(part) {
			shown[i] = engine.Ident(part)
		}
	}
	return strings.Join(shown, ".")
}

// String is schema.table, as users would type it.
func (t Table) String() string { return DisplayName(t.Schema, t.Name) }

// SQL is the table's full name in the attached lake.
func (t Table) SQL() string { return engine.Ident(LakeName, t.Schema, t.Name) }

// Tables returns the tables at a snapshot, or at [Present], sorted by name.
func (tx *Tx) Tables(ctx context.Context, snapshot int64) ([]Table, error) {
	return tx.tablesWhere(ctx, VisibleAt("t", snapshot))
}

// TableVersions returns every row of ducklake_table, those of dropped and renamed tables too.
func (tx *Tx) TableVersions(ctx context.Context) ([]Table, error) { return tx.tablesWhere(ctx, "true") }

func (tx *Tx) tablesWhere(ctx context.Context, condition string) ([]Table, error) {
	return engine.Collect(ctx, tx.Conn, `
		SELECT table_id, begin_snapshot, end_snapshot, schema_id, schema_name, table_name, dir
		FROM `+tx.tableRows()+` t WHERE `+condition+` ORDER BY schema_name, table_name, begin_snapshot`,
		func(t *Table) []any { return []any{&t.ID, &t.Begin, &t.End, &t.SchemaID, &t.Schema, &t.Name, &t.Dir} })
}

// tableRows is ducklake_table with schema_name and dir. A table can outlive its schema's row.
func (tx *Tx) tableRows() string {
	data := engine.Literal(tx.Settings().DataPath)
	return `(SELECT t.*, coalesce(s.schema_name, '') AS schema_name, ` + resolve("t", resolve("s", data)) + ` AS dir
		FROM ducklake_table t LEFT JOIN ducklake_schema s USING (schema_id))`
}

// TableDirs is a FROM item with each table's id and folder, as table_id and dir.
func (tx *Tx) TableDirs() string {
	return "(SELECT table_id, arg_max(dir, begin_snapshot) AS dir FROM " + tx.tableRows() + " GROUP BY table_id)"
}

// FullPath is SQL for the full path of the file row with the given alias, joined to [Tx.TableDirs] as dirs.
func FullPath(alias, dirs string) string { return resolve(alias, dirs+".dir") }

func resolve(alias, base string) string {
	return "CASE WHEN " + alias + ".path IS NULL THEN " + base +
		" WHEN " + alias + ".path_is_relative::BOOLEAN THEN " + base + " || " + alias + ".path ELSE " + alias + ".path END"
}
