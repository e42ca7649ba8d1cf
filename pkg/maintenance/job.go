package maintenance

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/cleanup"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/rewrite"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/survey"
)

// job is a caller's [Options], turned once into what each step goes by.
type job struct {
	session   *session.Session
	run       run.Settings
	policy    catalog.Policy
	selection read.Selection
	rewriting rewrite.Settings
	surveyor  *survey.Surveyor
	expiring  expireSettings
	cleaning  cleanup.Rules
	progress  func(Progress)
	once      problem.Once
}

// newJob refuses bad options before any step has changed anything.
func newJob(ctx context.Context, s *session.Session, command string, steps []Step, o Options) (*job, error) {
	o = o.clone()
	if err := o.validate(steps); err != nil {
		return nil, err
	}
	if err := prepare(ctx, s, slices.Contains(steps, Flush) || slices.Contains(steps, Compact)); err != nil {
		return nil, err
	}
	overrides := catalog.Overrides{Retention: o.Retain, Grace: o.Grace, TargetSize: o.TargetSize, DeleteThreshold: o.DeleteThreshold}
	j := &job{
		session:   s,
		run:       run.Settings{Command: command, TakeOver: o.TakeOver},
		policy:    s.Catalog.Settings.Policy().With(overrides),
		selection: o.selection(),
		rewriting: rewrite.Settings{MaxDuration: o.MaxDuration, DeleteExternal: o.DeleteExternal, FirstOwnFile: o.Horizon.NextFileID},
		expiring: expireSettings{
			retain:         o.Retain,
			keepLast:       o.KeepLast,
			requested:      o.Snapshots,
			inUseFor:       o.inUseFor(),
			deleteExternal: o.DeleteExternal,
		},
		cleaning: cleanup.Rules{
			Selection:   o.selection(),
			InUseFor:    o.inUseFor(),
			Orphans:     o.Orphans,
			ManyOrphans: o.AllowManyOrphans,
			External:    o.DeleteExternal,
			TakeOver:    o.TakeOver,
		},
		progress: o.Progress,
	}
	if j.progress == nil {
		j.progress = func(Progress) {}
	}
	var err error
	request := survey.Request{Where: o.Where, QuietFor: o.QuietFor, Rewrite: o.Rewrite, Cluster: o.Cluster, NextFile: o.Horizon.NextFileID}
	j.surveyor, err = survey.New(ctx, s, j.selection, request)
	return j, err
}

// prepare sees that the lake can be maintained, as it is now.
func prepare(ctx context.Context, s *session.Session, writesFiles bool) error {
	if err := s.Catalog.Location.CheckCommits(); err != nil && writesFiles {
		return problem.New("%v", err).
			Hint("use %s, or move it with `lakectl migrate catalog`", remedy.CheckpointWithoutCommits).Because(err)
	}
	if err := s.Catalog.DetachLake(ctx); err != nil {
		return err
	}
	if err := s.Catalog.Reload(ctx); err != nil {
		return err
	}
	if err := s.Catalog.CheckFormat(ctx); err != nil {
		return err
	}
	return s.CheckDataPath(ctx, writesFiles)
}

// checkNames finds a mistyped table or snapshot before the first step of a checkpoint.
func (j *job) checkNames(ctx context.Context, expiring bool) error {
	if expiring && len(j.expiring.requested) > 0 {
		_, err := j.planExpire(ctx)
		return err
	}
	if len(j.selection.Names) == 0 {
		return nil
	}
	return j.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		_, wholeLake, err := j.selection.Part(ctx, tx)
		if err != nil || !expiring {
			return err
		}
		return j.expiring.check(wholeLake)
	})
}

func (j *job) plan(ctx context.Context, step Step) (work, error) {
	j.progress(Progress{Step: step})
	switch step {
	case Retention:
		return j.planRetention(ctx)
	case Flush:
		return j.planRewrite(ctx, Flush, rewrite.Flush())
	case Compact:
		return j.planRewrite(ctx, Compact, rewrite.Compaction(j.policy, j.surveyor))
	case Expire:
		return j.planExpire(ctx)
	default:
		return j.planCleanup(ctx)
	}
}

// logged runs steps as one entry in the run log. The report says what was done, also when there is an error.
func (j *job) logged(ctx context.Context, steps func(*run.Run, *Report) error) (*Report, error) {
	report := newReport(j.session)
	if err := j.once.Use(); err != nil {
		return report, err
	}
	if err := j.session.Catalog.DetachLake(ctx); err != nil { // a query since the plan has attached it
		return report, err
	}
	settings := j.run
	settings.Policy = j.policy
	settings.Note = report.note
	r, err := run.Begin(ctx, j.session, settings)
	if err != nil {
		return report, err
	}
	err = cmp.Or(steps(r, report), report.partial())
	return report, r.Finish(ctx, report.Summary(), err)
}
