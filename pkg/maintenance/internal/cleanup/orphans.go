package cleanup

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
)

// fewOrphans is how many a folder may have without raising suspicion.
const fewOrphans = 5

// planOrphans decides on the orphans that were listed. takingOver means that the data path is still another catalog's.
func (p *Plan) planOrphans(ctx context.Context, s *session.Session, l *listing, takingOver bool) error {
	if err := p.spareQueued(ctx, s.Catalog, l); err != nil {
		return err
	}
	if takingOver { // which holds every file that this catalog does not know
		p.kept.FilesHeld += int64(len(l.orphans))
		return nil
	}
	if err := p.spareOtherCatalogs(ctx, s, l); err != nil {
		return err
	}
	for _, orphan := range l.orphans {
		p.decide(ctx, s.Storage, orphan)
	}
	if p.rules.ForErasure {
		return nil
	}
	return p.checkOrphanShare(l)
}

// spareQueued drops the orphans that were queued while the plan was being read. Their grace period has only begun.
func (p *Plan) spareQueued(ctx context.Context, c *catalog.Catalog, l *listing) error {
	if len(l.orphans) == 0 {
		return nil
	}
	queue, err := catalog.Get(ctx, c, func(tx *catalog.Tx) ([]catalog.QueuedFile, error) { return tx.Queue().List(ctx) })
	if err != nil {
		return err
	}
	queued := make(map[string]bool, len(queue))
	for _, file := range queue {
		queued[p.collector.Entry(file.Path)] = true
	}
	l.orphans = slices.DeleteFunc(l.orphans, func(f *candidate) bool { return queued[p.collector.Entry(f.Path)] })
	return nil
}

// spareOtherCatalogs takes another catalog's files off the list of orphans. The rest may be its too, so they wait for the operator's word.
func (p *Plan) spareOtherCatalogs(ctx context.Context, s *session.Session, l *listing) error {
	if !slices.ContainsFunc(l.orphans, p.isFree) {
		return nil
	}
	others, err := l.signsOfOtherCatalogs(ctx, s, p.collector)
	if err != nil || len(others) == 0 {
		return err
	}
	l.foreignFiles = true
	slices.Sort(others)
	l.orphans = slices.DeleteFunc(l.orphans, func(f *candidate) bool {
		_, isOthers := slices.BinarySearch(others, f.Path)
		spared := isOthers || !p.rules.ManyOrphans
		if spared {
			p.addUnknown(f.Path)
		}
		return spared
	})
	p.note("Kept files that look orphaned, since another catalog seems to use this data path: see %s. "+
		"If none does any more, remove such files, or add %s.", others[0], remedy.AllowManyOrphans)
	return nil
}

func (p *Plan) checkOrphanShare(l *listing) error {
	if p.rules.ManyOrphans {
		return nil
	}
	orphans := map[int64]int{}
	for _, file := range p.deleted {
		if file.isOrphan() {
			orphans[file.table]++
		}
	}
	for _, table := range l.tables {
		if n := orphans[table.ID]; n > fewOrphans && 2*n > l.files[table.ID] {
			const message = "nothing was deleted, because %d of the %d files in %s look orphaned, as if another catalog used that folder"
			return problem.New(message, n, l.files[table.ID], table.Dir).
				Hint("list them with %s, and drop %s if they are not needed", remedy.PreviewManyOrphans, remedy.DryRun)
		}
	}
	return nil
}
