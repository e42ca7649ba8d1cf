package migrate

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/foreign"
)

func (j *job) changesLedger() bool {
	if j.prior == nil || len(j.steps)+len(j.adopted)+len(j.tags) > 0 {
		return true
	}
	moved := j.origin.Copied && j.prior.Location != j.origin.Location
	rebound := !j.standsAlone() && j.prior.Memo != j.source.Memo
	return moved || rebound || j.prior.Following != j.report.Following || j.prior.Copied != j.copies
}

// record notes in lakectl's own tables how far each table has come.
func (m *Migration) record(ctx context.Context, tx *catalog.Tx) error {
	for _, j := range m.jobs {
		if !j.changesLedger() {
			continue
		}
		entry := state.Import{TableID: j.table.ID, Format: j.origin.Format}
		if j.prior != nil {
			entry = j.prior.Import
		}
		entry.Identity, entry.Location, entry.Following, entry.Copied = j.origin.Identity, j.origin.Location, j.report.Following, j.copies
		if !j.standsAlone() {
			entry.Memo = j.source.Memo
		}
		added, ended := j.advance(&entry)
		var err error
		if entry.Tags, err = j.recordTags(ctx, tx); err != nil {
			return err
		}
		if err := state.PutImport(ctx, tx, entry, added, ended); err != nil {
			return err
		}
	}
	return nil
}

// advance moves the ledger's entry past this run's steps, and returns the live files that it gains and loses.
func (j *job) advance(entry *state.Import) (added map[int64]string, ended []int64) {
	if len(j.steps) == 0 {
		return nil, nil
	}
	if !j.source.Unchanged {
		entry.Version, entry.VersionTime = j.position.ID, j.position.Time
	}
	entry.Snapshot, entry.DeletedRows = j.steps[len(j.steps)-1].snapshot, 0
	added = map[int64]string{}
	for _, s := range j.stays {
		switch live := s.End == foreign.Forever; {
		case live && !s.registered:
			added[s.data.ID] = s.key
		case !live && s.registered:
			ended = append(ended, s.data.ID)
		}
		if s.End == foreign.Forever {
			entry.DeletedRows += s.deletedRows()
		}
	}
	return added, ended
}
