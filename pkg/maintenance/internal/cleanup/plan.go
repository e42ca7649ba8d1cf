// Package cleanup deletes the files that the catalog has let go of, and orphans: the lake's own files that no catalog row names.
package cleanup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

// Rules say what a cleanup may delete.
type Rules struct {
	Selection read.Selection
	Grace     time.Duration
	// InUseFor is a least age, which holds whatever Grace is.
	InUseFor time.Duration
	Orphans  bool
	// ManyOrphans goes on even when most of a table's folder looks orphaned.
	ManyOrphans bool
	// External takes in files outside the data path.
	External bool
	// TakeOver plans as the owner of the data path, though its marker names another catalog.
	TakeOver bool
	// ForErasure leaves the choice of files, and the judgement of their age, to the caller; see [Plan.Loose] and [Plan.Narrow].
	ForErasure bool
}

// Counts are the figures of a cleanup. maintenance.CleanupReport says what each means.
type Counts struct {
	FilesDeleted, BytesDeleted, OrphansDeleted int64
	FilesWaiting, FilesHeld                    int64
	FilesReleased                              int64
	FilesUnknown                               int64
	Unknown, Paths                             []string
}

func (c *Counts) addUnknown(path string) {
	const mostNamed = 20
	c.FilesUnknown++
	if len(c.Unknown) < mostNamed {
		c.Unknown = append(c.Unknown, path)
	}
}

func (c *Counts) addDeleted(file *candidate) {
	c.FilesDeleted++
	c.BytesDeleted += file.Size
	if file.isOrphan() {
		c.OrphansDeleted++
	}
}

// candidate is a file that may be deleted: one from the queue, or else an orphan of a table.
type candidate struct {
	reclaim.Candidate
	queued []catalog.QueuedFile
	table  int64
}

func (c *candidate) isOrphan() bool { return c.queued == nil }

// Plan is the files to delete, and the queue entries to drop without deleting anything.
type Plan struct {
	// Notes are for the report.
	Notes []string

	rules     Rules
	collector *reclaim.Collector
	// pastGrace is the latest time at which a file may have been queued, but for Rules.InUseFor.
	pastGrace time.Time
	// folders, unless the whole lake is selected, are those of the selected tables.
	folders   []string
	wholeLake bool

	deleted  []*candidate
	released []catalog.QueuedFile
	// abandoned is what Iceberg servers have left, and no reader needs any more.
	abandoned []storage.Object
	listing   *listing
	loose     []Loose
	// kept counts all that is not deleted.
	kept Counts
	// foreignFiles, if set, is news about whether the data path has Parquet files of others.
	foreignFiles *bool
}

// lakeState is what a plan needs of the catalog.
type lakeState struct {
	now, lastCommit time.Time
	queue           []catalog.QueuedFile
	tables          []catalog.Table
	selected        []catalog.Table
	wholeLake       bool
	foreignFiles    bool
}

func readState(ctx context.Context, tx *catalog.Tx, selection read.Selection) (s lakeState, err error) {
	if s.now, err = tx.Now(ctx); err != nil {
		return s, err
	}
	if s.queue, err = tx.Queue().List(ctx); err != nil {
		return s, err
	}
	if s.tables, err = tx.Tables().Versions(ctx); err != nil {
		return s, err
	}
	if s.selected, s.wholeLake, err = selection.Part(ctx, tx); err != nil {
		return s, err
	}
	if s.foreignFiles, err = state.HasForeignFiles(ctx, tx); err != nil {
		return s, err
	}
	s.lastCommit, err = state.LastUserCommit(ctx, tx)
	return s, err
}

