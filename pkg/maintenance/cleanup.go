package maintenance

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/units"
)

// filesPerDeletion is how many files are deleted between two looks at the catalog.
const filesPerDeletion = 10_000

func (p *cleanupPlan) apply(ctx context.Context, r *run) error {
	if r.refusal != nil {
		return r.refusal
	}
	report := new(p.report)
	report.FilesReleased = 0
	r.report.Cleanup, r.report.Notes = report, append(r.report.Notes, p.notes.Notes...)
	if p.foreignFiles != nil {
		if err := r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return state.SetForeignFiles(ctx, tx, *p.foreignFiles) }); err != nil {
			return err
		}
	}
	if len(p.doomed) == 0 && len(p.released) == 0 {
		return nil
	}
	// Files that another run has written and not yet committed look like orphans.
	tables := map[string]bool{}
	for _, file := range p.doomed {
		if file.queued == nil {
			tables[tableResource(file.table)] = true
		}
	}
	taken, ok, err := r.leaseStep(ctx, Cleanup, slices.Collect(maps.Keys(tables))...)
	if !ok || r.refusal != nil { // a run may mark the data path only now
		return cmp.Or(err, r.refusal)
	}
	doomed := slices.DeleteFunc(slices.Clone(p.doomed), func(file *doomedFile) bool {
		_, busy := taken[tableResource(file.table)]
		return busy && file.queued == nil
	})
	report.FilesWaiting += int64(len(p.doomed) - len(doomed))
	if err := dequeue(ctx, r, p.released); err != nil {
		return err
	}
	report.FilesReleased = p.report.FilesReleased

	failures := map[string]error{}
	for batch := range slices.Chunk(doomed, filesPerDeletion) {
		r.options.progress(Progress{Step: Cleanup, Done: report.FilesDeleted, Total: int64(len(doomed))})
		if err := p.delete(ctx, r, batch, failures); err != nil {
			return err
		}
	}
	if len(failures) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(failures)))
	return r.carryOn(ctx, Cleanup, "", problem.New("%s could not be deleted, such as %s: %v", units.Plural(len(failures), "file"), first, failures[first]).
		Hint("check the permissions; the next cleanup tries them again"))
}

// delete takes a file off the queue only once it is gone.
func (p *cleanupPlan) delete(ctx context.Context, r *run, batch []*doomedFile, failures map[string]error) error {
	candidates := make([]reclaim.Candidate, len(batch))
	byPath := make(map[string]*doomedFile, len(batch))
	for i, file := range batch {
		candidates[i], byPath[file.Path] = file.Candidate, file
	}
	gone, failed, err := p.door.Delete(ctx, candidates)
	if err != nil {
		return err
	}
	maps.Copy(failures, failed)
	var entries []catalog.QueuedFile
	for _, candidate := range gone {
		file := byPath[candidate.Path]
		r.report.Cleanup.addDeleted(file)
		entries = append(entries, file.queued...)
	}
	return dequeue(ctx, r, entries)
}

func dequeue(ctx context.Context, r *run, entries []catalog.QueuedFile) error {
	if len(entries) == 0 {
		return nil
	}
	return r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return tx.Queue().Remove(ctx, entries) })
}
