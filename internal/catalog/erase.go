package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Erasure takes some rows of one table, dropped or not, out of every snapshot.
type Erasure struct {
	Table   Table
	Files   []ErasedFile
	Inlined []ErasedInlined
	// PlannedAt was the newest snapshot when the rows were found.
	PlannedAt int64
}

// ErasedFile is a data file that has some of the rows.
type ErasedFile struct {
	Old FileState
	// Positions are those of the rows, in order.
	Positions []int64
	// New has the other rows in their order, with what the old one's delete files say of them. It is nil if there are none.
	// It gets an id of its own, so that no plan that was made on the old file can be committed.
	New *NewFile
}

// ErasedInlined is the rows in one inlined table.
type ErasedInlined struct {
	Name     string
	Versions []RowVersion
}

// RowVersion is a row as one snapshot inserted it.
type RowVersion struct {
	RowID int64
	Span
}

// Erase makes an erasure in the current snapshot, and returns the files that the catalog has let go of.
// It fails with [problem.ErrConflict] if one of the rows has been moved, updated or deleted since.
func (c *Commit) Erase(ctx context.Context, erasure Erasure) (released []File, _ error) {
	c.Record(FilesMoved(erasure.Table.ID)...)
	for _, inlined := range erasure.Inlined {
		if err := c.eraseInlined(ctx, inlined); err != nil {
			return nil, err
		}
	}
	replacement := Replacement{Table: erasure.Table}
	successors := map[int64]int64{}
	for _, file := range erasure.Files {
		file.Old.InlinedDeletes = 1 // Whatever the plan saw, some may have come since.
		replacement.Replaced = append(replacement.Replaced, file.Old)
		if file.New != nil {
			replacement.Added = append(replacement.Added, c.numbered(*file.New))
			successors[file.Old.ID] = replacement.Added[len(replacement.Added)-1].Written.ID
		}
	}
	e := &expectations{tx: c.Tx}
	e.files([]Inputs{{Files: replacement.Replaced}})
	if err := e.check(ctx); err != nil {
		return nil, err
	}
	carried, err := c.carriedDeletes(ctx, erasure, successors)
	if err != nil {
		return nil, err
	}
	if released, err = c.Files().Replace(ctx, replacement); err != nil {
		return nil, err
	}
	return released, c.sql.InsertRows(ctx, carried)
}

// carriedDeletes renumbers the files' inlined deletes for their successors. Doing so here lets small writes to other rows go on meanwhile.
func (c *Commit) carriedDeletes(ctx context.Context, erasure Erasure, successors map[int64]int64) (*backend.Rows, error) {
	rows := backend.NewRows(c.format.Inlined.DeleteTable(erasure.Table.ID), "file_id", "row_id", "begin_snapshot")
	erased := map[int64][]int64{}
	var ids []int64
	for _, file := range erasure.Files {
		erased[file.Old.ID] = file.Positions
		ids = append(ids, file.Old.ID)
	}
	deletes, err := c.Inlined().deletesOf(ctx, erasure.Table.ID)
	if err != nil {
		return nil, err
	}
	query := "SELECT file_id, row_id, begin_snapshot FROM " + deletes + " WHERE " + engine.Among("file_id", ids)
	return rows, c.sql.Select(ctx, query, func(row engine.Row) error {
		var file, position, snapshot int64
		if err := row.Scan(&file, &position, &snapshot); err != nil {
			return err
		}
		before, isErased := slices.BinarySearch(erased[file], position)
		successor, goesOn := successors[file]
		switch {
		case isErased && snapshot > erasure.PlannedAt: // It may have a new version.
			return errInputsChanged
		case !isErased && goesOn:
			rows.Add(successor, position-int64(before), snapshot)
		}
		return nil
	})
}

func (c *Commit) eraseInlined(ctx context.Context, inlined ErasedInlined) error {
	has, err := c.sql.Has(ctx, inlined.Name)
	if err != nil {
		return err
	}
	if !has {
		return errInputsChanged
	}
	rows := backend.NewRows("lakectl_erased", "id", "inserted", "deleted")
	for _, version := range inlined.Versions {
		rows.Add(version.RowID, version.Begin, version.End.V)
	}
	if err := c.sql.Stage(ctx, "id BIGINT, inserted BIGINT, deleted BIGINT", rows); err != nil {
		return err
	}
	names := c.format.Inlined
	chosen := fmt.Sprintf("(t.%s, t.%s, coalesce(t.%s, 0)) IN (SELECT (e.id, e.inserted, e.deleted) FROM lakectl_erased e)",
		names.RowID, names.Begin, names.End)
	deleted, err := c.sql.Delete(ctx, inlined.Name, chosen)
	if err == nil && deleted != int64(len(inlined.Versions)) {
		return errInputsChanged
	}
	return err
}

