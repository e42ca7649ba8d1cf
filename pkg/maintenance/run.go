package maintenance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
)

// windDown bounds the tidying up after a run has been interrupted.
const windDown = 10 * time.Second

// run is one logged run of maintenance.
type run struct {
	*session.Session
	options Options
	report  *Report
	entry   state.Run
	// refusal is why this run may delete nothing.
	refusal error
	// blocker is another run's lease that kept this one from some work.
	blocker *state.Lease
	// postponed logs the run, if that has been left until it finds work.
	postponed func(context.Context) error

	files         *datafile.Files
	stopHeartbeat func()
}

// begin starts a run. On a catalog in a bucket its log entry would be an upload, so there an idle run leaves none.
func begin(ctx context.Context, s *session.Session, command string, options Options, report *Report) (*run, error) {
	r := &run{Session: s, options: options, report: report}
	// Expiry needs no store, so one that cannot be reached stops only cleanup here.
	owner, unreachable := reclaim.CheckOwner(ctx, s.Catalog, s.Storage)
	r.postponed = func(ctx context.Context) error { return r.enter(ctx, command, owner, unreachable) }
	if s.Catalog.Location.URL != "" && s.Config.Writable && owner.Settled {
		if well, err := state.EndedWell(ctx, s.Catalog, command); err != nil || well {
			return r, err
		}
	}
	return r, r.log(ctx)
}

// log enters the run, unless that has been done.
func (r *run) log(ctx context.Context) error {
	if r.postponed == nil {
		return nil
	}
	return r.postponed(ctx)
}

// enter logs the run, and then marks the data path with it.
func (r *run) enter(ctx context.Context, command string, owner reclaim.Ownership, unreachable error) error {
	err := r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		r.entry, err = state.StartRun(ctx, tx, command, owner.LastRun)
		return err
	})
	if err != nil {
		return err
	}
	r.postponed = nil
	switch {
	case unreachable != nil:
		r.refusal = unreachable
	case owner.Refusal != nil && !r.options.TakeOver:
		r.refusal = owner.Refusal
	case owner.Refusal != nil:
		r.refusal = r.takeOver(ctx, owner)
	default:
		r.refusal = owner.Claim(ctx, r.Catalog, r.Storage, r.entry.ID)
	}
	return nil
}

// takeOver holds the files that the former owner may have written, and only then claims the data path.
func (r *run) takeOver(ctx context.Context, owner reclaim.Ownership) error {
	unknown, err := reclaim.FindUnknown(ctx, r.Catalog, r.Storage)
	if err != nil {
		return err
	}
	var hold string
	if err := r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		hold, err = unknown.Hold(ctx, tx)
		return err
	}); err != nil {
		return err
	}
	if err := owner.Claim(ctx, r.Catalog, r.Storage, r.entry.ID); err != nil {
		return err
	}
	r.report.note("This catalog now owns the data path. Any other that shares it may delete nothing there.")
	if hold != "" {
		r.report.note("Holding %s that this catalog does not know, such as %s, which may have the only copy of newer rows. "+
			"Give them up with `lakectl holds release %s`.", units.Plural(len(unknown.Paths), "file"), unknown.Paths[0], hold)
	}
	return unknown.RemoveNotices(ctx, r.Storage)
}

// finish logs the outcome, frees the leases, and returns the report with the run's error.
func (r *run) finish(ctx context.Context, err error) (*Report, error) {
	r.pause()
	summary := r.report.summary()
	if err == nil {
		err = r.report.partial()
	}
	if err == nil && r.blocker != nil && summary == "" {
		err = problem.New("another run, %s, is working on all that there is to do", r.blocker.Holder()).
			Hint("let it finish; if it was killed, its lease ends within a minute").Kind(problem.ErrBusy)
	}
	if r.postponed != nil && err == nil && summary == "" {
		return r.report, nil
	}
	outcome := state.Failed
	switch {
	case err == nil:
		outcome = state.Succeeded
	case ctx.Err() != nil:
		outcome = state.Interrupted
	case errors.Is(err, problem.ErrPartial):
		outcome = state.Partial
	case errors.Is(err, problem.ErrBusy):
		outcome = state.Busy
	}
	switch {
	case err != nil && summary != "":
		summary += "; " + err.Error()
	case err != nil:
		summary = err.Error()
	case summary == "":
		summary = "nothing to do"
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
	defer cancel()
	if logErr := r.log(last); logErr != nil {
		return r.report, errors.Join(err, logErr)
	}
	if logErr := r.Catalog.Write(last, func(tx *catalog.Tx) error {
		if err := state.Release(last, tx, r.entry.ID); err != nil {
			return err
		}
		if err := state.Protect(last, tx); err != nil {
			return err
		}
		if err := tx.Inlined().AddMissingSchemaVersions(last); err != nil {
			return err
		}
		return state.FinishRun(last, tx, r.entry.ID, outcome, summary)
	}); logErr != nil {
		r.report.note("The end of this run could not be logged: %v.", logErr)
	}
	return r.report, err
}

// carryOn records that a step or a table failed, if it did, and gets ready for
// the next. It returns an error only if the run cannot go on.
func (r *run) carryOn(ctx context.Context, step Step, table string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.report.fail(step, table, err)
	return r.mend(ctx)
}

// mend reopens the engine if an internal error has invalidated it.
func (r *run) mend(ctx context.Context) error {
	if !r.Engine.Broken(ctx) {
		return nil
	}
	leased := r.stopHeartbeat != nil
	r.pause()
	if err := r.Recover(ctx); err != nil || !leased {
		return err
	}
	return r.startHeartbeat(ctx)
}

// pause lets go of all that uses the engine.
func (r *run) pause() {
	if r.stopHeartbeat != nil {
		r.stopHeartbeat()
	}
	if r.files != nil {
		r.files.Close()
	}
	r.stopHeartbeat, r.files = nil, nil
}

// lease trades the run's leases for the given ones. It returns those that other runs hold.
func (r *run) lease(ctx context.Context, resources ...string) (map[string]state.Lease, error) {
	if err := r.log(ctx); err != nil {
		return nil, err
	}
	var taken map[string]state.Lease
	err := r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		taken, err = state.Acquire(ctx, tx, r.entry, resources...)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, lease := range taken {
		r.blocker = &lease
	}
	if r.stopHeartbeat != nil {
		return taken, nil
	}
	return taken, r.startHeartbeat(ctx)
}

// leaseStep takes the lease of a lake-wide step, or notes who has it.
func (r *run) leaseStep(ctx context.Context, step Step, also ...string) (taken map[string]state.Lease, ok bool, err error) {
	if taken, err = r.lease(ctx, append(also, string(step))...); err != nil {
		return nil, false, err
	}
	lease, busy := taken[string(step)]
	if busy {
		r.report.note("The step %s was left to %s, which is running it.", step, lease.Holder())
	}
	return taken, !busy, nil
}

func tableResource(table int64) string { return fmt.Sprint("table:", table) }

func (r *run) startHeartbeat(ctx context.Context) error {
	fork, closeFork, err := r.Catalog.Fork(ctx)
	if err != nil {
		return err
	}
	beating, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	r.stopHeartbeat = func() { stop(); <-stopped; closeFork() }
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(state.LeaseRenewal)
		defer ticker.Stop()
		for {
			select {
			case <-beating.Done():
				return
			case <-ticker.C:
				// If this keeps failing the leases run out, which the next commit notices.
				_ = fork.Write(beating, func(tx *catalog.Tx) error { return state.Renew(beating, tx, r.entry.ID) })
			}
		}
	}()
	return nil
}
