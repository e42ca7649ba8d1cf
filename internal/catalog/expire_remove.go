package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

func (s Snapshots) removeFiles(ctx context.Context, found unreachable) error {
	if err := s.tx.Queue().Add(ctx, found.outside); err != nil {
		return err
	}
	if err := s.tx.Queue().addFrom(ctx, "lakectl_unreachable WHERE inside"); err != nil {
		return err
	}
	var files removal
	err := s.sql.Select(ctx, "SELECT id, table_id, is_data FROM lakectl_unreachable", func(row engine.Row) error {
		var id, table int64
		var isData bool
		err := row.Scan(&id, &table, &isData)
		if isData {
			files.data = append(files.data, id)
			files.addInlinedDeletes(table, id)
		} else {
			files.deletes = append(files.deletes, id)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := s.tx.Files().remove(ctx, files); err != nil {
		return err
	}
	return s.tx.Checksums().Prune(ctx)
}

// removeInlined drops the inlined tables of removed tables. A live table's are only emptied, or attached readers would fail.
func (s Snapshots) removeInlined(ctx context.Context, expiry Expiry, removedTables []int64) error {
	inlined, err := s.tx.Inlined().Tables(ctx, expiry.Only...)
	if err != nil {
		return err
	}
	empty, err := s.sql.SurelyEmpty(ctx)
	if err != nil {
		return err
	}
	names := s.tx.format.Inlined
	var dropped, probes []string
	for _, table := range removedTables {
		dropped = append(dropped, names.DeleteTable(table))
	}
	for n, table := range inlined {
		switch {
		case slices.Contains(removedTables, table.TableID):
			dropped = append(dropped, table.Name)
		case !empty[table.Name]:
			probes = append(probes, fmt.Sprintf("SELECT %d AS n, %s AS ended FROM %s", n, names.End, s.sql.NativeTable(table.Name)))
		}
	}
	if err := s.sql.DropTables(ctx, dropped...); err != nil {
		return err
	}
	unneeded := expiry.History.Unneeded("t."+names.Begin, "t."+names.End)
	var deletions []backend.Deletion
	err = s.sql.SumTables(ctx, "count(*) AS deleted", "ended IS NOT NULL", probes, func(row engine.Row) error {
		var n int
		err := row.Scan(&n, new(int64))
		deletions = append(deletions, backend.Deletion{Table: inlined[n].Name, Where: unneeded})
		return err
	})
	if err != nil {
		return problem.During("find deleted inlined rows", err)
	}
	return s.sql.DeleteAll(ctx, deletions...)
}

// removeTables is the only place where column rows go. The tables' files have gone already.
func (s Snapshots) removeTables(ctx context.Context, tables []int64) error {
	if len(tables) == 0 {
		return nil
	}
	ofTables := engine.Among("table_id", tables)
	deletions := []backend.Deletion{
		{Table: "ducklake_name_mapping", Where: "mapping_id IN (SELECT mapping_id FROM ducklake_column_mapping WHERE " + ofTables + ")"},
		{Table: "ducklake_tag", Where: engine.Among("object_id", tables)},
		{Table: "ducklake_metadata", Where: "scope = 'table' AND " + engine.Among("scope_id", tables)},
	}
	ofFiles := s.tx.format.TablesWith("data_file_id")
	for _, table := range s.tx.format.TablesWith("table_id") {
		if !slices.Contains(ofFiles, table) {
			deletions = append(deletions, backend.Deletion{Table: table, Where: ofTables})
		}
	}
	return s.sql.DeleteAll(ctx, deletions...)
}

// removeObjects removes views, comments, macros and schemas.
func (s Snapshots) removeObjects(ctx context.Context, history History) error {
	invisible := history.invisible("t.begin_snapshot", "t.end_snapshot")
	const ofNoMacro = "macro_id NOT IN (SELECT macro_id FROM ducklake_macro)"
	deletions := []backend.Deletion{
		{Table: "ducklake_tag", Where: invisible},
		{Table: "ducklake_macro", Where: invisible},
		{Table: "ducklake_macro_impl", Where: ofNoMacro},
		{Table: "ducklake_macro_parameters", Where: ofNoMacro},
	}
	for _, table := range s.tx.format.TablesWith("view_id") {
		deletions = append(deletions, backend.Deletion{Table: table, Where: invisible})
	}
	if err := s.sql.DeleteAll(ctx, deletions...); err != nil {
		return err
	}
	return s.removeSchemas(ctx, invisible)
}

// removeSchemas goes from the innermost outwards, so that each one which stays keeps its path.
func (s Snapshots) removeSchemas(ctx context.Context, invisible string) error {
	// The first schema's UUID is the lake's identity.
	unused := `schema_id > 0 AND schema_id NOT IN (
		SELECT schema_id FROM ducklake_table
		UNION ALL SELECT coalesce(` + s.tx.format.Column("ducklake_schema", "parent_schema_id") + `, 0) FROM ducklake_schema)`
	for {
		removed, err := s.sql.Delete(ctx, "ducklake_schema", unused+" AND "+invisible)
		if err != nil {
			return err
		}
		if removed == 0 {
			break
		}
	}
	_, err := s.sql.Delete(ctx, "ducklake_metadata", "scope = 'schema' AND scope_id NOT IN (SELECT schema_id FROM ducklake_schema)")
	return err
}
