package aged

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// IsEmpty reports whether there is nothing to commit.
func (f *Found) IsEmpty() bool { return f.Rows == 0 && len(f.Ended) == 0 }

// WritesDeletes reports whether any file gets a new delete file.
func (f *Found) WritesDeletes() bool { return len(f.thinned) > 0 }

// Delete commits the deletion, if the run has the table's lease and the rows are as they were found. It must follow [Find] at once.
func (f *Found) Delete(ctx context.Context, r *run.Run) error {
	deletes, written, err := f.writeDeletes(ctx, r)
	if err != nil {
		r.Discard(ctx, written)
		return err
	}
	failpoint.Reach(ctx, failpoint.FilesWritten)
	deletion := catalog.RowDelete{Table: f.table.Table, Ended: catalog.FileIDs(f.Ended), Deletes: deletes, Inlined: f.inlined, UpTo: f.upTo}
	_, err = r.Catalog.Commit(ctx, func(commit *catalog.Commit) error {
		if err := f.checkRule(ctx, commit.Tx); err != nil {
			return err
		}
		if err := state.RequireLeases(ctx, commit.Tx, r.ID(), []string{state.TableResource(f.table.ID)}); err != nil {
			return err
		}
		inputs := catalog.Inputs{TableID: f.table.ID, Files: slices.Concat(f.Ended, f.thinned)}
		if err := commit.Files().CheckInputs(ctx, inputs); err != nil {
			return err
		}
		commit.Begin(catalog.SnapshotInfo{Author: "lakectl", Message: f.message(), ExtraInfo: catalog.StepInfo(catalog.RetentionStep)})
		return commit.DeleteRows(ctx, deletion)
	})
	// After any other error the server may be committing still.
	if errors.Is(err, problem.ErrConflict) || errors.Is(err, problem.ErrBusy) {
		r.Discard(ctx, written)
	}
	return err
}

// ErrRuleChanged means that the table's rule was changed or unset after the plan was made.
var ErrRuleChanged = errors.New("its rule has just changed")

func (f *Found) checkRule(ctx context.Context, tx *catalog.Tx) error {
	if err := tx.State().Lock(ctx); err != nil {
		return err
	}
	rules, err := retention.Read(ctx, tx)
	if err != nil {
		return err
	}
	if now, has := rules.Of(f.table.ID, state.RowsRule); !has || now.Period != f.rule.Period || now.Column != f.rule.Column {
		return problem.New("%v", ErrRuleChanged).Kind(problem.ErrBusy)
	}
	return nil
}

func (f *Found) message() string {
	return fmt.Sprintf("Retention of %s: delete %s whose %s is before %s", retention.Spell(f.rule.Period),
		units.Plural(f.Rows, "row"), catalog.DisplayName(f.column.Name), f.rule.Cutoff.UTC().Format(time.RFC3339))
}

// writeDeletes gives each thinned file one with all its deletes, but for the inlined ones, which stay where they are.
func (f *Found) writeDeletes(ctx context.Context, r *run.Run) (deletes []catalog.DeleteFile, written []string, _ error) {
	if len(f.thinned) == 0 {
		return nil, nil, nil
	}
	files, err := r.Files(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, data := range f.thinned {
		positions := fmt.Sprintf("SELECT %s FROM %s WHERE %s = %d", datafile.Position, deletedTable, datafile.FileID, data.ID)
		if data.InlinedDeletes > 0 {
			positions += " EXCEPT SELECT row_id FROM " + r.Catalog.InlinedDeletesFrom(f.table.ID, []int64{data.ID})
		}
		file, err := files.WritePositions(ctx, f.table.Target(), data.DataFile, "("+positions+")")
		if file.Path != "" {
			written = append(written, file.Path)
		}
		if err != nil {
			return nil, written, err
		}
		deletes = append(deletes, file)
	}
	return deletes, written, nil
}
