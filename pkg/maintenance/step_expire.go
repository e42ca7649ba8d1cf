package maintenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/commit"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// expireSettings are the caller's wishes for an expiry.
type expireSettings struct {
	// retain is the retention that the caller has given, if any.
	retain         *time.Duration
	keepLast       int
	requested      []int64
	inUseFor       time.Duration
	deleteExternal bool
}

// check refuses a wish to expire snapshots for some tables only.
func (s expireSettings) check(wholeLake bool) error {
	if wholeLake || (s.keepLast == 0 && len(s.requested) == 0) {
		return nil
	}
	return problem.Usage("a snapshot spans the whole lake, so expiring one would take history from tables that were not named").
		Hint("leave out %s, or give %s, which shortens the history of those tables alone", remedy.Tables, remedy.Retain)
}

type expireWork struct {
	snapshots plan.Snapshots
	expiry    plan.Expiry
	trims     []plan.Trim
	cutoff    *time.Time
	// retained is the number of snapshots before the expiry.
	retained  int64
	notes     []string
	committer commit.Committer
	progress  func(Progress)
}

func (j *job) planExpire(ctx context.Context) (work, error) {
	period, notes, err := j.retention()
	if err != nil {
		return nil, err
	}
	settings := j.expiring
	return catalog.Get(ctx, j.session.Catalog, func(tx *catalog.Tx) (work, error) {
		w := &expireWork{notes: slices.Clone(notes), progress: j.progress}
		w.committer.DeleteExternal = settings.deleteExternal
		_, wholeLake, err := j.selection.Part(ctx, tx)
		if err != nil {
			return nil, err
		}
		if err := settings.check(wholeLake); err != nil {
			return nil, err
		}
		groups, err := w.groupTables(ctx, tx, j, wholeLake)
		switch {
		case err != nil:
			return nil, err
		case !wholeLake && len(groups) > 0:
			return w, w.plan(ctx, tx, settings, nil, groups)
		case !wholeLake:
			w.note("No snapshot expires when only some tables are named, since each holds history of the others too.")
		case period == nil && settings.keepLast == 0 && len(settings.requested) == 0 && len(groups) == 0:
			w.note("No retention is set, so no snapshot expires. Set one with `lakectl options set expire_older_than 7d`.")
		default:
			return w, w.plan(ctx, tx, settings, period, groups)
		}
		w.retained, err = tx.Snapshots().Count(ctx)
		return w, err
	})
}

// retention returns the one in force, or nil, and says where it comes from if that may surprise.
func (j *job) retention() (_ *time.Duration, notes []string, _ error) {
	settings := j.expiring
	if len(settings.requested) > 0 && settings.retain == nil {
		return nil, nil, nil
	}
	if !j.policy.HasRetention() && settings.keepLast == 0 {
		return nil, nil, nil
	}
	options, err := j.policy.Retention()
	if err != nil {
		return nil, nil, err
	}
	if options.Lake != nil && settings.keepLast > 0 && settings.retain == nil {
		lakes := units.FormatDuration(*options.Lake)
		notes = append(notes, fmt.Sprintf("The lake's retention of %s applies as well. Give %s to override it.", lakes, remedy.Retain))
	}
	if by := options.LongestBy; by != nil {
		notes = append(notes, fmt.Sprintf("A %s asks for a retention of %s, which holds for the whole lake.", by.Scope, by.Value))
	}
	return options.Longest, notes, nil
}

func (w *expireWork) plan(
	ctx context.Context, tx *catalog.Tx, settings expireSettings, period *time.Duration, groups []retention.Group,
) error {
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	if w.snapshots, err = read.Snapshots(ctx, tx, now); err != nil {
		return err
	}
	w.retained = int64(len(w.snapshots.All))
	if period != nil {
		w.cutoff = new(now.Add(-*period))
	}
	rules := plan.ExpiryRules{
		Cutoff:     w.cutoff,
		KeepLast:   settings.keepLast,
		Requested:  settings.requested,
		InUseSince: now.Add(-settings.inUseFor),
	}
	if w.expiry, w.trims, err = plan.ExpireWithTables(w.snapshots, rules, w.tableRules(groups, rules, now)); err != nil {
		return err
	}
	for _, id := range slices.Compact(w.expiry.Gone) {
		w.note("Snapshot %d has expired already.", id)
	}
	const inUse = "Kept %s that a client may still be using: nothing in use within the last hour expires without %s."
	if w.expiry.Recent > 0 {
		w.note(inUse, units.Plural(w.expiry.Recent, "snapshot"), remedy.AllowRecent)
	} else if w.expiry.RecentOfTables {
		w.note(inUse, "history", remedy.AllowRecent)
	}
	return nil
}

