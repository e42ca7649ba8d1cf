package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/units"
)

// scheduledStep is a step's place among those of all tables.
type scheduledStep struct {
	job   *tableJob
	index int
	time  time.Time // the source's, kept from running backwards
}

func (t scheduledStep) step() *step { return &t.job.steps[t.index] }

// schedule interleaves the tables' steps by time.
func (m *migration) schedule() []scheduledStep {
	var schedule []scheduledStep
	for _, j := range m.jobs {
		at := time.Unix(1, 0)
		for i, s := range j.steps {
			if s.Time.After(at) {
				at = s.Time
			}
			schedule = append(schedule, scheduledStep{j, i, at})
		}
	}
	slices.SortStableFunc(schedule, func(a, b scheduledStep) int { return a.time.Compare(b.time) })
	return schedule
}

// keepsTimes reports whether the source's times can be the snapshots' own: they must rise with ids,
// and must not make the lake's own history look older than it is.
func keepsTimes(ctx context.Context, tx *catalog.Tx, latest catalog.Snapshot, schedule []scheduledStep) (bool, error) {
	if latest.ID == 0 {
		return true, nil
	}
	if slices.ContainsFunc(schedule, func(t scheduledStep) bool { return t.job.existing == nil && t.time.Before(latest.Time) }) {
		return false, nil
	}
	var others int64
	err := tx.Get(ctx, "FROM "+tx.Native("SELECT count(*) AS n FROM "+tx.NativeTable("ducklake_snapshot_changes")+
		` WHERE snapshot_id > 0 AND coalesce(commit_extra_info, '') NOT LIKE '{"lakectl":"migrate"%'`), &others)
	return others == 0, err
}

func (m *migration) noteTimes(ctx context.Context) error {
	schedule := m.schedule()
	if len(schedule) < 2 {
		return nil
	}
	var keeps bool
	err := m.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return err
		}
		keeps, err = keepsTimes(ctx, tx, latest, schedule)
		return err
	})
	if err != nil {
		return err
	}
	if !keeps {
		m.notes = append(m.notes, "The lake has other history, so the new snapshots carry the time of the import. "+
			"Each has its original time as source_time in its extra info.")
		return nil
	}
	option, _ := m.session.Catalog.Settings.Option("expire_older_than")
	if retention, err := units.ParseDuration(option); err == nil {
		// A snapshot ages from its successor's time.
		cutoff := time.Now().Add(-retention)
		if doomed, _ := slices.BinarySearchFunc(schedule[1:], cutoff, func(t scheduledStep, at time.Time) int { return t.time.Compare(at) }); doomed > 0 {
			m.notes = append(m.notes, fmt.Sprintf("The lake's retention of %s would expire %d of the %d new snapshots at the next checkpoint. "+
				"To keep them, tag them or lengthen the option expire_older_than first.", option, doomed, len(schedule)))
		}
	}
	return nil
}
