package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// fileCopy is a file and the place of the lake's own copy of it.
type fileCopy struct {
	file catalog.DataFile
	path string
	gone bool // only old snapshots need it, and the source has deleted it
	// fromPath says that the file takes values from its folders' names. Its copy stores
	// them, since the data path, now or after a move, may have a folder of the same key.
	fromPath bool
	own      catalog.File // such a copy, once written
}

// planAdoption ends the dependence on the files that earlier runs left in place.
func (j *tableJob) planAdoption(view *lakeView) {
	if j.existing == nil || !j.options.Copy {
		return
	}
	for _, f := range j.existing.files {
		if view.owns(f.Path) {
			continue
		}
		// The extension's compaction needs the files of a partition in one folder.
		folders := strings.SplitAfter(storage.Parent(f.Path), "/")
		folders = slices.DeleteFunc(folders, func(name string) bool { return !strings.Contains(name, "=") })
		j.adopted = append(j.adopted, fileCopy{
			file: f, path: j.table.Dir + strings.Join(folders, "") + newFileName(),
			fromPath: slices.ContainsFunc(j.existing.mappingOf(f), func(field catalog.MappedField) bool { return field.FromPath }),
		})
	}
}

// copyFiles gives the lake its own copy of each file. One that only old snapshots need may be gone.
func (j *tableJob) copyFiles(ctx context.Context, copies []fileCopy) error {
	ending := map[int64]bool{}
	for _, e := range j.entries {
		if e.registered && e.End != foreign.Forever {
			ending[e.data.ID] = true
		}
	}
	var done atomic.Int64
	return foreign.Each(ctx, j.table.Dir, len(copies), func(ctx context.Context, i int) error {
		j.progress("Copying files of "+j.report.Name, int(done.Add(1)), len(copies))
		c := &copies[i]
		fault, err := unreadable(c.file.Path, j.copyFile(ctx, c))
		onlyOldSnapshotsNeedIt := c.file.End.Valid || c.file.Begin > 0 && ending[c.file.ID]
		if fault != nil && onlyOldSnapshotsNeedIt {
			c.gone = true
			return nil
		}
		return cmp.Or(fault, err)
	})
}

func (j *tableJob) copyFile(ctx context.Context, c *fileCopy) error {
	checked := c.file.Path // storeFolderValues writes its copy
	if !c.fromPath {
		checked = c.path
		if err := j.session.Storage.Copy(ctx, c.file.Path, c.path); err != nil {
			return err
		}
	}
	object, err := j.session.Storage.Stat(ctx, checked)
	if err != nil {
		return err
	}
	if object.Size != c.file.Size {
		return problem.New("the copy of %s has %d bytes, and should have %d", c.file.Path, object.Size, c.file.Size).
			Kind(problem.ErrUnsound).Hint("the file may have changed; run again")
	}
	return nil
}

// storeFolderValues writes the copies of the adopted files that take values from their paths.
func (j *tableJob) storeFolderValues(ctx context.Context) error {
	var pending []*fileCopy
	var paths []string
	for i, a := range j.adopted {
		if a.fromPath && !a.gone {
			pending = append(pending, &j.adopted[i])
			paths = append(paths, a.file.Path)
		}
	}
	return j.eachFile(ctx, "Rewriting files of ", paths, func(ctx context.Context, files *datafile.Files, i int) error {
		defer files.Reset()
		a := pending[i]
		columns := j.existing.columnsDuring(a.file.Span)
		if err := j.format().CheckRewrite(columns); err != nil {
			return fmt.Errorf("rewrite %s: %w", a.file.Path, err)
		}
		source := datafile.Source{Columns: columns, Files: []catalog.DataFile{a.file}, Mappings: j.existing.mappings}
		source, remove, err := files.Fetch(ctx, source)
		if err != nil {
			return err
		}
		defer remove()
		rows, err := files.Scan(ctx, source)
		if err != nil {
			return err
		}
		written, err := files.WriteExact(ctx, datafile.Target{Dir: storage.Parent(a.path)}, datafile.Content{Columns: columns, From: rows})
		if err != nil {
			return fmt.Errorf("rewrite %s: %w", a.file.Path, err)
		}
		if written.Rows != a.file.Rows {
			return errMiscounted(a.file.Path, written.Rows, a.file.Rows)
		}
		a.path, a.own = written.Path, written.File
		return nil
	})
}
