package maintenance

import (
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
)

// doomedFile is a file to delete: one from the queue, or else an orphan of a table.
type doomedFile struct {
	reclaim.Candidate
	queued []catalog.QueuedFile
	table  int64
}

// cleanupPlan is the files to delete, and the queue entries to drop without deleting anything.
type cleanupPlan struct {
	door     *reclaim.Door
	doomed   []*doomedFile
	released []catalog.QueuedFile
	report   CleanupReport // all but what is deleted
	notes    Report

	// graceCutoff would be the cutoff but for the floor.
	graceCutoff time.Time
	// scope limits what is deleted to some tables' folders.
	scope scope
	// foreignFiles, if set, is news about whether the data path has Parquet files of others.
	foreignFiles *bool
}

func planCleanup(ctx context.Context, s *session.Session, options Options) (*cleanupPlan, error) {
	grace, err := gracePeriod(s.Catalog.Settings, options)
	if err != nil {
		return nil, err
	}
	owner, err := reclaim.CheckOwner(ctx, s.Catalog, s.Storage)
	if err != nil {
		return nil, err
	}
	if owner.Refusal != nil && !options.TakeOver {
		return nil, owner.Refusal
	}
	var now time.Time
	var queue []catalog.QueuedFile
	var survey survey
	var named scope
	var hadForeignFiles bool
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if now, err = tx.Now(ctx); err != nil {
			return err
		}
		if queue, err = tx.Queue().List(ctx); err != nil {
			return err
		}
		if survey.tables, err = tx.Tables().Versions(ctx); err != nil {
			return err
		}
		if named, err = readScope(ctx, tx, options); err != nil {
			return err
		}
		if hadForeignFiles, err = state.HasForeignFiles(ctx, tx); err != nil {
			return err
		}
		survey.lastCommit, err = state.LastUserCommit(ctx, tx)
		return err
	}); err != nil {
		return nil, err
	}
	p := &cleanupPlan{report: CleanupReport{Unknown: []string{}}, graceCutoff: now.Add(-grace), scope: named}
	rules := reclaim.Rules{Cutoff: p.graceCutoff, External: options.DeleteExternal}
	if floor := options.floor(now); floor.Before(rules.Cutoff) {
		rules.Cutoff = floor
	}
	if p.door, err = reclaim.NewDoor(ctx, s.Catalog, s.Storage, rules); err != nil {
		return nil, err
	}
	survey.queued = p.groupQueue(queue)
	if options.Orphans || p.anyFree(survey.queued) {
		if err := survey.run(ctx, s, p, options); err != nil {
			return nil, err
		}
	}
	for _, entry := range queue {
		if file := survey.queued[p.door.Entry(entry.Path)]; file.queued[0] == entry {
			p.judge(ctx, s, file)
		}
	}
	if err := survey.spareQueued(ctx, s, p.door); err != nil {
		return nil, err
	}
	if owner.Refusal != nil {
		// The take-over holds every file that this catalog does not know.
		p.report.FilesHeld += int64(len(survey.orphans))
		survey.orphans = nil
	}
	if err := p.spareStrangers(ctx, s, &survey, options); err != nil {
		return nil, err
	}
	for _, orphan := range survey.orphans {
		p.judge(ctx, s, orphan)
	}
	if options.Orphans && survey.foreignFiles != hadForeignFiles {
		p.foreignFiles = &survey.foreignFiles
	}
	return p, survey.checkOrphans(p, options)
}

// spareStrangers takes another catalog's files off the list of orphans. The rest may be its too, so they wait for the operator's word.
func (p *cleanupPlan) spareStrangers(ctx context.Context, s *session.Session, v *survey, options Options) error {
	if !slices.ContainsFunc(v.orphans, func(f *doomedFile) bool { return p.door.Judge(f.Candidate) == reclaim.Free }) {
		return nil
	}
	strangers, err := v.findStrangers(ctx, s, p.door)
	if err != nil || len(strangers) == 0 {
		return err
	}
	v.foreignFiles = true
	slices.Sort(strangers)
	v.orphans = slices.DeleteFunc(v.orphans, func(f *doomedFile) bool {
		_, strange := slices.BinarySearch(strangers, f.Path)
		spared := strange || !options.AllowManyOrphans
		if spared {
			p.report.addUnknown(f.Path)
		}
		return spared
	})
	p.notes.note("Kept files that look orphaned, since another catalog seems to use this data path: see %s. "+
		"If none does any more, remove such files, or add --allow-many-orphans.", strangers[0])
	return nil
}

func gracePeriod(settings catalog.Settings, options Options) (time.Duration, error) {
	if options.Grace != nil {
		return *options.Grace, nil
	}
	const key = catalog.GraceKey
	text, _ := settings.Option(key)
	stored, err := storedDuration(key, text)
	if stored == nil {
		return catalog.DefaultGrace, err
	}
	return *stored, nil
}

// groupQueue gathers the entries for each file. The youngest says how old it is.
func (p *cleanupPlan) groupQueue(queue []catalog.QueuedFile) map[string]*doomedFile {
	files := make(map[string]*doomedFile, len(queue))
	for _, queued := range queue {
		entry := p.door.Entry(queued.Path)
		file := files[entry]
		if file == nil {
			file = &doomedFile{Candidate: reclaim.Candidate{Path: queued.Path}}
			files[entry] = file
		}
		if file.queued = append(file.queued, queued); queued.Since.After(file.Since) {
			file.Since = queued.Since
		}
	}
	return files
}

func (p *cleanupPlan) anyFree(files map[string]*doomedFile) bool {
	for _, file := range files {
		if p.door.Judge(file.Candidate) == reclaim.Free {
			return true
		}
	}
	return false
}

func (p *cleanupPlan) judge(ctx context.Context, s *session.Session, file *doomedFile) {
	if !p.scope.holds(p.door.Entry(file.Path)) {
		return
	}
	switch verdict := p.door.Judge(file.Candidate); {
	case verdict == reclaim.Free:
		if !p.door.Inside(p.door.Entry(file.Path)) {
			object, _ := s.Storage.Stat(ctx, file.Path) // only for its size
			file.Size = object.Size
		}
		p.doomed = append(p.doomed, file)
	case verdict == reclaim.Held:
		p.report.FilesHeld++
	case verdict == reclaim.Young:
		p.report.FilesWaiting++
		if !file.Since.After(p.graceCutoff) {
			p.notes.note("Kept files that a client may still be using: nothing in use within the last hour is deleted without --allow-recent.")
		}
	case file.queued != nil:
		// Left in the queue, it would be deleted by the extension's own cleanup.
		p.released = append(p.released, file.queued...)
		p.report.FilesReleased++
	case verdict == reclaim.External:
		p.report.addUnknown(file.Path)
	}
}

func (r *CleanupReport) addUnknown(path string) {
	const mostNamed = 20
	if r.FilesUnknown++; len(r.Unknown) < mostNamed {
		r.Unknown = append(r.Unknown, path)
	}
}

func (r *CleanupReport) addDeleted(file *doomedFile) {
	r.FilesDeleted++
	r.BytesDeleted += file.Size
	if file.queued == nil {
		r.OrphansDeleted++
	}
}

func (p *cleanupPlan) forecast(_ context.Context, _ *session.Session, _ Options, report *Report) error {
	report.Cleanup = new(p.report)
	for _, file := range p.doomed {
		report.Cleanup.addDeleted(file)
		report.Cleanup.Paths = append(report.Cleanup.Paths, file.Path)
	}
	report.Notes = append(report.Notes, p.notes.Notes...)
	return nil
}
