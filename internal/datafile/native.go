package datafile

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// ErrAltered means that a file did not read back as it was written.
var ErrAltered = native.ErrAltered

// Output is a file that is to be written without DuckDB. Its path and its key are chosen then.
type Output struct {
	native.Output
	To Target
	// Count is how many rows it must get.
	Count int64
	// suffix is empty for a data file.
	suffix string
}

// Written is a file that was written without DuckDB. It has its Path whenever
// it may have been left, and on success its sizes, key, statistics and PartialMax.
type Written struct {
	catalog.DataFile
	// FirstInserted is the first snapshot that inserted one of its rows.
	FirstInserted int64
}

// IsNative reports whether such files can be written without DuckDB.
func (t Target) IsNative() bool {
	onlyCompression := len(t.options) <= min(len(t.compression), 1)
	return onlyCompression && native.Spec{Compression: strings.ToLower(t.compression)}.Writable()
}

func areNative(columns []catalog.Column) bool {
	return native.Spec{Columns: nativeColumns(columns)}.Writable()
}

func nativeColumns(columns []catalog.Column) []native.Column {
	all := make([]native.Column, len(columns))
	for i, c := range columns {
		all[i] = native.Column{ID: c.ID, Name: c.Name, Type: c.Type, HasDefault: c.InitialDefault.Valid}
		all[i].Children = nativeColumns(c.Children)
	}
	return all
}

// spec leaves a share of the memory to each of the files that may be written at once.
func (f *Files) spec(ctx context.Context, to Target, columns []catalog.Column, sharers int) (native.Spec, error) {
	err := f.ReadLimits(ctx)
	return native.Spec{
		Columns:     nativeColumns(columns),
		Limits:      native.LimitsFor(f.memory/int64(sharers), f.threads, f.conn.Engine().TempDir()),
		Compression: strings.ToLower(to.compression),
	}, err
}

// writeNatively returns a file for each output, also if it fails.
func (f *Files) writeNatively(
	ctx context.Context, columns []catalog.Column, outputs []Output, write func([]native.Output) ([]native.Written, error),
) (_ []Written, err error) {
	files, local := make([]Written, len(outputs)), make([]native.Output, len(outputs))
	paths := make([]string, len(outputs))
	for i, output := range outputs {
		local[i] = output.Output
		suffix := cmp.Or(output.suffix, ".parquet")
		local[i].Key = output.To.newKey(suffix)
		if paths[i], err = f.newPath(ctx, output.To, suffix); err != nil {
			return files, err
		}
		if local[i].Path, err = f.localPath(paths[i]); err != nil {
			return files, err
		}
		local[i].Temporary = !storage.IsLocal(paths[i])
		if local[i].Temporary {
			defer os.Remove(local[i].Path)
		}
		f.trace(fmt.Sprintf("COPY %d rows TO %s -- without DuckDB", output.Count, paths[i]))
	}
	written, err := write(local)
	for i, path := range paths {
		if _, absent := os.Lstat(local[i].Path); storage.IsLocal(path) && !errors.Is(absent, fs.ErrNotExist) {
			files[i].Path = path
		}
	}
	for i := 0; i < len(files) && err == nil; i++ {
		if rows, counted := written[i].Rows, outputs[i].Count; rows != counted {
			return files, problem.New("there are %d rows where %d were counted", rows, counted).Kind(problem.ErrConflict)
		}
		files[i].Path = paths[i]
		err = f.complete(ctx, &files[i], columns, local[i], written[i])
	}
	return files, err
}

// complete puts a file in its place if that is remote, and describes it.
func (f *Files) complete(
	ctx context.Context, file *Written, columns []catalog.Column, local native.Output, written native.Written,
) (err error) {
	file.Checksum = spellChecksum(written.Checksum)
	if !storage.IsLocal(file.Path) {
		if err := f.upload(ctx, local.Path, file.Path, file.Checksum); err != nil {
			return err
		}
	}
	file.Key, file.Rows, file.Size = local.Key, written.Rows, written.Size
	file.FooterSize, file.RowGroups = catalog.Some(int64(len(written.Footer))), catalog.Some(written.RowGroups)
	file.FirstInserted = written.FirstSnapshot
	file.PartialMax = catalog.Optional{V: written.LastSnapshot, Valid: local.Snapshots}
	file.Stats, err = statsOf(written, local.Key, columns)
	return err
}

func (f *Files) trace(line string) {
	f.tracing.Lock()
	defer f.tracing.Unlock()
	f.conn.Engine().Trace(line)
}

// localPath is where a file is written: in its place, or if that is remote in the engine's temporary folder.
func (f *Files) localPath(file string) (string, error) {
	if storage.IsLocal(file) {
		return storage.Absolute(file)
	}
	dir := f.conn.Engine().TempDir()
	return filepath.Join(dir, path.Base(file)), os.MkdirAll(dir, 0o700)
}

func statsOf(written native.Written, key string, columns []catalog.Column) (all []catalog.ColumnStats, _ error) {
	leaves, err := footer.OfLeaves(written.Footer, key)
	if err != nil {
		return nil, err
	}
	for _, column := range catalog.Flatten(columns) {
		stats := leaves[column.ID]
		if stats == nil {
			continue
		}
		hasNaN, isFloat := written.HasNaN[column.ID]
		isExact := func(bound sql.NullString) sql.NullBool {
			return sql.NullBool{Bool: !slices.Contains(written.Shortened[column.ID], bound.String), Valid: bound.Valid}
		}
		all = append(all, catalog.ColumnStats{
			ColumnID: column.ID, Size: catalog.Some(stats.Size), Values: catalog.Some(stats.Entries - stats.Nulls.V), Nulls: stats.Nulls,
			Min: stats.Min, Max: stats.Max, HasNaN: sql.NullBool{Bool: hasNaN, Valid: isFloat},
			MinExact: isExact(stats.Min), MaxExact: isExact(stats.Max),
		})
	}
	return all, nil
}
