package repair

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
)

func altered(table int64) []catalog.Change {
	return []catalog.Change{catalog.TableChange(catalog.AlteredTable, table)}
}

// EndTableVersion ends one where its successor begins.
type EndTableVersion struct {
	Version catalog.Table
	At      int64
	// Unlist names an empty inlined table that fits no version.
	Unlist string
}

func (f EndTableVersion) changes() []catalog.Change { return altered(f.Version.ID) }

func (f EndTableVersion) apply(ctx context.Context, e *editor) error {
	where := fmt.Sprintf("table_id = %d AND begin_snapshot = %d", f.Version.ID, f.Version.Begin)
	if err := e.update(ctx, "ducklake_table", where, map[string]string{"end_snapshot": fmt.Sprint(f.At)}); err != nil {
		return err
	}
	return e.delete(ctx, "ducklake_inlined_data_tables", "table_name = "+engine.Literal(f.Unlist))
}

// EndColumnVersion ends one where its successor begins.
type EndColumnVersion struct {
	TableID int64
	Version catalog.Column
	At      int64
}

func (f EndColumnVersion) changes() []catalog.Change { return altered(f.TableID) }

func (f EndColumnVersion) apply(ctx context.Context, e *editor) error {
	return e.update(ctx, "ducklake_column", columnRow(f.TableID, f.Version), map[string]string{"end_snapshot": fmt.Sprint(f.At)})
}

// DeduplicateColumn leaves one of a column's rows, which are all alike.
type DeduplicateColumn struct {
	TableID int64
	Version catalog.Column
}

func (f DeduplicateColumn) changes() []catalog.Change { return altered(f.TableID) }

func (f DeduplicateColumn) apply(ctx context.Context, e *editor) error {
	const table, kept = "ducklake_column", "temp.main.lakectl_kept"
	where, columns := columnRow(f.TableID, f.Version), e.format.Tables[table]
	distinct := "SELECT DISTINCT " + strings.Join(columns, ", ") + " FROM " + table + " WHERE " + where
	if err := e.sql.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+kept+" AS "+distinct); err != nil {
		return err
	}
	if err := e.delete(ctx, table, where); err != nil {
		return err
	}
	return e.sql.InsertFrom(ctx, table, columns, "FROM "+kept)
}

func columnRow(table int64, version catalog.Column) string {
	return fmt.Sprintf("table_id = %d AND column_id = %d AND begin_snapshot = %d", table, version.ID, version.Begin)
}

// AddSchemaVersions writes those that inlined tables lack.
type AddSchemaVersions struct{}

func (AddSchemaVersions) changes() []catalog.Change { return nil }

func (AddSchemaVersions) apply(ctx context.Context, e *editor) error {
	return e.tx.Inlined().AddMissingSchemaVersions(ctx)
}

// Protect suspends the extension's own expiry and cleanup.
type Protect struct{}

func (Protect) changes() []catalog.Change { return nil }

func (Protect) apply(ctx context.Context, e *editor) error { return state.Protect(ctx, e.tx) }