// Appended returns, in order, those of a table's data files whose row ids are sure to count up from their row_id_start:
// a retained commit wrote each, and deleted nothing from the table. Any other may store ids of its own.
func (f Files) Appended(ctx context.Context, table int64) ([]int64, error) {
	query := fmt.Sprintf(`
		SELECT data_file_id
		FROM ducklake_data_file JOIN ducklake_snapshot ON snapshot_id = begin_snapshot JOIN ducklake_snapshot_changes USING (snapshot_id)
		WHERE table_id = %d AND data_file_id < next_file_id AND partial_max IS NULL AND row_id_start IS NOT NULL
		  AND regexp_extract_all(changes_made, '(\w+):%[1]d\b', 1) = ['%s']
		ORDER BY 1`, table, InsertedInto)
	ids, err := engine.Column[int64](ctx, f.sql.Conn, query)
	return ids, problem.During("find the files that were appended", err)
}

// looseBounds is a condition on a row t of a table's bounds. It is true unless each bound is also one of the table's files'.
func looseBounds(tables []int64) string {
	ofFile := func(bound string) string {
		return fmt.Sprintf(`(t.%s IS NULL OR (t.table_id, t.column_id, t.%[1]s) IN (
			SELECT (table_id, column_id, %[1]s) FROM ducklake_file_column_stats WHERE %[1]s IS NOT NULL AND %[2]s))`,
			bound, engine.Among("table_id", tables))
	}
	isLoose := "t.extra_stats IS NOT NULL OR NOT " + ofFile("min_value") + " OR NOT " + ofFile("max_value")
	return engine.Among("t.table_id", tables) + " AND (" + isLoose + ")"
}

// HasLooseBounds reports whether a bound of one of the tables may be the value of a row that it no longer has.
func (s Stats) HasLooseBounds(ctx context.Context, tables []int64) (has bool, err error) {
	err = s.sql.Get(ctx, "SELECT count(*) > 0 FROM ducklake_table_column_stats t WHERE "+looseBounds(tables), &has)
	return has, problem.During("read the tables' bounds", err)
}

// ForgetLooseBounds makes such bounds unknown. It takes a snapshot, or attached clients would write them back.
func (c *Commit) ForgetLooseBounds(ctx context.Context, tables []int64) error {
	_, err := c.sql.Delete(ctx, "ducklake_table_column_stats", looseBounds(tables))
	return err
}

// tablesWithValues names those of the catalog's tables that may have held a value of some of the lake's, or a path with one.
func (tx *Tx) tablesWithValues(ctx context.Context, tables []int64) ([]string, error) {
	names, err := tx.catalogTables(ctx)
	if err != nil {
		return nil, err
	}
	others := []string{"lakectl_repair", "lakectl_import_file", "lakectl_hold_file", "lakectl_backup_file", RunTable}
	chosen := slices.Concat(tx.format.TablesWith("data_file_id"), others, []string{"ducklake_table_column_stats"})
	return slices.DeleteFunc(names, func(name string) bool {
		inlines := func(table int64) bool {
			return strings.HasPrefix(name, fmt.Sprint(tx.format.Inlined.DataPrefix, table, "_"))
		}
		return !slices.Contains(chosen, name) && !slices.ContainsFunc(tables, inlines)
	}), nil
}

// Mention is text of the users' own in the catalog.
type Mention struct {
	// Kind is snapshot, view, macro, comment or default.
	Kind string
	// Name is a snapshot's id, or the name of a view, macro or column.
	Name string
}

// Mentions finds where any of some texts stands, in any case.
func (l Lake) Mentions(ctx context.Context, texts []string) ([]Mention, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	query := `
		SELECT DISTINCT kind, name FROM (
			SELECT 'snapshot' AS kind, snapshot_id::VARCHAR AS name, concat_ws(' ', commit_message, commit_extra_info) AS text
			FROM ducklake_snapshot_changes
			UNION ALL SELECT 'view', view_name, sql FROM ducklake_view
			UNION ALL SELECT 'macro', macro_name, sql FROM ducklake_macro JOIN ducklake_macro_impl USING (macro_id)
			UNION ALL SELECT 'comment', '', value FROM ducklake_tag
			UNION ALL SELECT 'comment', '', value FROM ducklake_column_tag
			UNION ALL SELECT 'default', column_name, concat_ws(' ', initial_default, default_value) FROM ducklake_column)
		WHERE ` + ContainsAny("text", texts) + ` ORDER BY ALL`
	found, err := engine.Collect(ctx, l.sql.Conn, query, func(m *Mention) []any { return []any{&m.Kind, &m.Name} })
	return found, problem.During("search the catalog", err)
}

// ContainsAny is a condition that a column has one of some texts in it, in any case.
func ContainsAny(column string, texts []string) string {
	conditions := []string{"false"}
	for _, text := range texts {
		conditions = append(conditions, "contains(lower("+column+"), lower("+engine.Literal(text)+"))")
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// UpgradeBackups names the schemas of the catalog's database to which an upgrade has copied it.
func (l Lake) UpgradeBackups(ctx context.Context) ([]string, error) { return l.sql.UpgradeBackups(ctx) }