// NewPlan holds the queue and the data path against the catalog. It changes nothing.
func NewPlan(ctx context.Context, s *session.Session, rules Rules) (*Plan, error) {
	owner, err := ownership.Check(ctx, s.Catalog, s.Storage)
	if err != nil {
		return nil, err
	}
	if owner.Refusal != nil && !rules.TakeOver {
		return nil, owner.Refusal
	}
	lake, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (lakeState, error) { return readState(ctx, tx, rules.Selection) })
	if err != nil {
		return nil, err
	}
	failpoint.Reach(ctx, failpoint.QueueRead)
	p := &Plan{rules: rules, pastGrace: lake.now.Add(-rules.Grace), wholeLake: lake.wholeLake, kept: Counts{Unknown: []string{}}}
	for _, table := range lake.selected {
		p.folders = append(p.folders, storage.Canonical(table.Dir))
	}
	deletable := reclaim.Rules{Cutoff: lake.now.Add(-max(rules.Grace, rules.InUseFor)), External: rules.External}
	if rules.ForErasure {
		// The store's clock may be ahead of the catalog's.
		deletable.Cutoff = lake.now.Add(time.Hour)
		lake.lastCommit = deletable.Cutoff
	}
	if p.collector, err = reclaim.NewCollector(ctx, s.Catalog, s.Storage, deletable); err != nil {
		return nil, err
	}
	queued := p.groupQueue(lake.queue)
	found := newListing(lake.tables)
	p.listing = found
	listsAll := rules.Orphans || slices.ContainsFunc(queued, p.isFree)
	if listsAll {
		if err := p.list(ctx, s, found, queued, lake.lastCommit); err != nil {
			return nil, err
		}
	}
	for _, file := range queued {
		p.decide(ctx, s.Storage, file)
	}
	if err := p.planOrphans(ctx, s, found, owner.Refusal != nil); err != nil {
		return nil, err
	}
	switch {
	case owner.Refusal != nil || !lake.wholeLake:
	case listsAll:
		p.abandoned, err = reclaim.WithoutHeld(ctx, s.Catalog, found.served)
	default:
		p.abandoned, err = reclaim.FindAbandoned(ctx, s.Catalog, s.Storage)
	}
	if err != nil {
		return nil, err
	}
	if rules.Orphans && found.foreignFiles != lake.foreignFiles {
		p.foreignFiles = &found.foreignFiles
	}
	return p, nil
}

// groupQueue gathers the entries for each file. The youngest says how old it is.
func (p *Plan) groupQueue(queue []catalog.QueuedFile) (files []*candidate) {
	byEntry := make(map[string]*candidate, len(queue))
	for _, queued := range queue {
		entry := p.collector.Entry(queued.Path)
		file := byEntry[entry]
		if file == nil {
			file = &candidate{Candidate: reclaim.Candidate{Path: queued.Path}}
			byEntry[entry] = file
			files = append(files, file)
		}
		file.queued = append(file.queued, queued)
		if queued.Since.After(file.Since) {
			file.Since = queued.Since
		}
	}
	return files
}

func (p *Plan) isFree(file *candidate) bool {
	return p.collector.Classify(file.Candidate) == reclaim.Free
}

// decide says what becomes of a file.
func (p *Plan) decide(ctx context.Context, store *storage.Client, file *candidate) {
	entry := p.collector.Entry(file.Path)
	selected := p.wholeLake || slices.ContainsFunc(p.folders, func(dir string) bool { return storage.Within(dir, entry) })
	if !selected {
		return
	}
	switch status := p.collector.Classify(file.Candidate); {
	case status == reclaim.Free:
		if !p.collector.Inside(entry) {
			object, _ := store.Stat(ctx, file.Path) // only for its size
			file.Size = object.Size
		}
		p.deleted = append(p.deleted, file)
		p.noteLoose(file, Free)
	case status == reclaim.Held:
		p.kept.FilesHeld++
		p.noteLoose(file, Held)
	case status == reclaim.Young:
		p.kept.FilesWaiting++
		if !file.Since.After(p.pastGrace) {
			p.note("Kept files that a client may still be using: nothing in use within the last hour is deleted without %s.",
				remedy.AllowRecent)
		}
	case !file.isOrphan():
		// Left in the queue, it would be deleted by the extension's own cleanup.
		p.released = append(p.released, file.queued...)
		p.kept.FilesReleased++
		if status == reclaim.InUse {
			p.noteLoose(file, InUse)
		}
	case status == reclaim.External:
		p.addUnknown(file.Path)
	}
}

func (p *Plan) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// Preview says what [Plan.Apply] would do.
func (p *Plan) Preview() Counts {
	counts := p.kept
	for _, file := range p.deleted {
		counts.addDeleted(file)
		counts.Paths = append(counts.Paths, file.Path)
	}
	for _, file := range p.abandoned {
		counts.FilesDeleted++
		counts.BytesDeleted += file.Size
		counts.Paths = append(counts.Paths, file.Path)
	}
	return counts
}
