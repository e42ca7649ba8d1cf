// Package run is one logged run of maintenance: its entry in the log, its claim on the data path, and its leases.
package run

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
)

// WindDown bounds the tidying up after a run has been interrupted.
const WindDown = 10 * time.Second

// Run is a run in progress.
type Run struct {
	*session.Session
	// Refusal is why this run may delete nothing.
	Refusal error
	// Blocker is another run's lease that kept this one from some work.
	Blocker *state.Lease

	settings Settings
	owner    ownership.Status
	// entry has no ID until the run is logged.
	entry         state.Run
	hasLeased     bool
	files         *datafile.Files
	stopHeartbeat func()
}

// Settings describe a run.
type Settings struct {
	Command string
	// TakeOver makes this catalog the owner of the data path, though its marker names another.
	TakeOver bool
	// Unlogged is for a run that only does tasks, of which there may be thousands. It claims no data path, and may delete nothing.
	Unlogged bool
	// LogsOnlyWork keeps a run that finds nothing to do out of the log.
	LogsOnlyWork bool
	// Private keeps the text of an error out of the log, since it may quote a row. Such a run is logged only once it takes a lease.
	Private bool
	// Policy is the one that the work is planned with.
	Policy catalog.Policy
	// Note receives remarks for the report.
	Note func(format string, args ...any)
}

// ErrAllLeased is the cause of a run's failure if other runs had all its work.
var ErrAllLeased = errors.New("other runs have all the work")

// Begin starts a run. On a catalog in a bucket its log entry would be an upload, so there that waits until it finds work.
func Begin(ctx context.Context, s *session.Session, settings Settings) (*Run, error) {
	r := &Run{Session: s, settings: settings}
	if settings.Unlogged {
		r.entry = state.NewRun(settings.Command)
		r.Refusal = ownership.ErrNotOwner
		return r, nil
	}
	// Expiry needs no store, so one that cannot be reached stops only cleanup here.
	r.owner, r.Refusal = ownership.Check(ctx, s.Catalog, s.Storage)
	if settings.Private {
		return r, nil
	}
	if (settings.LogsOnlyWork || s.Catalog.Location.URL != "") && s.Config.Writable && r.owner.Settled {
		if well, err := state.EndedWell(ctx, s.Catalog, settings.Command); err != nil || well {
			return r, err
		}
	}
	return r, r.log(ctx)
}

// ID is the run's, once it has taken a lease.
func (r *Run) ID() string { return r.entry.ID }

// Note adds a remark to the report.
func (r *Run) Note(format string, args ...any) { r.settings.Note(format, args...) }

// log enters the run, unless that has been done, and then claims the data path with it.
func (r *Run) log(ctx context.Context) error {
	if r.entry.ID != "" {
		return nil
	}
	var entry state.Run
	err := r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		if err := tx.Lake().CheckPolicy(ctx, r.settings.Policy); err != nil {
			return err
		}
		entry, err = state.StartRun(ctx, tx, r.settings.Command, r.owner.LastRun)
		return err
	})
	if err != nil {
		return err
	}
	r.entry = entry
	switch {
	case r.Refusal != nil:
	case r.owner.Refusal == nil:
		r.Refusal = r.owner.Claim(ctx, r.Catalog, r.Storage, entry.ID)
	case r.settings.TakeOver:
		r.Refusal = r.takeOver(ctx)
	default:
		r.Refusal = r.owner.Refusal
	}
	return nil
}

// takeOver holds the files that the former owner may have written, and only then claims the data path.
func (r *Run) takeOver(ctx context.Context) error {
	unknown, err := reclaim.FindUnknown(ctx, r.Catalog, r.Storage)
	if err != nil {
		return err
	}
	var hold string
	err = r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		hold, err = unknown.Hold(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.owner.Claim(ctx, r.Catalog, r.Storage, r.entry.ID); err != nil {
		return err
	}
	r.Note("This catalog now owns the data path. Any other that shares it may delete nothing there.")
	if hold != "" {
		r.Note("Holding %s that this catalog does not know, such as %s, which may have the only copy of newer rows. "+
			"Give them up with `lakectl holds release %s`.", units.Plural(len(unknown.Paths), "file"), unknown.Paths[0], hold)
	}
	return unknown.RemoveNotices(ctx, r.Storage)
}

// Finish logs the outcome and frees the leases. summary is one line on what changed, or "". It returns the run's error.
func (r *Run) Finish(ctx context.Context, summary string, err error) error {
	r.Pause()
	if err == nil && r.Blocker != nil && summary == "" {
		err = problem.New("another run, %s, is working on all that there is to do", r.Blocker.Holder()).
			Hint("let it finish; if it was killed, its lease ends within a minute").Kind(problem.ErrBusy).Because(ErrAllLeased)
	}
	if r.entry.ID == "" && (err == nil || r.settings.Private) && summary == "" {
		return err
	}
	if r.settings.Unlogged && !r.hasLeased {
		return err
	}
	outcome := outcomeOf(ctx, err)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), WindDown)
	defer cancel()
	if logErr := r.log(ctx); logErr != nil {
		return errors.Join(err, logErr)
	}
	if logErr := r.logEnd(ctx, outcome, r.describe(summary, err)); logErr != nil {
		r.Note("The end of this run could not be logged: %v.", logErr)
	}
	return err
}

func outcomeOf(ctx context.Context, err error) state.Outcome {
	switch {
	case err == nil:
		return state.Succeeded
	case ctx.Err() != nil:
		return state.Interrupted
	case errors.Is(err, problem.ErrPartial):
		return state.Partial
	case errors.Is(err, problem.ErrBusy):
		return state.Busy
	}
	return state.Failed
}

func (r *Run) describe(summary string, err error) string {
	switch {
	case err != nil && r.settings.Private:
		return summary
	case err == nil:
		return cmp.Or(summary, "nothing to do")
	case summary == "":
		return err.Error()
	}
	return summary + "; " + err.Error()
}

func (r *Run) logEnd(ctx context.Context, outcome state.Outcome, summary string) error {
	return r.Catalog.Write(ctx, func(tx *catalog.Tx) error {
		if err := state.Release(ctx, tx, r.entry.ID); err != nil || r.settings.Unlogged {
			return err
		}
		if err := state.Protect(ctx, tx); err != nil {
			return err
		}
		if err := tx.Inlined().AddMissingSchemaVersions(ctx); err != nil {
			return err
		}
		return state.FinishRun(ctx, tx, r.entry.ID, outcome, summary)
	})
}
