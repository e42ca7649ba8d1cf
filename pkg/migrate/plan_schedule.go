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
	return tx.Snapshots().AllMadeBy(ctx, catalog.ImportStep)
}

func (m *migration) noteTimes(ctx context.Context) error {
	schedule := m.schedule()
	if len(schedule) < 2 {
		return nil
	}
	keeps, err := catalog.Get(ctx, m.session.Catalog, func(tx *catalog.Tx) (bool, error) {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return false, err
		}
		return keepsTimes(ctx, tx, latest, schedule)
	})
	if err != nil {
		return err
	}
	if keeps {
		m.noteExpiry(schedule)
	} else {
		m.notes = append(m.notes, "The lake has other history, so the new snapshots carry the time of the import. "+
			"Each has its original time as source_time in its extra info.")
	}
	return nil
}

// noteExpiry warns of the snapshots that arrive older than the lake's retention.
func (m *migration) noteExpiry(schedule []scheduledStep) {
	retention, err := m.session.Catalog.Settings.Policy().Retention()
	if err != nil || retention.Longest == nil { // expiry refuses a retention that cannot be read
		return
	}
	cutoff := time.Now().Add(-*retention.Longest)
	// A snapshot ages from its successor's time.
	expiring, _ := slices.BinarySearchFunc(schedule[1:], cutoff, func(t scheduledStep, at time.Time) int { return t.time.Compare(at) })
	if expiring == 0 {
		return
	}
	m.notes = append(m.notes, fmt.Sprintf("The lake's retention of %s would expire %d of the %d new snapshots at the next checkpoint. "+
		"To keep them, tag them or lengthen the option %s first.",
		units.FormatDuration(*retention.Longest), expiring, len(schedule), catalog.RetentionKey))
}
