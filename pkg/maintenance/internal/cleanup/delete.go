package cleanup

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// filesPerDeletion is how many files are deleted between two looks at the catalog.
const filesPerDeletion = 10_000

// Result is what a cleanup has done.
type Result struct {
	Counts
	// Failed has the store's error for each file that should have been deleted, and is not.
	Failed map[string]error
}

// Err tells of the files that could not be deleted, if there are any.
func (r Result) Err() error {
	if len(r.Failed) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(r.Failed)))
	return problem.New("%s could not be deleted, such as %s: %v", units.Plural(len(r.Failed), "file"), first, r.Failed[first]).
		Hint("check the permissions; the next cleanup tries them again").Because(r.Failed[first])
}

// Apply deletes nothing that the plan did not name, and less if something has come to need it since.
func (p *Plan) Apply(ctx context.Context, r *run.Run, progress func(done, total int64)) (Result, error) {
	result := Result{Counts: p.kept, Failed: map[string]error{}}
	result.FilesReleased = 0
	if p.foreignFiles != nil {
		err := r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return state.SetForeignFiles(ctx, tx, *p.foreignFiles) })
		if err != nil {
			return result, err
		}
	}
	if err := p.deleteAbandoned(ctx, r, &result); err != nil {
		return result, err
	}
	if len(p.deleted) == 0 && len(p.released) == 0 {
		return result, nil
	}
	files, leased, err := p.lease(ctx, r)
	if !leased {
		return result, err
	}
	result.FilesWaiting += int64(len(p.deleted) - len(files))
	if err := dequeue(ctx, r.Catalog, p.released); err != nil {
		return result, err
	}
	result.FilesReleased = p.kept.FilesReleased
	for batch := range slices.Chunk(files, filesPerDeletion) {
		progress(result.FilesDeleted, int64(len(files)))
		if err := p.delete(ctx, r.Catalog, batch, &result); err != nil {
			return result, err
		}
	}
	return result, nil
}

// deleteAbandoned needs no lease, since nothing comes to need such a file again.
func (p *Plan) deleteAbandoned(ctx context.Context, r *run.Run, result *Result) error {
	failed, err := reclaim.DeleteAbandoned(ctx, r.Catalog, r.Storage, p.abandoned)
	if err != nil {
		return err
	}
	maps.Copy(result.Failed, failed)
	for _, file := range p.abandoned {
		if result.Failed[file.Path] == nil {
			result.FilesDeleted++
			result.BytesDeleted += file.Size
		}
	}
	return nil
}

// lease returns the files to delete, less the orphans of tables on which another run works: what it has yet to commit looks like those.
func (p *Plan) lease(ctx context.Context, r *run.Run) (files []*candidate, leased bool, _ error) {
	tables := map[string]bool{}
	for _, file := range p.deleted {
		if file.isOrphan() {
			tables[state.TableResource(file.table)] = true
		}
	}
	taken, leased, err := r.LeaseStep(ctx, "cleanup", slices.Collect(maps.Keys(tables))...)
	if !leased || r.Refusal != nil { // a run may claim the data path only now
		return nil, false, cmp.Or(err, r.Refusal)
	}
	return slices.DeleteFunc(slices.Clone(p.deleted), func(file *candidate) bool {
		_, busy := taken[state.TableResource(file.table)]
		return busy && file.isOrphan()
	}), true, nil
}

// delete takes a file off the queue only once it is gone.
func (p *Plan) delete(ctx context.Context, c *catalog.Catalog, batch []*candidate, result *Result) error {
	candidates := make([]reclaim.Candidate, len(batch))
	byPath := make(map[string]*candidate, len(batch))
	for i, file := range batch {
		candidates[i] = file.Candidate
		byPath[file.Path] = file
	}
	gone, failed, err := p.collector.Delete(ctx, candidates)
	if err != nil {
		return err
	}
	failpoint.Reach(ctx, failpoint.FilesDeleted)
	maps.Copy(result.Failed, failed)
	var entries []catalog.QueuedFile
	for _, deleted := range gone {
		file := byPath[deleted.Path]
		result.addDeleted(file)
		entries = append(entries, file.queued...)
	}
	return dequeue(ctx, c, entries)
}

func dequeue(ctx context.Context, c *catalog.Catalog, entries []catalog.QueuedFile) error {
	if len(entries) == 0 {
		return nil
	}
	return c.WriteLocked(ctx, func(tx *catalog.Tx) error { return tx.Queue().Remove(ctx, entries) })
}
