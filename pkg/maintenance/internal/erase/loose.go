package erase

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/cleanup"
)

// The kinds of [Remain] that lie in the lake.
const (
	recentKind  = "recent_files"
	heldKind    = "held_files"
	foreignKind = "foreign_file"
)

// sorter tells which of the files that no row of the catalog names may have the rows.
type sorter struct {
	*Work
	found *Found
	// known has the tables of the erased versions' hashes, by subject, once they are needed.
	known map[int64]string
}

// isSuspect reads a file only if nothing else tells.
func (s *sorter) isSuspect(ctx context.Context, file cleanup.Loose, isStray bool) (bool, error) {
	switch {
	case slices.Contains(s.Doomed, path.Base(file.Path)):
		return true, nil
	case file.Status == cleanup.InUse:
		return false, nil
	case file.Queued && file.Since.After(s.Time): // The table had it after the erasure.
		return false, nil
	case file.Queued && s.HadRows: // Its row ids are gone with its row, so a version that does not match could not be told.
		return true, nil
	case isStray || !strings.HasSuffix(file.Path, ".parquet") || strings.HasSuffix(file.Path, "-delete.parquet"):
		return false, nil
	case s.found.catalog.Settings.Encrypted && datafile.IsLakeName(file.Path):
		return file.Queued, nil // An orphan's key was never stored. That of a queued file may be in a backup.
	}
	holds, err := s.holdsRows(ctx, file.Path)
	if class := failure.Of(err); err == nil || ctx.Err() != nil || class == failure.Transient || class == failure.Denied {
		return holds, err
	}
	// What cannot be read may be half written, by a client that is still at it.
	return file.Status != cleanup.Foreign && !file.Since.After(s.Time), nil
}

// holdsRows reads a file as each subject's, for a row that matches or has an erased version's values.
func (s *sorter) holdsRows(ctx context.Context, file string) (bool, error) {
	var failures []error
	for _, m := range s.found.matchers {
		versions := []int64{catalog.Present}
		for _, column := range m.dropped {
			versions = append(versions, column.End.V-1)
		}
		for _, version := range versions {
			holds, err := s.holdsRowsOf(ctx, m, file, version)
			if holds {
				return true, nil
			}
			failures = append(failures, err)
		}
	}
	if slices.Contains(failures, nil) {
		return false, nil
	}
	return false, errors.Join(failures...)
}

func (s *sorter) holdsRowsOf(ctx context.Context, m matcher, file string, version int64) (holds bool, _ error) {
	var values []string
	for _, column := range m.present {
		values = append(values, engine.Exact(datafile.Name(column), column.SQLType()))
	}
	hash := engine.RowHash(values...)
	if s.known[m.ID] == "" {
		table, err := s.found.gather(ctx, m.Subject, m.versions(), hash+" AS hash")
		if err != nil {
			return false, err
		}
		s.known[m.ID] = table
	}
	tools, err := s.found.open(ctx, file)
	if err != nil {
		return false, err
	}
	rows, err := tools.Files.ScanUnnamed(ctx, m.storedSince(version), file)
	if err != nil {
		return false, err
	}
	query := fmt.Sprintf("SELECT EXISTS (%s) OR EXISTS (FROM %s WHERE %s IN (SELECT hash FROM %s))",
		m.matching(rows, version), rows, hash, s.known[m.ID])
	return holds, tools.Conn.Get(ctx, query, &holds)
}

// Sorted is the files that may have the rows, by what can be done about them.
type Sorted struct {
	Deletable map[string]bool
	Remains   []Remain
}

