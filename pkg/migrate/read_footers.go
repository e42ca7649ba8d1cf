package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// sourceFile is a data file, with what its footer says.
type sourceFile struct {
	*foreign.File
	rows, size, footerSize int64
	rowGroups              catalog.Optional
	columns                []foreign.Column // that it was bound to
	binding                *binding.Binding
	mapping                catalog.NameMapping // nil if field ids will do
	fromPath               bool                // the mapping takes values from folder names
	rewrite                string              // why the extension cannot read it in place
	stats                  []catalog.ColumnStats
	unbounded              []int64 // the float columns that no row group states bounds of
	misplaced              bool    // some of its rows are not in the stated partition
	zonedNanosInVariant    bool
	checked                bool // all of it has been read
	deleted                []deletedRows
}

// inCatalog is the file's row, if the lake uses it in place.
func (f *sourceFile) inCatalog() catalog.File {
	return catalog.File{Path: f.Path, Rows: f.rows, Size: f.size, FooterSize: catalog.Some(f.footerSize), RowGroups: f.rowGroups}
}

type deleteFile struct {
	*foreign.Delete
	binding *binding.Binding // of an equality delete
}

// inspect reads every footer, and rejects the versions that need a file which cannot be used.
func (j *tableJob) inspect(ctx context.Context) ([]*sourceFile, []*deleteFile, error) {
	files, deletes := make([]*sourceFile, len(j.source.Files)), make([]*deleteFile, len(j.source.Deletes))
	binder := binding.NewBinder(j.source)
	spelled, err := j.spellConstants(ctx, binder)
	if err != nil {
		return nil, nil, err
	}
	var done, miscounted atomic.Int64
	var vectorFiles sync.Map
	total := len(files) + len(deletes)
	err = foreign.Each(ctx, j.origin.Location, total, func(ctx context.Context, i int) (err error) {
		j.progress("Reading the files of "+j.report.Name, int(done.Add(1)), total)
		if i >= len(files) {
			d := &deleteFile{Delete: j.source.Deletes[i-len(files)]}
			deletes[i-len(files)] = d
			return j.inspectDelete(ctx, d, binder, &vectorFiles)
		}
		f := &sourceFile{File: j.source.Files[i]}
		files[i] = f
		if f.Unusable != nil {
			return nil
		}
		if f.Query != "" {
			f.rows, f.columns = f.Rows, j.source.Columns
			return nil
		}
		meta, err := footer.Read(ctx, j.session.Storage, f.Path)
		if err != nil {
			f.Unusable, err = unreadable(f.Path, err)
			return err
		}
		if f.Rows >= 0 && f.Rows != meta.Rows {
			miscounted.Add(1)
			if j.options.Verify != VerifyNone {
				f.Unusable = errMiscounted(f.Path, meta.Rows, f.Rows)
			}
		}
		f.rows, f.size, f.footerSize = meta.Rows, meta.Size, meta.Length
		f.zonedNanosInVariant = meta.ZonedNanosInVariant
		f.rowGroups = catalog.Some(meta.RowGroups)
		f.Unusable = cmp.Or(f.Unusable, f.describe(binder.Of(f.File), meta, spelled))
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	if n := miscounted.Load(); n > 0 && j.options.Verify == VerifyNone {
		j.note("the source states the wrong number of rows for %s; the files themselves are believed", units.Plural(n, "file"))
	}
	for _, f := range files {
		j.rejectVersions(f.Life, f.Unusable)
	}
	for _, d := range deletes {
		j.rejectVersions(d.Life, d.Unusable)
	}
	return files, deletes, nil
}

func (j *tableJob) inspectDelete(ctx context.Context, d *deleteFile, binder *binding.Binder, vectorFiles *sync.Map) (err error) {
	if d.Unusable != nil || d.Path == "" {
		return nil
	}
	if d.Kind == foreign.Vector {
		stat, _ := vectorFiles.LoadOrStore(d.Path, sync.OnceValue(func() error {
			_, err := j.session.Storage.Stat(ctx, d.Path)
			return err
		}))
		d.Unusable, err = unreadable(d.Path, stat.(func() error)())
		return err
	}
	meta, err := footer.Read(ctx, j.session.Storage, d.Path)
	if err != nil {
		d.Unusable, err = unreadable(d.Path, err)
		return err
	}
	if d.Kind == foreign.Positions {
		return nil
	}
	d.binding = binder.Bind(meta.Fields)
	if d.binding.Err != nil || slices.ContainsFunc(d.Keys, func(id int64) bool { return !d.binding.Present[id] }) {
		d.Unusable = problem.New("the equality delete file %s does not hold the columns that it is to compare", d.Path).
			Hint("rewrite the table's data files in the source, which applies its deletes")
	}
	return nil
}

// unreadable tells a file's own fault from a failure to reach it, which must never pass for a file that is gone.
func unreadable(path string, err error) (fault, other error) {
	switch {
	case failure.Of(err) == failure.NotFound:
		return problem.New("%s is missing", path).Kind(problem.ErrUnsound).
			Because(err).Hint("restore the file; add %s if the source has moved, "+
			"or %s OLD=NEW for an Iceberg table whose files lie elsewhere", remedy.Resync, remedy.RewritePath), nil
	case errors.Is(err, footer.ErrDamaged):
		return problem.New("%v", err).Kind(problem.ErrUnsound).Because(err).Hint("restore the file"), nil
	}
	return nil, err
}

func errMiscounted(path string, rows, stated int64) error {
	return problem.New("%s holds %d rows, and %d are stated", path, rows, stated).Kind(problem.ErrUnsound).
		Hint("restore the file, or pass %s to take it as it is", remedy.VerifyNone)
}

func (j *tableJob) rejectVersions(life foreign.Life, why error) {
	versions := j.source.Versions
	for v := life.Begin; why != nil && v < min(life.End, len(versions)); v++ {
		if versions[v].Unusable == nil {
			versions[v].Unusable = why
		}
	}
}

// checkKeptFiles verifies the files of earlier runs that stay live, unless this run has just read them.
func (j *tableJob) checkKeptFiles(ctx context.Context) error {
	if j.existing == nil || j.options.Verify == VerifyNone {
		return nil
	}
	settled := map[int64]bool{}
	for _, e := range j.entries {
		if e.registered {
			justRead := e.file != nil && e.file.Path == e.data.Path && e.file.rows == e.data.Rows && e.file.size == e.data.Size
			settled[e.data.ID] = e.End != foreign.Forever || justRead
		}
	}
	kept := slices.DeleteFunc(j.existing.liveFiles(), func(f catalog.DataFile) bool { return settled[f.ID] })
	if len(kept) == 0 {
		return nil
	}
	return foreign.Each(ctx, kept[0].Path, len(kept), func(ctx context.Context, i int) error {
		f := kept[i]
		if f.Key != "" { // its footer is encrypted
			_, err := j.session.Storage.Stat(ctx, f.Path)
			return cmp.Or(unreadable(f.Path, err))
		}
		meta, err := footer.Read(ctx, j.session.Storage, f.Path)
		switch {
		case err != nil:
			return cmp.Or(unreadable(f.Path, err))
		case meta.Rows != f.Rows || meta.Size != f.Size:
			return problem.New("%s has changed since it was imported: it holds %d rows in %d bytes, and held %d in %d",
				f.Path, meta.Rows, meta.Size, f.Rows, f.Size).
				Kind(problem.ErrUnsound).Hint("restore the file, or drop the lake's table and import it again")
		}
		return nil
	})
}
