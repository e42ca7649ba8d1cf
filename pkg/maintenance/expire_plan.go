package maintenance

import (
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
)

// snapshot is an id and when it was committed, in microseconds.
type snapshot struct{ id, time int64 }

// expirePlan is the snapshots to expire.
type expirePlan struct {
	all     []snapshot // in order
	expired []int64    // in order
	report  ExpireReport
	notes   Report
}

// expirePolicy is what decides which snapshots go.
type expirePolicy struct {
	cutoff   *time.Time
	keepLast int
	chosen   []int64
	floor    time.Time
	pinned   map[int64]bool
	gaps     map[int64]time.Time
}

func planExpire(ctx context.Context, s *session.Session, options Options) (*expirePlan, error) {
	p := &expirePlan{}
	retain, err := retention(s.Catalog.Settings, options, &p.notes)
	if err != nil {
		return nil, err
	}
	return p, s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		p.expired, p.report = nil, ExpireReport{Ranges: [][2]int64{}}
		named, err := readScope(ctx, tx, options)
		if err != nil {
			return err
		}
		if err := named.checkExpiry(options); err != nil {
			return err
		}
		switch {
		case named != nil:
			p.notes.note("No snapshot expires when only some tables are named, since each holds history of the others too.")
			return p.keepAll(ctx, tx)
		case retain == nil && options.KeepLast == 0 && len(options.Snapshots) == 0:
			p.notes.note("No retention is set, so no snapshot expires. Set one with `lakectl options set expire_older_than 7d`.")
			return p.keepAll(ctx, tx)
		}
		policy, err := readPolicy(ctx, tx, options, retain)
		if err != nil {
			return err
		}
		if p.all, err = engine.Collect(ctx, tx.Conn,
			"SELECT snapshot_id, epoch_us(snapshot_time::TIMESTAMPTZ) FROM ducklake_snapshot ORDER BY snapshot_id",
			func(s *snapshot) []any { return []any{&s.id, &s.time} }); err != nil {
			return err
		}
		if err := p.checkChosen(policy); err != nil {
			return err
		}
		p.choose(policy)
		return nil
	})
}

func (p *expirePlan) keepAll(ctx context.Context, tx *catalog.Tx) error {
	return tx.Get(ctx, "FROM "+tx.Native("SELECT count(*) AS n FROM "+tx.NativeTable("ducklake_snapshot")), &p.report.SnapshotsKept)
}

// retention honours one set on a schema or a table, which the extension accepts
// and ignores. Snapshots span the whole lake, so the longest holds for all of it.
func retention(settings catalog.Settings, options Options, notes *Report) (*time.Duration, error) {
	if options.Retain != nil || len(options.Snapshots) > 0 {
		return options.Retain, nil
	}
	const key = catalog.RetentionKey
	text, _ := settings.Option(key)
	retain, err := storedDuration(key, text)
	if err != nil || retain == nil && options.KeepLast == 0 {
		return nil, err
	}
	if retain != nil && options.KeepLast > 0 {
		notes.note("The lake's retention of %s applies as well. Give --retain to override it.", units.FormatDuration(*retain))
	}
	for _, option := range settings.Options {
		if option.Key != key {
			continue
		}
		scoped, err := storedDuration(key, option.Value)
		if err != nil {
			return nil, err
		}
		if scoped != nil && (retain == nil || *scoped > *retain) {
			retain = scoped
			notes.note("A %s asks for a retention of %s, which holds for the whole lake.", option.Scope, option.Value)
		}
	}
	return retain, nil
}

func readPolicy(ctx context.Context, tx *catalog.Tx, options Options, retain *time.Duration) (expirePolicy, error) {
	now, err := tx.Now(ctx)
	if err != nil {
		return expirePolicy{}, err
	}
	policy := expirePolicy{keepLast: options.KeepLast, chosen: slices.Sorted(slices.Values(options.Snapshots)), floor: options.floor(now)}
	if retain != nil {
		policy.cutoff = new(now.Add(-*retain))
	}
	if policy.pinned, err = state.Pinned(ctx, tx, now); err != nil {
		return policy, err
	}
	policy.gaps, err = state.Gaps(ctx, tx)
	return policy, err
}

