package cleanup

import (
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/storage"
)

// Loose is a file in the queue, or one in the data path that no catalog row names.
type Loose struct {
	Path string
	// Folder is that of the table where it lies, in its canonical spelling, or "".
	Folder string
	Queued bool
	// Since is when it was queued, or else written.
	Since  time.Time
	Status Status
}

// Status says whether a loose file may be deleted.
type Status int

// The statuses.
const (
	Free    Status = iota
	Held           // a hold names it
	InUse          // it is queued, and a catalog row names it all the same
	Foreign        // it is not the lake's, or may be another catalog's
)

// Loose returns all such files, of a plan that was made [Rules.ForErasure].
func (p *Plan) Loose() []Loose { return p.loose }

// noteLoose records a file for [Plan.Loose].
func (p *Plan) noteLoose(file *candidate, status Status) {
	if p.rules.ForErasure {
		p.loose = append(p.loose, Loose{file.Path, p.FolderOf(file.Path), !file.isOrphan(), file.Since, status})
	}
}

func (p *Plan) addUnknown(path string) {
	p.kept.addUnknown(path)
	p.noteLoose(&candidate{Candidate: reclaim.Candidate{Path: path}}, Foreign)
}

// FolderOf is as [Loose.Folder].
func (p *Plan) FolderOf(path string) string {
	if table, known := p.listing.tableOf(p.collector.Entry(path)); known {
		return storage.Canonical(table.Dir)
	}
	return ""
}

// Narrow leaves the plan nothing to do but to delete some of its free files.
func (p *Plan) Narrow(paths map[string]bool) error {
	p.deleted = slices.DeleteFunc(p.deleted, func(file *candidate) bool { return !paths[file.Path] })
	p.released, p.foreignFiles, p.abandoned = nil, nil, nil
	return p.checkOrphanShare(p.listing)
}

// Collector is the one that the plan deletes with.
func (p *Plan) Collector() *reclaim.Collector { return p.collector }
