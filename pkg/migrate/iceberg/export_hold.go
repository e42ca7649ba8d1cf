package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const holdPurpose = "export"

// hold keeps the files that the export names, and makes sure that the lake has not let go of any since the plan.
func (x *exporter) hold(ctx context.Context) error {
	var paths []string
	for _, f := range x.files {
		if !f.copied {
			paths = append(paths, f.source.Path)
		}
	}
	err := state.Write(ctx, x.session.Catalog, func(tx *catalog.Tx) error {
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
		named, err := tx.DataFiles(ctx, fmt.Sprint("f.table_id = ", x.table.ID))
		if err != nil {
			return err
		}
		slices.Sort(held)
		slices.SortFunc(named, func(a, b catalog.DataFile) int { return strings.Compare(a.Path, b.Path) })
		var fresh []string
		for _, path := range paths {
			if _, found := slices.BinarySearch(held, path); found {
				continue
			}
			if _, found := slices.BinarySearchFunc(named, path, func(f catalog.DataFile, path string) int { return strings.Compare(f.Path, path) }); !found {
				return problem.New("maintenance has just replaced some of its files").Hint("run again").Kind(problem.ErrConflict)
			}
			fresh = append(fresh, path)
		}
		if fresh == nil {
			return state.ErrUnchanged
		}
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		return state.AddHold(ctx, tx, state.Hold{ID: uuid.NewString()[:8], Purpose: holdPurpose, Target: x.report.Location, Created: now}, fresh)
	})
	if err != nil {
		return err
	}
	return x.session.Catalog.Sync(ctx)
}

func holdsOn(ctx context.Context, tx *catalog.Tx, wanted func(target string) bool) ([]state.Hold, error) {
	holds, err := state.Holds(ctx, tx)
	return slices.DeleteFunc(holds, func(h state.Hold) bool { return h.Purpose != holdPurpose || !wanted(h.Target) }), err
}

// Release is a plan to let cleanup have the files that exports hold.
type Release struct {
	// Locations are the exported tables that may stop being readable.
	Locations []string `json:"released"`

	session *session.Session
	holds   []state.Hold
}

// PlanRelease finds the exports of the tables, or of all if none is named, below a folder, or anywhere if that is empty.
func PlanRelease(ctx context.Context, lake *ducklake.Lake, tables []string, to string) (*Release, error) {
	r := &Release{session: session.Of(lake), Locations: []string{}}
	var endings []string
	for _, table := range tables {
		schema, name, err := definition.SplitName(table)
		if err != nil {
			return nil, err
		}
		endings = append(endings, engine.FoldName(locationOf("/", schema, name)))
	}
	err := r.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		r.holds, err = holdsOn(ctx, tx, func(target string) bool {
			return (to == "" || storage.Within(storage.Canonical(to), storage.Canonical(target))) &&
				(endings == nil || slices.ContainsFunc(endings, func(end string) bool { return strings.HasSuffix(engine.FoldName(target), end) }))
		})
		return err
	})
	for _, h := range r.holds {
		if !slices.Contains(r.Locations, h.Target) {
			r.Locations = append(r.Locations, h.Target)
		}
	}
	return r, err
}

// Apply releases the holds. It deletes nothing itself.
func (r *Release) Apply(ctx context.Context) error {
	if len(r.holds) == 0 {
		return nil
	}
	return state.Write(ctx, r.session.Catalog, func(tx *catalog.Tx) (err error) {
		for _, h := range r.holds {
			_, failure := state.ReleaseHold(ctx, tx, h.ID)
			err = errors.Join(err, failure)
		}
		return err
	})
}
