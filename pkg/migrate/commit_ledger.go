package migrate

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/foreign"
)

func (j *tableJob) changesLedger() bool {
	if j.existing == nil || len(j.steps)+len(j.adopted)+len(j.tags) > 0 {
		return true
	}
	moved := j.origin.Copied && j.existing.Location != j.origin.Location
	rebound := !j.hasDiverged() && j.existing.Memo != j.source.Memo
	return moved || rebound || j.existing.Following != j.report.Following || j.existing.Copied != j.copies
}

// record notes in lakectl's own tables how far each table has come.
func (m *migration) record(ctx context.Context, tx *catalog.Tx) error {
	for _, j := range m.jobs {
		if !j.changesLedger() {
			continue
		}
		entry := state.Import{TableID: j.table.ID, Format: j.origin.Format}
		if j.existing != nil {
			entry = j.existing.Import
		}
		entry.Identity, entry.Location = j.origin.Identity, j.origin.Location
		entry.Following, entry.Copied = j.report.Following, j.copies
		if !j.hasDiverged() {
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
func (j *tableJob) advance(entry *state.Import) (added map[int64]string, ended []int64) {
	if len(j.steps) == 0 {
		return nil, nil
	}
	if !j.source.Unchanged {
		entry.Version, entry.VersionTime = j.position.ID, j.position.Time
	}
	entry.Snapshot = j.steps[len(j.steps)-1].snapshot
	entry.DeletedRows = 0
	added = map[int64]string{}
	for _, e := range j.entries {
		switch live := e.End == foreign.Forever; {
		case live && !e.registered:
			added[e.data.ID] = e.key
		case !live && e.registered:
			ended = append(ended, e.data.ID)
		}
		if e.End == foreign.Forever {
			entry.DeletedRows += e.deleteCount()
		}
	}
	return added, ended
}
