package commit

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// SnapshotsPerExpiry bounds how long an expiry keeps writers waiting. Each transaction scans the tables of files once more.
const SnapshotsPerExpiry = 250_000

// Expired is what one transaction has done.
type Expired struct {
	// Snapshots leaves out those that were tagged or held after the plan was made.
	Snapshots []int64
	catalog.Freed
}

// Expire removes some planned snapshots, which follow those that are done already, and leaves a valid lake.
func (c Committer) Expire(ctx context.Context, lake *catalog.Catalog, planned plan.Snapshots, done, next []int64) (Expired, error) {
	var expired Expired
	err := lake.WriteLocked(ctx, func(tx *catalog.Tx) error {
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		pinned, err := state.Pinned(ctx, tx, now)
		if err != nil {
			return err
		}
		batch := slices.DeleteFunc(slices.Clone(next), func(id int64) bool { return pinned[id] })
		expired = Expired{Snapshots: batch}
		if len(batch) == 0 {
			return nil
		}
		if err := c.saveRules(ctx, tx); err != nil {
			return err
		}
		// Snapshots committed since the plan lie past every gap, so all that they need stays.
		retained := planned.Without(slices.Concat(done, batch))
		expiry, err := c.expiry(ctx, tx, retained, batch)
		if err != nil {
			return err
		}
		if err := state.BeforeExpiry(ctx, tx, expiry, openedGaps(planned, retained, batch)); err != nil {
			return err
		}
		if expired.Freed, err = tx.Snapshots().Expire(ctx, expiry); err != nil {
			return err
		}
		return state.DropLapsed(ctx, tx, now)
	})
	return expired, err
}

// CountFreed says what expiring the planned snapshots would let go of.
func (c Committer) CountFreed(ctx context.Context, lake *catalog.Catalog, planned plan.Snapshots, expired []int64) (catalog.Freed, error) {
	return catalog.Get(ctx, lake, func(tx *catalog.Tx) (catalog.Freed, error) {
		expiry, err := c.expiry(ctx, tx, planned.Without(expired), expired)
		if err != nil {
			return catalog.Freed{}, err
		}
		return tx.Snapshots().CountFreed(ctx, expiry)
	})
}

func (c Committer) expiry(ctx context.Context, tx *catalog.Tx, retained, expired []int64) (catalog.Expiry, error) {
	history, err := tx.Snapshots().HistoryOf(ctx, retained)
	return catalog.Expiry{Snapshots: expired, History: history, Queueable: c.queueableIn(tx)}, err
}

func (c Committer) queueableIn(tx *catalog.Tx) func([]catalog.File) []catalog.File {
	return func(files []catalog.File) []catalog.File { return c.queueable(tx.Settings().DataPath, files) }
}

// checkRules returns the rules as they are now, if they keep what was planned.
func (c Committer) checkRules(ctx context.Context, tx *catalog.Tx) (*retention.Rules, error) {
	rules, err := retention.Read(ctx, tx)
	if err != nil {
		return nil, err
	}
	return rules, rules.CheckUnchanged(c.Rules)
}

func (c Committer) saveRules(ctx context.Context, tx *catalog.Tx) error {
	rules, err := c.checkRules(ctx, tx)
	if err != nil || rules.IsEmpty() {
		return err
	}
	return rules.Save(ctx, tx)
}

// openedGaps has one for each retained snapshot that loses its successor.
func openedGaps(planned plan.Snapshots, retained, expired []int64) (gaps []state.Gap) {
	for _, id := range expired {
		if _, follows := slices.BinarySearch(retained, id-1); follows {
			began, _ := planned.Time(id)
			gaps = append(gaps, state.Gap{After: id - 1, Began: began})
		}
	}
	return gaps
}
