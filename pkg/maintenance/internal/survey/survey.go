// Package survey finds out what a compaction's options need to know beyond the rows of its files:
// which files a condition rules out, which partitions are being written to, and what is inside a file.
// It runs between reading and planning, outside the catalog's transaction, and changes nothing.
package survey

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/where"
)

// Request is what a caller asks of a compaction beyond merging.
type Request struct {
	Where            string
	QuietFor         time.Duration
	Rewrite, Cluster bool
	// NextFile, unless it is 0, is the id of the first file that is newer than a run which began in another process.
	NextFile int64
}

// Surveyor serves one run, through all its plans.
type Surveyor struct {
	Request
	session *session.Session
	where   *where.Predicate
	// recent is the first snapshot within QuietFor, and hot has the tables' partitions that were written to since.
	// Both are first found at the start, since a checkpoint may go on to expire what shows them.
	recent int64
	hot    map[int64]*hotPartitions
	// nextFile is the id of the first file that is newer than the run.
	nextFile int64
	// outdated remembers what each file that was looked into has shown.
	outdated map[int64]bool
}

// New refuses, as wrong usage, a condition that applies to none of the selected tables, or not to one that is named outright.
func New(ctx context.Context, s *session.Session, selection read.Selection, request Request) (_ *Surveyor, err error) {
	v := &Surveyor{Request: request, session: s, hot: map[int64]*hotPartitions{}, outdated: map[int64]bool{}}
	if request.Where != "" {
		if v.where, err = where.Parse(ctx, s.Conn(), request.Where); err != nil {
			return nil, err
		}
		if err := v.checkTables(ctx, selection); err != nil {
			return nil, err
		}
	}
	if request.QuietFor == 0 && !request.Rewrite {
		return v, nil
	}
	var watched []catalog.Table
	err = s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return err
		}
		v.nextFile = cmp.Or(request.NextFile, latest.NextFileID)
		if request.QuietFor == 0 {
			return nil
		}
		if v.recent, err = firstWithin(ctx, tx, request.QuietFor, latest); err != nil {
			return err
		}
		watched, err = selection.Tables(ctx, tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return v, v.findHot(ctx, catalog.TableIDs(watched))
}

// Fill completes the goals of tables that have been read.
func (v *Surveyor) Fill(ctx context.Context, states []read.TableState) error {
	var tables []*read.TableState
	for i := range states {
		states[i].Goal.Excluded = map[int64]string{}
		if !states[i].Followed && len(states[i].Files) > 0 {
			tables = append(tables, &states[i])
		}
	}
	if len(tables) == 0 {
		return nil
	}
	if v.QuietFor > 0 {
		if err := v.excludeHot(ctx, tables); err != nil {
			return err
		}
	}
	if v.where != nil {
		if err := v.excludeUnmatched(ctx, tables); err != nil {
			return err
		}
	}
	for _, s := range slices.DeleteFunc(tables, func(s *read.TableState) bool { return !s.Goal.ChangesLayout() }) {
		if err := v.examine(ctx, s); err != nil {
			return err
		}
	}
	return nil
}
