package datafile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/storage"
)

// HasConstants reports whether [Files.WithConstants] has found any.
func (s Source) HasConstants() bool { return len(s.constants) > 0 }

// WithConstants has DuckDB read the values that files do not store, so that the native writer can take
// those files: the defaults of columns that were added later, and the values in the names of folders.
func (f *Files) WithConstants(ctx context.Context, to Target, source Source) (Source, error) {
	if !to.IsNative() || !areNative(source.Columns) || source.isRemote() {
		return source, nil
	}
	defaults, err := f.readDefaults(ctx, source.Columns)
	if err != nil {
		return source, err
	}
	constants := map[int64]map[int64]any{}
	byMapping := map[int64][]catalog.DataFile{}
	for _, file := range source.Files {
		if len(defaults) > 0 {
			constants[file.ID] = defaults
		}
		if source.readsPath(file) {
			constants[file.ID] = maps.Clone(defaults)
			byMapping[file.MappingID.V] = append(byMapping[file.MappingID.V], file)
		}
	}
	for mapping, files := range byMapping {
		columns, flat := source.pathColumns(mapping)
		if !flat {
			return source, nil
		}
		for some := range slices.Chunk(files, FilesPerScan) {
			read := Source{Columns: source.Columns, Files: some, Mappings: source.Mappings}
			if err := f.readFirstRows(ctx, read, columns, constants); err != nil {
				return source, err
			}
		}
	}
	source.constants = constants
	return source, nil
}

func (s Source) isRemote() bool {
	return slices.ContainsFunc(s.Files, func(file catalog.DataFile) bool { return !storage.IsLocal(file.Path) })
}

func (f *Files) readDefaults(ctx context.Context, columns []catalog.Column) (map[int64]any, error) {
	hasNone := func(c catalog.Column) bool { return !c.InitialDefault.Valid || len(c.Children) > 0 }
	columns = slices.DeleteFunc(slices.Clone(columns), hasNone)
	defaults := map[int64]any{}
	if len(columns) == 0 {
		return defaults, nil
	}
	return defaults, f.selectValues(ctx, columns, InitialDefault, "0", "", func(int64) map[int64]any { return defaults })
}

// pathColumns returns those of the source's columns that a mapping takes from folders, and whether all such are flat.
func (s Source) pathColumns(mapping int64) (columns []catalog.Column, flat bool) {
	for _, field := range s.Mappings[mapping] {
		at := slices.IndexFunc(s.Columns, func(c catalog.Column) bool { return c.ID == field.ColumnID })
		switch {
		case !field.FromPath:
		case field.Parent.Valid || (at >= 0 && len(s.Columns[at].Children) > 0):
			return nil, false
		case at >= 0:
			columns = append(columns, s.Columns[at])
		}
	}
	return columns, true
}

// readFirstRows takes some columns from the first row of each file, as the extension reads them.
func (f *Files) readFirstRows(ctx context.Context, source Source, columns []catalog.Column, into map[int64]map[int64]any) error {
	scan, err := f.Scan(ctx, source)
	if err != nil {
		return err
	}
	unread := map[int64]bool{}
	for _, file := range source.Files {
		if file.Rows > 0 {
			unread[file.ID] = true
		}
	}
	err = f.selectValues(ctx, columns, Name, FileID, "FROM "+scan+" WHERE "+Position+" = 0", func(file int64) map[int64]any {
		delete(unread, file)
		return into[file]
	})
	if err == nil && len(unread) > 0 {
		err = fmt.Errorf("%d files have no rows where the catalog says they do", len(unread))
	}
	return err
}

// selectValues puts the columns' values of each row of a query, by their ids, in the map that into gives for its key.
func (f *Files) selectValues(
	ctx context.Context, columns []catalog.Column, value func(catalog.Column) string, key, from string, into func(key int64) map[int64]any,
) error {
	var keyOfRow int64
	selected, values, targets := []string{key + "::BIGINT"}, make([]any, len(columns)), []any{&keyOfRow}
	for i, column := range columns {
		selected, targets = append(selected, native.Selector(column.Type, value(column))), append(targets, &values[i])
	}
	return f.conn.Select(ctx, "SELECT "+strings.Join(selected, ", ")+" "+from, func(row engine.Row) error {
		if err := row.Scan(targets...); err != nil {
			return err
		}
		byID := into(keyOfRow)
		for i, column := range columns {
			byID[column.ID] = values[i]
		}
		return nil
	})
}
