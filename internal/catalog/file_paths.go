package catalog

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// fullPath is SQL for the path of the file row with the alias f, joined to [Tx.tableDirs] as d.
var fullPath = resolve("f", "d.dir")

// resolve is SQL for a row's path, which may be relative to base.
func resolve(alias, base string) string {
	return fmt.Sprintf(`CASE WHEN %[1]s.path IS NULL THEN %[2]s
		WHEN %[1]s.path_is_relative::BOOLEAN THEN %[2]s || %[1]s.path
		ELSE %[1]s.path END`, alias, base)
}

// stored splits a full path as the catalog keeps it: relative to dir if it lies there.
func stored(dir, path string) (string, bool) { return strings.CutPrefix(path, dir) }

// fileRows is a FROM item with the data and delete files, whose paths are as stored.
var fileRows = `(
	SELECT data_file_id AS id, true AS is_data, data_file_id, table_id, path, path_is_relative, file_size_bytes, end_snapshot
	FROM ducklake_data_file WHERE ` + IsFile + `
	UNION ALL SELECT delete_file_id, false, data_file_id, table_id, path, path_is_relative, file_size_bytes, end_snapshot
	FROM ducklake_delete_file)`

// Rows is a FROM item with every data and delete file: its full path, id, is_data, data_file_id, table_id, size and end_snapshot.
func (f Files) Rows() string {
	return `(
		SELECT ` + fullPath + ` AS path, id, is_data, data_file_id, table_id, file_size_bytes AS size, end_snapshot
		FROM ` + fileRows + ` f
		LEFT JOIN ` + f.tx.tableDirs() + ` d USING (table_id)
		WHERE ` + fullPath + ` IS NOT NULL)`
}

// Each gives the id, path and size of every data and delete file to a function, in the order of ids.
func (f Files) Each(ctx context.Context, each func(File)) error {
	return f.sql.Select(ctx, "SELECT id, path, size FROM "+f.Rows()+" ORDER BY id", func(row engine.Row) error {
		var file File
		var size Optional
		if err := row.Scan(&file.ID, &file.Path, &size); err != nil {
			return err
		}
		file.Size = size.V
		each(file)
		return nil
	})
}

// PathList is the paths of files. They are kept in the engine, apart from their folders, so that a million take little memory.
type PathList struct {
	conn        *engine.Conn
	files, dirs string
}

// PathsFrom lists the data and delete files whose ids are at least the given one. The list lasts until the next is made.
func (f Files) PathsFrom(ctx context.Context, firstID int64) (list PathList, err error) {
	list.conn = f.sql.Local()
	if list.dirs, err = f.sql.Export(ctx, "lakectl_path_dirs", "FROM "+f.tx.tableDirs()); err != nil {
		return list, problem.During("read the tables' folders", err)
	}
	query := fmt.Sprintf("SELECT table_id, path, path_is_relative::BOOLEAN AS path_is_relative FROM %s WHERE id >= %d", fileRows, firstID)
	list.files, err = f.sql.Export(ctx, "lakectl_paths", query)
	return list, problem.During("read the files' paths", err)
}

// Each gives every path to a function. Call it after the transaction, if that function looks at files.
func (l PathList) Each(ctx context.Context, each func(path string)) error {
	const pathsPerQuery = 30_000
	var last int64
	if err := l.conn.Get(ctx, "SELECT coalesce(max(rowid), -1) FROM "+l.files, &last); err != nil {
		return err
	}
	var path string
	scan := func(row engine.Row) error {
		if err := row.Scan(&path); err != nil {
			return err
		}
		each(path)
		return nil
	}
	for first := int64(0); first <= last; first += pathsPerQuery {
		query := fmt.Sprintf(`
			SELECT %s FROM %s f LEFT JOIN %s d USING (table_id)
			WHERE f.rowid >= %d AND f.rowid < %d AND %[1]s IS NOT NULL`, fullPath, l.files, l.dirs, first, first+pathsPerQuery)
		if err := l.conn.Select(ctx, query, scan); err != nil {
			return err
		}
	}
	return nil
}

// Unnamed returns those of the paths that no data or delete file has.
func (f Files) Unnamed(ctx context.Context, paths []string) ([]string, error) {
	return engine.Column[string](ctx, f.sql.Conn, "SELECT unnest(["+engine.Literals(paths)+"]) EXCEPT SELECT path FROM "+f.Rows())
}

// NewestBelow returns the paths of up to so many of the newest files in a folder.
func (f Files) NewestBelow(ctx context.Context, dir string, limit int) ([]string, error) {
	query := fmt.Sprintf("SELECT path FROM %s WHERE starts_with(path, %s) ORDER BY id DESC LIMIT %d", f.Rows(), engine.Literal(dir), limit)
	return engine.Column[string](ctx, f.sql.Conn, query)
}

// ForeignStores returns one path for each kind of remote store that holds a file registered by its full path.
func (f Files) ForeignStores(ctx context.Context) ([]string, error) {
	query := "SELECT min(path) AS path FROM " + f.sql.NativeTable("ducklake_data_file") +
		" WHERE NOT path_is_relative AND path LIKE '%://%' GROUP BY substr(path, 1, 5)"
	return engine.Column[string](ctx, f.sql.Conn, "FROM "+f.sql.Native(query))
}

// AnyExternal reports whether any file of the lake, or of its cleanup queue, may lie outside the data path.
func (f Files) AnyExternal(ctx context.Context) (found bool, err error) {
	dataPath := f.tx.Settings().DataPath
	outside := fmt.Sprintf("NOT path_is_relative AND substr(path, 1, %d) <> %s OR path LIKE '%%../%%'",
		utf8.RuneCountInString(dataPath), engine.Literal(dataPath))
	var queries []string
	for _, table := range []string{"ducklake_data_file", "ducklake_delete_file", queueTable} {
		queries = append(queries, "SELECT path FROM "+f.sql.NativeTable(table)+" WHERE "+outside)
	}
	err = f.sql.Get(ctx, "SELECT count(*) > 0 FROM "+f.sql.Native(strings.Join(queries, " UNION ALL ")+" LIMIT 1"), &found)
	return found, err
}
