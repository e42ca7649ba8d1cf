package catalog

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Table is one version of a table's row. A rename starts a new one.
type Table struct {
	Span
	ID, SchemaID int64
	Schema       SchemaPath
	Name         string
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
func (t Table) String() string { return DisplayName(t.Schema.With(t.Name)...) }

// FoldedName is the same for tables of one name, in whatever case.
func (t Table) FoldedName() string { return engine.FoldName(t.String()) }

// HasNameOf ignores case, as DuckDB does.
func (t Table) HasNameOf(other Table) bool {
	return t.Schema.Same(other.Schema) && engine.SameName(t.Name, other.Name)
}

// LastVersions returns that of each table, by its id.
func LastVersions(versions []Table) map[int64]Table {
	last := map[int64]Table{}
	for _, version := range versions {
		// A version that one commit both made and ended has the same beginning as the next.
		known, seen := last[version.ID]
		if !seen || version.Begin > known.Begin || (version.Begin == known.Begin && known.End == Some(known.Begin)) {
			last[version.ID] = version
		}
	}
	return last
}

// SQL is the table's full name in the attached lake.
func (t Table) SQL() string { return engine.Ident(LakeName, t.Schema.Flat(), t.Name) }

// TableIDs returns the id of each table.
func TableIDs(tables []Table) []int64 {
	ids := make([]int64, len(tables))
	for i, table := range tables {
		ids[i] = table.ID
	}
	return ids
}

// At returns the tables at a snapshot, or at [Present], sorted by name.
func (t Tables) At(ctx context.Context, snapshot int64) ([]Table, error) {
	return t.where(ctx, VisibleAt("t", snapshot))
}

// Versions returns every version of every table, those of dropped and renamed tables too.
func (t Tables) Versions(ctx context.Context) ([]Table, error) { return t.where(ctx, "true") }

// WithIDs returns those of the present tables that have the ids, sorted by name.
func (t Tables) WithIDs(ctx context.Context, ids []int64) ([]Table, error) {
	return t.where(ctx, engine.Among("t.table_id", ids)+" AND "+VisibleAt("t", Present))
}

func (t Tables) where(ctx context.Context, condition string) ([]Table, error) {
	schemas, err := t.tx.Schemas().paths(ctx)
	if err != nil {
		return nil, err
	}
	query := "SELECT table_id, begin_snapshot, end_snapshot, schema_id, table_name, dir FROM " + t.tx.tableRows() + " t WHERE " + condition
	tables, err := engine.Collect(ctx, t.sql.Conn, query, func(t *Table) []any {
		return []any{&t.ID, &t.Begin, &t.End, &t.SchemaID, &t.Name, &t.Dir}
	})
	for i, table := range tables {
		tables[i].Schema = schemas[table.SchemaID]
	}
	slices.SortFunc(tables, func(a, b Table) int {
		return cmp.Or(a.Schema.Compare(b.Schema), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Begin, b.Begin))
	})
	return tables, problem.During("list the tables", err)
}

// tableRows is ducklake_table with dir. A table can outlive its schema's row.
func (tx *Tx) tableRows() string {
	data := engine.Literal(tx.Settings().DataPath)
	return `(SELECT t.*, ` + resolve("t", resolve("s", data)) + ` AS dir
		FROM ducklake_table t LEFT JOIN ducklake_schema s USING (schema_id))`
}

// tableDirs is a FROM item with each table's id and folder, as table_id and dir.
func (tx *Tx) tableDirs() string {
	return "(SELECT table_id, arg_max(dir, begin_snapshot) AS dir FROM " + tx.tableRows() + " GROUP BY table_id)"
}
