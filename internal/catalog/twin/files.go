package twin

import (
	"context"
	"os"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// nowhere is a folder that cannot exist. It is the twin's data path, and that of all its tables.
const nowhere = os.DevNull + "/"

// resolvePaths gives each file its full path, and takes all folders away.
func (b *builder) resolvePaths(ctx context.Context) error {
	dirs := map[int64]string{}
	for _, table := range b.needs.tables {
		dirs[table] = b.tables[table].Dir
	}
	if err := b.stage(ctx, dirs); err != nil {
		return err
	}
	const resolve = " SET path = staged.text || path, path_is_relative = false FROM staged WHERE table_id = staged.id AND path_is_relative"
	return b.conn.Exec(ctx, strings.Join([]string{
		"UPDATE ducklake_data_file" + resolve,
		"UPDATE ducklake_delete_file" + resolve,
		"UPDATE ducklake_table SET path = NULL",
		"UPDATE ducklake_schema SET path = NULL",
		"UPDATE ducklake_metadata SET value = " + engine.Literal(nowhere) + " WHERE key = 'data_path'",
	}, ";\n"))
}

// vector is a Puffin file, and the path of its data file.
type vector struct {
	catalog.DeleteFile
	dataPath string
}

// convertVectors replaces the Puffin files that may be containers. The extension reads a bare vector, and fails on anything else.
func (b *builder) convertVectors(ctx context.Context, convert Converter) error {
	vectors, err := engine.Collect(ctx, b.conn, `
		SELECT delete_file_id, v.table_id, data_file_id, v.begin_snapshot, v.end_snapshot, v.partial_max, v.path, format,
		       delete_count, v.file_size_bytes, v.footer_size, coalesce(v.encryption_key, ''), d.path
		FROM ducklake_delete_file v JOIN ducklake_data_file d USING (data_file_id)
		WHERE format = 'puffin' AND (v.footer_size IS DISTINCT FROM 0 OR v.partial_max IS NOT NULL)`,
		func(v *vector) []any {
			return []any{&v.ID, &v.TableID, &v.DataFileID, &v.Begin, &v.End, &v.PartialMax, &v.Path, &v.Format,
				&v.Rows, &v.Size, &v.FooterSize, &v.Key, &v.dataPath}
		})
	if err != nil {
		return err
	}
	for _, v := range vectors {
		if b.refusals[v.TableID] != nil {
			continue
		}
		file, err := convert(ctx, v.DeleteFile, v.dataPath)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil { // The statement may not read this table at all.
			b.refusals[v.TableID] = problem.During("read the deletes of "+b.tables[v.TableID].String(), err)
			continue
		}
		if err := b.replaceVector(ctx, v.ID, file); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) replaceVector(ctx context.Context, id int64, file catalog.DeleteFile) error {
	if file.Rows == 0 {
		return b.conn.Exec(ctx, "DELETE FROM ducklake_delete_file WHERE delete_file_id = ?", id)
	}
	// As an argument, the key stays out of the trace.
	return b.conn.Exec(ctx, `
		UPDATE ducklake_delete_file
		SET format = 'parquet', path = ?, delete_count = ?, file_size_bytes = ?, footer_size = ?, partial_max = ?,
		    encryption_key = nullif(?, '')
		WHERE delete_file_id = ?`,
		file.Path, file.Rows, file.Size, file.FooterSize.V, file.PartialMax.V, file.Key, id)
}
