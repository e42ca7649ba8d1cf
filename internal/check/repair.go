package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/units"
)

// fix is how one finding is mended. It has one of three forms.
type fix struct {
	edit repair.Fix
	// merge replaces all the deletes of a data file by one delete file, in which each row has its first deletion.
	merge *dataDeletes
	// copyFrom is where a file lies that belongs at copyTo.
	copyFrom, copyTo string
}

func inCatalog(edit repair.Fix) *fix { return &fix{edit: edit} }

// Repair mends every repairable finding in one transaction, after saving the catalog rows that it
// changes. If another writer has changed one of their tables since the check, it returns [ducklake.ErrConflict].
func (r *Report) Repair(ctx context.Context, author, message string) error {
	c := r.checker
	var fixes []*fix
	for _, f := range r.Findings {
		if f.Repairable && !f.Repaired {
			fixes = append(fixes, f.fix)
		}
	}
	if len(fixes) == 0 {
		return nil
	}
	edits, written, err := c.prepareFiles(ctx, fixes)
	if err != nil {
		return c.discard(ctx, written, err)
	}
	request := repair.Request{
		ID:        time.Now().UTC().Format(time.RFC3339Nano),
		Fixes:     edits,
		CheckedAt: c.latest.ID,
		Author:    author,
		Message:   cmp.Or(message, "Repair "+units.Plural(len(fixes), "problem")),
	}
	if r.Snapshot, err = repair.Apply(ctx, c.session.Catalog, request); err != nil {
		return c.discard(ctx, written, err)
	}
	for i := range r.Findings {
		r.Findings[i].Repaired = r.Findings[i].Repairable
	}
	r.SavedIn = repair.SavedTable
	r.RepairID = request.ID
	r.Sound = r.Err() == nil
	return nil
}

// discard removes the files of a repair that has failed.
func (c *checker) discard(ctx context.Context, written []string, cause error) error {
	return errors.Join(cause, reclaim.Discard(context.WithoutCancel(ctx), c.session.Catalog, c.session.Storage, written))
}

// prepareFiles does the fixes' work in storage. It returns what is left for the catalog, and the new files even if it fails.
func (c *checker) prepareFiles(ctx context.Context, fixes []*fix) (edits []repair.Fix, written []string, err error) {
	forgotten := map[int64]bool{}
	for _, f := range fixes {
		if forget, ok := f.edit.(repair.ForgetFile); ok {
			forgotten[forget.File.ID] = true
		}
	}
	for _, f := range fixes {
		switch {
		case f.edit != nil:
			edits = append(edits, f.edit)
		case f.copyFrom != "":
			if err := c.session.Storage.Copy(ctx, f.copyFrom, f.copyTo); err != nil {
				return nil, written, err
			}
		case !forgotten[f.merge.data.ID]:
			data := f.merge.data
			merged, err := c.mergeDeletes(ctx, *f.merge)
			if merged.Path != "" {
				written = append(written, merged.Path)
			}
			if err != nil {
				return nil, written, problem.During("merge the deletes of "+data.Path, err)
			}
			edits = append(edits, repair.ReplaceDeletes{Table: c.tables[data.TableID], File: data, With: merged})
		}
	}
	return edits, written, nil
}

func (c *checker) mergeDeletes(ctx context.Context, d dataDeletes) (catalog.DeleteFile, error) {
	for i := range d.files {
		d.files[i].Checksum = c.checksums.Of(d.files[i].File)
	}
	if err := c.loadDeletes(ctx, d.files); err != nil {
		return catalog.DeleteFile{}, err
	}
	deletes := fmt.Sprintf(`(
		FROM (SELECT %[1]s, %[2]s FROM %[3]s UNION ALL FROM %[4]s)
		WHERE %[1]s BETWEEN 0 AND %[5]d - 1)`,
		datafile.Position, datafile.Deleted, fileDeletes, c.inlinedDeletesOf(d.data), d.data.Rows)
	return c.files.WriteDeletes(ctx, datafile.TargetOf(c.session.Catalog.Settings, c.tables[d.data.TableID]), d.data, deletes)
}
