package maintenance

import (
	"context"
	"errors"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/aged"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/rewrite"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// retentionWork deletes the rows that are past their table's retention.
type retentionWork struct {
	job      *job
	rules    []aged.Rule
	followed map[int64]bool
}

func (j *job) planRetention(ctx context.Context) (work, error) {
	return catalog.Get(ctx, j.session.Catalog, func(tx *catalog.Tx) (work, error) {
		w := &retentionWork{job: j}
		rules, err := retention.Read(ctx, tx)
		if err != nil || rules.IsEmpty() {
			return w, err
		}
		selection := j.selection
		selection.Manual = true
		tables, err := selection.Tables(ctx, tx)
		if err != nil {
			return nil, err
		}
		now, err := tx.Now(ctx)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			if rule, has := rules.Of(table.ID, state.RowsRule); has {
				w.rules = append(w.rules, aged.Rule{Table: table, Rule: rule, Cutoff: now.Add(-rule.Period).Truncate(time.Second)})
			}
		}
		w.followed, err = state.FollowedTables(ctx, tx)
		return w, err
	})
}

func (w *retentionWork) preview(ctx context.Context, s *session.Session, report *Report) error {
	open, closeFiles := previewOpener(s)
	defer closeFiles()
	return w.eachTable(ctx, report, func(rule aged.Rule, outcome *TableRows) error {
		found, err := aged.Find(ctx, s.Catalog, rule, open)
		if err == nil {
			outcome.add(found, Planned)
		}
		return err
	})
}

// previewOpener reaches files outside any run.
func previewOpener(s *session.Session) (_ write.Opener, closeFiles func()) {
	files := datafile.New(s.Conn(), s.Storage)
	return func(ctx context.Context, paths ...string) (write.Tools, error) {
		files.Reset()
		return write.Tools{Catalog: s.Catalog, Conn: s.Conn(), Files: files}, s.Reach(ctx, paths...)
	}, files.Close
}

func openerOf(r *run.Run) write.Opener {
	return func(ctx context.Context, paths ...string) (write.Tools, error) {
		files, err := r.Files(ctx, paths...)
		return write.Tools{Catalog: r.Catalog, Conn: r.Conn(), Files: files}, err
	}
}

func (w *retentionWork) apply(ctx context.Context, r *run.Run, report *Report) error {
	var thinned []int64
	err := w.eachTable(ctx, report, func(rule aged.Rule, outcome *TableRows) error {
		found, err := deleteAged(ctx, r, rule)
		if err != nil {
			return errors.Join(err, r.Recover(ctx))
		}
		outcome.add(found, Done)
		if found.WritesDeletes() {
			thinned = append(thinned, rule.Table.ID)
		}
		return nil
	})
	if err != nil || len(thinned) == 0 {
		return err
	}
	// Until a data file's delete files are one again, the extension's feed repeats its earlier deletes.
	flush, err := rewrite.FlushDeletes().Plan(ctx, r.Catalog, read.Selection{Only: thinned, Manual: true})
	if err != nil {
		return err
	}
	silently := rewrite.Settings{DeleteExternal: w.job.rewriting.DeleteExternal, Progress: func(string, int64, int64) {}}
	result, err := flush.Apply(ctx, r, silently)
	for _, table := range result.Tables {
		if table.Err != nil {
			report.fail(Retention, table.Table, table.Err)
		}
	}
	return err
}

// deleteAged takes the table's lease only once it has found work, and starts again after a conflict.
func deleteAged(ctx context.Context, r *run.Run, rule aged.Rule) (*aged.Found, error) {
	const mostAttempts = 4
	for attempt := 1; ; attempt++ {
		found, err := aged.Find(ctx, r.Catalog, rule, openerOf(r))
		if err != nil || found.IsEmpty() {
			return found, err
		}
		if err := r.Catalog.Location.CheckCommits(); err != nil {
			return nil, err
		}
		taken, err := r.Lease(ctx, state.TableResource(rule.Table.ID))
		if err != nil {
			return nil, err
		}
		for _, lease := range taken {
			return nil, problem.New("%s is working on it", lease.Holder()).Kind(problem.ErrBusy)
		}
		if err := found.Delete(ctx, r); !errors.Is(err, problem.ErrConflict) || attempt == mostAttempts {
			return found, err
		}
	}
}

// eachTable reports what do makes of each table. One that fails does not stop the others.
func (w *retentionWork) eachTable(ctx context.Context, report *Report, do func(aged.Rule, *TableRows) error) error {
	if len(w.rules) == 0 {
		return nil
	}
	section := &RetentionReport{}
	report.Retention = section
	for i, rule := range w.rules {
		outcome := TableRows{Table: rule.Table.String(), Status: Skipped, Column: rule.Column, Cutoff: rule.Cutoff, Reasons: []string{}}
		w.job.progress(Progress{Step: Retention, Table: outcome.Table, Done: int64(i), Total: int64(len(w.rules))})
		var err error
		if w.followed[rule.Table.ID] {
			err = problem.New("it still follows the table that it was migrated from, so its old rows stay").
				Hint("end that with %s", remedy.FinishImport)
		} else {
			err = do(rule, &outcome)
		}
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, problem.ErrNotFound) && !rule.Rule.Table.Valid: // A glob takes in tables without the column too.
			outcome.Reasons = []string{err.Error()}
		case errors.Is(err, problem.ErrConflict):
			outcome.Status, outcome.Reasons = Deferred, []string{"writers kept changing its rows"}
		case errors.Is(err, problem.ErrBusy):
			outcome.Status, outcome.Reasons = Busy, []string{err.Error()}
		default:
			outcome.Status = Failed
			report.fail(Retention, outcome.Table, err)
		}
		section.Rows += outcome.Rows
		section.FilesEnded += outcome.FilesEnded
		section.Tables = append(section.Tables, outcome)
	}
	return nil
}

func (t *TableRows) add(found *aged.Found, status Status) {
	t.Rows, t.FilesEnded = found.Rows, int64(len(found.Ended))
	t.Reasons = append(t.Reasons, found.Reasons...)
	if !found.IsEmpty() {
		t.Status = status
	}
}
