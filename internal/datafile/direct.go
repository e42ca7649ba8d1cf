package datafile

import (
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
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// ErrAltered means that a file did not read back as it was written.
var ErrAltered = native.ErrAltered

// Flat is the content of a file that is written without DuckDB. From is not used.
type Flat struct {
	Content
	Rows int64
	// FirstRow and Snapshot are what the catalog is to say, unless the file stores them.
	FirstRow, Snapshot int64
	// Sharers is how many files may be written at once, within one memory limit.
	Sharers int
}

// IsFlat reports whether the catalog shows nothing that keeps the files from being merged without DuckDB.
func (s Source) IsFlat() bool { return s.isPlain() && AreFlat(s.Columns) }

// Direct reports whether such files can be written without DuckDB.
func (t Target) Direct() bool {
	onlyCompression := len(t.options) <= min(len(t.compression), 1)
	return !t.Encrypted && onlyCompression && native.Spec{Compression: strings.ToLower(t.compression)}.Writable()
}

// Inspect decides whether [Files.Merge] can take a source that has been fetched. Otherwise that takes [Files.Write].
func (f *Files) Inspect(ctx context.Context, to Target, flat Flat, source Source) (native.Inspection, error) {
	remote := slices.ContainsFunc(source.Files, func(file catalog.DataFile) bool { return !storage.IsLocal(file.Path) })
	if remote || !source.IsFlat() || !to.Direct() {
		return native.Inspection{Unsupported: "the files or the table's options are not of the plainest kind"}, nil
	}
	spec, err := f.spec(ctx, to, flat)
	if err != nil {
		return native.Inspection{}, err
	}
	inputs, err := flatInputs(source)
	if err != nil {
		return native.Inspection{}, err
	}
	fit, err := native.Inspect(ctx, spec, inputs)
	if fit.Unsupported != "" {
		f.trace("-- left to DuckDB: " + fit.Unsupported)
	}
	return fit, err
}

// Merge writes all rows of a source that has passed [Files.Inspect] to one file, and reads it back.
// The result is as for [Files.Write], but the caller must [Sync] the file before it commits.
func (f *Files) Merge(ctx context.Context, to Target, flat Flat, source Source) (catalog.DataFile, error) {
	inputs, err := flatInputs(source)
	if err != nil {
		return catalog.DataFile{}, err
	}
	file, err := f.writeDirectly(ctx, to, flat, func(path string, spec native.Spec) (native.Written, error) {
		return native.Merge(ctx, path, spec, inputs)
	})
	if input, ok := errors.AsType[*native.InputError](err); ok && ctx.Err() == nil {
		// The input may be a copy, which has kept the file's name.
		return file, problem.New("the file %s cannot be merged: %v", filepath.Base(input.Path), input.Err).
			Hint("%s says whether it is damaged; if it is not, please report this", remedy.DeepCheck).Because(err)
	}
	return file, err
}

func flatInputs(source Source) ([]native.Input, error) {
	inputs := make([]native.Input, len(source.Files))
	for i, file := range source.Files {
		local, err := storage.Absolute(file.Path)
		if err != nil {
			return nil, err
		}
		inputs[i] = native.Input{Path: local, Rows: file.Rows, Size: file.Size, FirstRow: file.RowIDStart, Snapshot: sharedSnapshot(file)}
	}
	return inputs, nil
}

type flatWriter func(path string, spec native.Spec) (native.Written, error)

func (f *Files) writeDirectly(ctx context.Context, to Target, flat Flat, write flatWriter) (file catalog.DataFile, err error) {
	spec, err := f.spec(ctx, to, flat)
	if err != nil {
		return file, err
	}
	if file.Path, err = f.newPath(ctx, to, ".parquet"); err != nil {
		return file, err
	}
	local, err := f.localPath(file.Path)
	if err != nil {
		return file, err
	}
	remote := !storage.IsLocal(file.Path)
	if remote {
		defer os.Remove(local)
	}
	f.trace(fmt.Sprintf("COPY %d rows TO %s -- without DuckDB", flat.Rows, file.Path))
	written, err := write(local, spec)
	if err == nil && written.Rows != flat.Rows {
		err = problem.New("there are %d rows where %d were counted", written.Rows, flat.Rows).Kind(problem.ErrConflict)
	}
	if err != nil {
		if _, absent := os.Lstat(local); remote || errors.Is(absent, fs.ErrNotExist) {
			file.Path = ""
		}
		return file, err
	}
	if file.Checksum, err = Checksum(ctx, f.store, local); err != nil {
		return file, err
	}
	if remote {
		if err := f.upload(ctx, local, file.Path, file.Checksum); err != nil {
			return file, err
		}
	}
	file.Rows, file.Size, file.FooterSize = written.Rows, written.Size, catalog.Some(int64(len(written.Footer)))
	file.PartialMax = catalog.Optional{V: written.LastSnapshot, Valid: flat.Snapshots}
	described, err := footer.Parse(written.Footer)
	if err != nil {
		return file, err
	}
	file.RowGroups = catalog.Some(described.RowGroups)
	file.Stats = statsOf(written, described, flat.Columns)
	return file, nil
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

func (f *Files) spec(ctx context.Context, to Target, flat Flat) (native.Spec, error) {
	if err := f.ReadLimits(ctx); err != nil {
		return native.Spec{}, err
	}
	return native.Spec{
		Columns:     flatColumns(flat.Columns),
		Limits:      native.LimitsFor(f.memory/int64(max(flat.Sharers, 1)), f.threads),
		Compression: strings.ToLower(to.compression),
		RowIDs:      flat.RowIDs,
		FirstRow:    flat.FirstRow,
		Snapshots:   flat.Snapshots,
		Snapshot:    flat.Snapshot,
	}, nil
}

func flatColumns(columns []catalog.Column) []native.Column {
	flat := make([]native.Column, len(columns))
	for i, column := range columns {
		flat[i] = native.Column{ID: column.ID, Name: column.Name, Type: column.Type, HasDefault: column.InitialDefault.Valid}
	}
	return flat
}

// ReadLimits asks the engine, whose defaults are those of the machine or the container. From
// then on [Files.Fetch], [Files.Inspect], [Files.Merge] and [Files.WriteRows] leave it alone, and may run side by side.
func (f *Files) ReadLimits(ctx context.Context) error {
	if f.threads > 0 {
		return nil
	}
	var memory string
	err := f.conn.Get(ctx, "SELECT current_setting('memory_limit'), current_setting('threads')", &memory, &f.threads)
	if err == nil {
		f.memory, err = units.ParseSize(memory)
	}
	return err
}

func statsOf(written native.Written, described *footer.Footer, columns []catalog.Column) []catalog.ColumnStats {
	all := make([]catalog.ColumnStats, len(columns))
	for i, column := range columns {
		stats := described.Fields[i].Stats
		hasNaN, isFloat := written.HasNaN[column.ID]
		isExact := func(bound sql.NullString) sql.NullBool {
			return sql.NullBool{Bool: !slices.Contains(written.Shortened[column.ID], bound.String), Valid: bound.Valid}
		}
		all[i] = catalog.ColumnStats{
			ColumnID: column.ID, Size: catalog.Some(stats.Size), Values: catalog.Some(written.Rows - stats.Nulls.V), Nulls: stats.Nulls,
			Min: stats.Min, Max: stats.Max, HasNaN: sql.NullBool{Bool: hasNaN, Valid: isFloat},
			MinExact: isExact(stats.Min), MaxExact: isExact(stats.Max),
		}
	}
	return all
}
