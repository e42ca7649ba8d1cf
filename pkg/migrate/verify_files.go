package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// checkContents reads files before they are committed. It refuses one that cannot be read as the table's
// columns, and asks for a rewrite of one in which filters would miss rows. Unless whole is set, it
// reads only the columns whose conversion may fail, and believes the footers for the rest.
func (j *tableJob) checkContents(ctx context.Context, files []*sourceFile, whole bool) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f *sourceFile) bool {
		return f.Query != "" || f.checked || unreachable(f.Path) || !whole && len(f.binding.Fallible) == 0
	})
	if len(files) == 0 {
		return nil
	}
	if err := j.session.Reach(ctx, pathsOf(files)...); err != nil {
		return err
	}
	type kind struct {
		binding   *binding.Binding
		partition string
		rewritten bool
	}
	done := 0
	for _, alike := range groupBy(files, func(f *sourceFile) kind { return kind{f.binding, fmt.Sprint(f.Partition), j.willRewrite(f)} }) {
		for some := range slices.Chunk(alike, filesPerQuery) {
			j.progress("Checking the files of "+j.report.Name, done, len(files))
			if err := j.scan(ctx, some, whole); err != nil {
				return j.findFailingFile(ctx, some, whole, err)
			}
			done += len(some)
		}
	}
	if !whole {
		return nil
	}
	return j.tryExtension(ctx, files)
}

func pathsOf(files []*sourceFile) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	return paths
}

// unreachable reports whether DuckDB would take a part of the path for a URL's query or fragment.
func unreachable(path string) bool { return !storage.IsLocal(path) && strings.ContainsAny(path, "?#") }

func (j *tableJob) willRewrite(f *sourceFile) bool {
	return f.rewrite != "" || j.session.Catalog.Settings.Encrypted
}

// findFailingFile finds the file on which a scan of several has failed.
func (j *tableJob) findFailingFile(ctx context.Context, files []*sourceFile, whole bool, err error) error {
	for len(files) > 1 && !j.session.Engine.Broken(ctx) && failure.Of(err) != failure.Transient {
		half := len(files) / 2
		if again := j.scan(ctx, files[:half], whole); again != nil {
			files, err = files[:half], again
		} else {
			files = files[half:]
		}
	}
	name := files[0].Path
	if len(files) > 1 {
		name += ", or a file like it,"
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	refusal := problem.New("%s cannot be read as the table's columns: %s", name, cause).Because(err)
	if failure.Of(err) == failure.Damaged {
		return refusal.Kind(problem.ErrUnsound).Hint("restore the file; if only old snapshots need it, pass %s", remedy.CurrentOnly)
	}
	return refusal.Hint("rewrite the file in the source, or leave it out; `lakectl load` converts Parquet files to types of your choice")
}

// scan reads files of one binding and one partitioning.
func (j *tableJob) scan(ctx context.Context, files []*sourceFile, whole bool) error {
	first, p := files[0], &probes{files: files}
	values := []string{"file_index::BIGINT AS file"}
	for _, c := range first.columns {
		value, stored := first.binding.Values[c.ID]
		if !stored {
			continue
		}
		name := datafile.Name(catalog.Column{ID: c.ID})
		values = append(values, value+" AS "+name)
		inPlace := whole && !j.willRewrite(first) // a rewrite reads it all, and makes its own statistics
		if inPlace || slices.Contains(first.binding.Fallible, c.ID) {
			p.all = append(p.all, probe{"max(hash(" + name + ")) IS NULL", func(*sourceFile, bool) {}})
		}
		if inPlace {
			p.addNaN(c, name, true)
			p.addBounds(c, name)
			p.addExactness(c, name)
		}
		if whole {
			p.addBuckets(c, name)
			p.addEpochs(c, name)
		}
	}
	if slices.ContainsFunc(first.Partition, catalog.PartitionKey.IsBucket) && whole {
		if err := j.session.Engine.Load(ctx, "ducklake"); err != nil { // for its hash
			return err
		}
	}
	err := p.run(ctx, j.session.Conn(), "(SELECT "+strings.Join(values, ", ")+" FROM "+first.binding.From(pathsOf(files))+")")
	for _, f := range files {
		f.checked = whole && err == nil
	}
	return err
}

// trialRows is how much of a file is read twice. How the extension maps columns does not depend on the row.
const trialRows = 4096

// tryExtension has the extension read one file of each kind that is to stay as it is.
// Where it finds other values than the binding, all files of that kind are rewritten.
func (j *tableJob) tryExtension(ctx context.Context, files []*sourceFile) error {
	type kind struct {
		binding *binding.Binding
		mapping string
	}
	files = slices.DeleteFunc(slices.Clone(files), j.willRewrite)
	for _, alike := range groupBy(files, func(f *sourceFile) kind { return kind{f.binding, fmt.Sprint(f.mapping)} }) {
		f := alike[0]
		data := catalog.DataFile{File: f.inCatalog()}
		agrees, err := j.readsAlike(ctx, f, f.columns, data, f.mapping, trialRows)
		outOfReach := slices.Contains([]failure.Class{failure.Transient, failure.Denied, failure.NotFound}, failure.Of(err))
		if ctx.Err() != nil || outOfReach {
			return err
		}
		if agrees {
			continue
		}
		for _, f := range alike {
			f.rewrite = "the DuckLake extension does not read them as they are meant"
		}
		if err := j.recover(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readsAlike reports whether the extension finds in a data file the first rows of a source's file, in some of its columns.
func (j *tableJob) readsAlike(
	ctx context.Context, f *sourceFile, of []foreign.Column, data catalog.DataFile, mapping catalog.NameMapping, rows int64,
) (bool, error) {
	if err := j.session.Reach(ctx, f.Path, data.Path); err != nil {
		return false, err
	}
	conn := j.session.Conn()
	columns := binding.DistinctNames(foreign.ToCatalog(of))
	files := datafile.New(conn, j.session.Storage)
	defer files.Close()
	data.RowIDStart, data.MappingID = catalog.Some(0), catalog.Optional{Valid: mapping != nil}
	source := datafile.Source{Columns: columns, Files: []catalog.DataFile{data}, Mappings: map[int64]catalog.NameMapping{0: mapping}}
	scan, err := files.Scan(ctx, source)
	if err != nil {
		return false, err
	}
	ours, err := digest(ctx, conn, columns, datafile.Name, fmt.Sprintf("(FROM %s LIMIT %d)", scan, rows))
	if err != nil {
		return false, err
	}
	theirs, err := digest(ctx, conn, columns, datafile.Name, fmt.Sprintf("(FROM (%s) LIMIT %d)", f.query(), rows))
	if err != nil {
		return false, err
	}
	return ours == theirs, nil
}
