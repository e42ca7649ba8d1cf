package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// AbsolutePaths returns the paths of the data files and queued files that are registered by their full path.
func (f Files) AbsolutePaths(ctx context.Context) ([]string, error) {
	absolute := func(table string) string {
		return "SELECT path FROM " + f.sql.NativeTable(table) + " WHERE NOT path_is_relative"
	}
	query := "FROM " + f.sql.Native(absolute("ducklake_data_file")+" UNION ALL "+absolute(queueTable))
	paths, err := engine.Column[string](ctx, f.sql.Conn, query)
	return paths, problem.During("read the paths of imported files", err)
}

// AdoptFiles points the rows of a table's data files at copies, which hold the same rows at the same positions.
// Each copy has the id of its original, and its own path, sizes, name mapping and checksum. The originals are not the lake's,
// so they are not queued. The current snapshot records that the rows have moved.
func (c *Commit) AdoptFiles(ctx context.Context, table Table, copies []DataFile) error {
	c.Record(FilesMoved(table.ID)...)
	if len(copies) == 0 {
		return nil
	}
	files := AllFiles(copies, nil)
	if err := checkDistinctPaths(files); err != nil {
		return err
	}
	rows := backend.NewRows("adopted_files", "id", "new_path", "new_relative", "new_size", "new_footer", "new_mapping", "new_groups")
	for _, file := range copies {
		path, relative := stored(table.Dir, file.Path)
		rows.Add(file.ID, path, relative, file.Size, file.FooterSize, file.MappingID, file.RowGroups)
	}
	const columns = `id BIGINT, new_path VARCHAR, new_relative BOOLEAN,
		new_size BIGINT, new_footer BIGINT, new_mapping BIGINT, new_groups BIGINT`
	if err := c.sql.Stage(ctx, columns, rows); err != nil {
		return problem.During("list the copies of "+table.String(), err)
	}
	set := map[string]string{
		"path": "new_path", "path_is_relative": "new_relative",
		"file_size_bytes": "new_size", "footer_size": "new_footer", "mapping_id": "new_mapping", "row_group_count": "new_groups",
	}
	err := c.sql.Update(ctx, backend.Update{
		Table: "ducklake_data_file",
		Set:   c.format.Fit("ducklake_data_file", set),
		From:  "temp.main.adopted_files",
		Where: "t.data_file_id = id",
	})
	if err != nil {
		return err
	}
	if err := c.Checksums().Forget(ctx, FileIDs(files)); err != nil {
		return err
	}
	return c.Checksums().Add(ctx, files)
}