func (w *expireWork) note(format string, args ...any) {
	w.notes = append(w.notes, fmt.Sprintf(format, args...))
}

// section starts the step's part of a report.
func (w *expireWork) section(report *Report) *ExpireReport {
	report.Notes = append(report.Notes, w.notes...)
	report.Expire = &ExpireReport{
		Cutoff:          w.cutoff,
		Ranges:          [][2]int64{},
		SnapshotsKept:   w.retained,
		SnapshotsPinned: w.expiry.Pinned,
		SnapshotsRecent: w.expiry.Recent,

		SnapshotsForTables: w.expiry.ForTables,
		Tables:             []TableExpiry{},
	}
	return report.Expire
}

func (w *expireWork) preview(ctx context.Context, s *session.Session, report *Report) (err error) {
	expired := commit.Expired{Snapshots: w.expiry.Expired}
	if len(expired.Snapshots) > 0 {
		if expired.Freed, err = w.committer.CountFreed(ctx, s.Catalog, w.snapshots, expired.Snapshots); err != nil {
			return err
		}
	}
	section := w.section(report)
	section.add(expired)
	for _, trim := range w.trims {
		trimmed, err := w.committer.CountTrimmed(ctx, s.Catalog, w.snapshots, expired.Snapshots, trim)
		if err != nil {
			return err
		}
		w.addTrimmed(section, trimmed)
	}
	return nil
}

func (w *expireWork) apply(ctx context.Context, r *run.Run, report *Report) error {
	section := w.section(report)
	planned := w.expiry.Expired
	if due, err := w.isDue(ctx, r.Catalog); err != nil || !due {
		return err
	}
	if _, leased, err := r.LeaseStep(ctx, string(Expire)); !leased {
		return err
	}
	var done []int64
	for next := range slices.Chunk(planned, commit.SnapshotsPerExpiry) {
		w.progress(Progress{Step: Expire, Done: int64(len(done)), Total: int64(len(planned))})
		expired, err := w.committer.Expire(ctx, r.Catalog, w.snapshots, done, next)
		if err != nil {
			return err
		}
		done = append(done, expired.Snapshots...)
		section.add(expired)
		section.SnapshotsPinned += int64(len(next) - len(expired.Snapshots))
	}
	for _, trim := range w.trims {
		trimmed, err := w.committer.Trim(ctx, r.Catalog, w.snapshots, trim)
		if err != nil {
			return err
		}
		w.addTrimmed(section, trimmed)
	}
	return nil
}

// isDue reports whether anything would change. The tables may have given up their planned history already.
func (w *expireWork) isDue(ctx context.Context, c *catalog.Catalog) (bool, error) {
	if len(w.expiry.Expired) > 0 {
		return true, nil
	}
	for _, trim := range w.trims {
		if trimmed, err := w.committer.CountTrimmed(ctx, c, w.snapshots, nil, trim); err != nil || len(trimmed.Horizons) > 0 {
			return true, err
		}
	}
	return false, nil
}

func (r *ExpireReport) addFreed(freed catalog.Freed) {
	r.FilesQueued += freed.FilesQueued
	r.BytesQueued += freed.BytesQueued
	r.FilesReleased += freed.FilesForgotten
	r.TablesRemoved += freed.Tables
}

func (r *ExpireReport) add(expired commit.Expired) {
	r.SnapshotsExpired += int64(len(expired.Snapshots))
	r.SnapshotsKept -= int64(len(expired.Snapshots))
	r.addFreed(expired.Freed)
	for _, id := range expired.Snapshots {
		if last := len(r.Ranges) - 1; last >= 0 && r.Ranges[last][1] == id-1 {
			r.Ranges[last][1] = id
		} else {
			r.Ranges = append(r.Ranges, [2]int64{id, id})
		}
	}
}