// checkChosen refuses a snapshot that was asked for by id and can never be expired.
func (p *expirePlan) checkChosen(policy expirePolicy) error {
	newest := p.all[len(p.all)-1].id
	for _, id := range policy.chosen {
		switch _, exists := p.find(id); {
		case id < 0 || id > newest:
			return problem.New("there is no snapshot %d; the newest is %d", id, newest).
				Hint("`lakectl snapshots` lists them").Kind(problem.ErrNotFound)
		case id == newest:
			return problem.New("snapshot %d is the newest, which never expires", id).Hint("choose an older one")
		case policy.pinned[id] && exists:
			return problem.New("snapshot %d is kept by a tag or a hold", id).Hint("remove that first; see `lakectl tag list`")
		case !exists:
			p.notes.note("Snapshot %d has expired already.", id)
		}
	}
	return nil
}

func (p *expirePlan) find(id int64) (int, bool) {
	return slices.BinarySearchFunc(p.all, id, func(s snapshot, id int64) int { return int(s.id - id) })
}

func (p *expirePlan) choose(policy expirePolicy) {
	byPolicy := policy.cutoff != nil || policy.keepLast > 0
	var superseded int64
	for i, s := range p.all[:len(p.all)-1] {
		// A snapshot is in force until its successor's time. Clocks differ, so never earlier than one before it.
		next := p.all[i+1].time
		if began, known := policy.gaps[s.id]; known {
			next = began.UnixMicro()
		}
		superseded = max(superseded, s.time, next)
		_, requested := slices.BinarySearch(policy.chosen, s.id)
		beyondKeepLast := i < len(p.all)-policy.keepLast
		pastRetention := policy.cutoff == nil || superseded <= policy.cutoff.UnixMicro()
		due := requested || (byPolicy && beyondKeepLast && pastRetention)
		switch {
		case !due:
		case policy.pinned[s.id]:
			p.report.SnapshotsPinned++
		case superseded > policy.floor.UnixMicro():
			p.report.SnapshotsRecent++
		default:
			p.expired = append(p.expired, s.id)
		}
	}
	p.report.Cutoff, p.report.SnapshotsKept = policy.cutoff, int64(len(p.all))
	if n := p.report.SnapshotsRecent; n > 0 {
		p.notes.note("Kept %s that a client may still be using: nothing in use within the last hour expires without --allow-recent.",
			units.Plural(n, "snapshot"))
	}
}

// retained returns the ids of the planned-on snapshots, less the expired, which are in order.
func (p *expirePlan) retained(expired []int64) []int64 {
	ids := make([]int64, 0, len(p.all)-len(expired))
	for _, s := range p.all {
		if len(expired) > 0 && expired[0] == s.id {
			expired = expired[1:]
		} else {
			ids = append(ids, s.id)
		}
	}
	return ids
}

func (r *ExpireReport) count(expired []int64) {
	r.SnapshotsExpired += int64(len(expired))
	r.SnapshotsKept -= int64(len(expired))
	for _, id := range expired {
		if last := len(r.Ranges) - 1; last >= 0 && r.Ranges[last][1] == id-1 {
			r.Ranges[last][1] = id
		} else {
			r.Ranges = append(r.Ranges, [2]int64{id, id})
		}
	}
}

func (p *expirePlan) forecast(ctx context.Context, s *session.Session, options Options, report *Report) error {
	forecast := p.report
	if len(p.expired) > 0 {
		if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error { return p.countFiles(ctx, tx, options, &forecast) }); err != nil {
			return err
		}
	}
	forecast.count(p.expired)
	report.Expire, report.Notes = &forecast, append(report.Notes, p.notes.Notes...)
	return nil
}

func (p *expirePlan) countFiles(ctx context.Context, tx *catalog.Tx, options Options, report *ExpireReport) error {
	h, err := historyOf(ctx, tx, p.retained(p.expired))
	if err != nil {
		return err
	}
	sweep, err := findUnreachable(ctx, tx, h)
	if err != nil {
		return err
	}
	_, err = sweep.count(ctx, tx, options, report)
	return err
}
