package export

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
)

const holdPurpose = "export"

// hold keeps the files that the export names, and makes sure that the lake has not let go of any since the plan.
func (x *exporter) hold(ctx context.Context) error {
	var paths []string
	for _, f := range x.files {
		if !f.IsCopied() {
			paths = append(paths, f.Source.Path)
		}
	}
	err := x.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		holds, err := holdsOn(ctx, tx, func(target string) bool { return target == x.report.Location })
		if err != nil {
			return err
		}
		ids := make([]string, len(holds))
		for i, h := range holds {
			ids[i] = h.ID
		}
		held, err := state.HeldPaths(ctx, tx, ids...)
		if err != nil {
			return err
		}
		named, err := tx.Files().Data(ctx, catalog.FileFilter{Tables: []int64{x.table.ID}})
		if err != nil {
			return err
		}
		slices.Sort(held)
		inLake := map[string]bool{}
		for _, f := range named {
			inLake[f.Path] = true
		}
		var fresh []string
		for _, path := range paths {
			if _, found := slices.BinarySearch(held, path); found {
				continue
			}
			if !inLake[path] {
				return problem.New("maintenance has just replaced some of its files").Hint("run again").Kind(problem.ErrConflict)
			}
			fresh = append(fresh, path)
		}
		if fresh == nil {
			return catalog.ErrUnchanged
		}
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		hold := state.Hold{ID: uuid.NewString()[:8], Purpose: holdPurpose, Target: x.report.Location, Created: now}
		return state.AddHold(ctx, tx, hold, fresh)
	})
	if err != nil {
		return err
	}
	return x.session.Catalog.Sync(ctx)
}

// record lets an erasure name the export, whose manifests and copied files may have the rows.
func (x *exporter) record(ctx context.Context) error {
	return x.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return err
		}
		made := state.Copy{Kind: state.ExportCopy, Place: x.report.Location, Table: catalog.Some(x.table.ID), Snapshot: latest.ID}
		return state.PutCopy(ctx, tx, made)
	})
}

func holdsOn(ctx context.Context, tx *catalog.Tx, wanted func(target string) bool) ([]state.Hold, error) {
	holds, err := state.Holds(ctx, tx)
	return slices.DeleteFunc(holds, func(h state.Hold) bool { return h.Purpose != holdPurpose || !wanted(h.Target) }), err
}