// Sort takes the files that no row names. It adds those that it has found to hold the rows to Doomed.
// Files that were in use after inUseSince are left for later.
func (w *Work) Sort(ctx context.Context, f *Found, files []cleanup.Loose, inUseSince time.Time, literals Literals) (Sorted, error) {
	s := &sorter{Work: w, found: f, known: map[int64]string{}}
	sorted := Sorted{Deletable: map[string]bool{}}
	var recent, held []cleanup.Loose
	for _, file := range files {
		// A queued file in no table's folder may be of one that was replaced and has expired.
		isStray := file.Folder == "" && file.Queued
		if !f.HasFolder(file.Folder) && !isStray && !slices.Contains(w.Doomed, path.Base(file.Path)) {
			continue
		}
		suspect, err := s.isSuspect(ctx, file, isStray)
		if err != nil {
			return sorted, err
		}
		if !suspect {
			continue
		}
		if name := path.Base(file.Path); !file.Queued && datafile.IsLakeName(name) && !slices.Contains(w.Doomed, name) {
			w.Doomed = append(w.Doomed, name)
		}
		switch {
		case file.Status == cleanup.Held:
			held = append(held, file)
		case file.Status == cleanup.InUse:
			sorted.Remains = append(sorted.Remains, Remain{foreignKind, literals.Mask(file.Path), true,
				"Another table reads this file too.", "erase the rows from that table, and " + eraseAgain})
		case file.Status == cleanup.Foreign:
			sorted.Remains = append(sorted.Remains, Remain{foreignKind, literals.Mask(file.Path), true,
				"This file in the table's folder has such rows, and is not the lake's own.", "delete it, and " + eraseAgain})
		case file.Since.After(inUseSince):
			recent = append(recent, file)
		default:
			sorted.Deletable[file.Path] = true
		}
	}
	if len(recent) > 0 {
		last := slices.MaxFunc(recent, func(a, b cleanup.Loose) int { return a.Since.Compare(b.Since) }).Since
		free := last.Add(time.Hour + time.Minute).UTC().Format("2006-01-02 15:04 UTC")
		sorted.Remains = append(sorted.Remains, Remain{recentKind, units.Plural(len(recent), "file"), true,
			"They were in use within the last hour, so a client may still be reading them.",
			fmt.Sprintf("%s after %s, or now with %s, which may fail a query that is running", eraseAgain, free, remedy.AllowRecent)})
	}
	byHold, err := holdsOn(ctx, f.catalog, held)
	sorted.Remains = append(sorted.Remains, byHold...)
	return sorted, err
}

// HasFolder reports whether a folder, as [cleanup.Loose] spells it, is that of a subject.
func (f *Found) HasFolder(folder string) bool {
	return slices.ContainsFunc(f.Subjects, func(s *Subject) bool { return storage.Canonical(s.Dir) == folder })
}

// holdsOn names each hold that keeps one of the files.
func holdsOn(ctx context.Context, c *catalog.Catalog, files []cleanup.Loose) ([]Remain, error) {
	if len(files) == 0 {
		return nil, nil
	}
	names := map[string]bool{}
	for _, file := range files {
		names[path.Base(file.Path)] = true
	}
	return catalog.Get(ctx, c, func(tx *catalog.Tx) (remains []Remain, _ error) {
		holds, err := state.Holds(ctx, tx)
		if err != nil {
			return nil, err
		}
		now, err := tx.Now(ctx)
		for _, hold := range slices.DeleteFunc(holds, func(h state.Hold) bool { return h.Lapsed(now) }) {
			paths, err := state.HeldPaths(ctx, tx, hold.ID)
			if err != nil {
				return nil, err
			}
			paths = slices.DeleteFunc(paths, func(p string) bool { return !names[path.Base(p)] })
			if len(paths) > 0 {
				remains = append(remains, Remain{heldKind, units.Plural(len(paths), "file"), true,
					fmt.Sprintf("They are held for the %s at %s.", hold.Purpose, hold.Target),
					"once that is no longer needed, run `lakectl holds release " + hold.ID + "`, and " + eraseAgain})
			}
		}
		if len(remains) == 0 { // It has just ended.
			remains = []Remain{{heldKind, units.Plural(len(files), "file"), true, "They were held until now.", eraseAgain}}
		}
		return remains, err
	})
}
