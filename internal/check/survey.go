package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/storage"
)

// survey is one consistent reading of the catalog.
type survey struct {
	latest    catalog.Snapshot
	snapshots []int64
	versions  []catalog.Table
	// tables has each table's last version, by id.
	tables  map[int64]catalog.Table
	columns map[int64]catalog.ColumnHistory
	data    []catalog.DataFile
	deletes []catalog.DeleteFile
	// stored is the data and delete files that a retained snapshot needs.
	stored  []*storedFile
	folders storage.Folders
	// inlinedDeletes names a copy of them all; see [audit.Audit.ExportInlinedDeletes].
	inlinedDeletes string
}

type storedFile struct {
	catalog.File
	isDelete bool
	// broken is set once the file is known to be missing or unreadable.
	broken bool
	// measured is set once a deep check has read its values.
	measured bool
	// found is the checksum that this check took, where Checksum is the recorded one.
	found string
	// misbucketed means that the catalog itself shows that lookups skip the file.
	misbucketed bool
}

func readFiles(ctx context.Context, tx *catalog.Tx) (s *survey, err error) {
	s = &survey{tables: map[int64]catalog.Table{}, folders: storage.Folders{}}
	if s.data, err = tx.Files().Data(ctx, catalog.FileFilter{}); err != nil {
		return nil, err
	}
	s.deletes, err = tx.Files().Deletes(ctx, catalog.FileFilter{})
	return s, err
}

func readSurvey(ctx context.Context, tx *catalog.Tx) (s *survey, err error) {
	if s, err = readFiles(ctx, tx); err != nil {
		return nil, err
	}
	if s.latest, err = tx.Snapshots().Latest(ctx); err != nil {
		return nil, err
	}
	if s.snapshots, err = audit.Of(tx).SnapshotIDs(ctx); err != nil {
		return nil, err
	}
	if s.versions, err = tx.Tables().Versions(ctx); err != nil {
		return nil, err
	}
	slices.SortStableFunc(s.versions, func(a, b catalog.Table) int { return int(a.Begin - b.Begin) })
	for _, version := range s.versions {
		s.tables[version.ID] = version
	}
	if s.columns, err = tx.Tables().Columns(ctx); err != nil {
		return nil, err
	}
	for _, f := range s.data {
		if len(s.retained(f.Span)) > 0 {
			s.stored = append(s.stored, &storedFile{File: f.File})
		}
	}
	for _, f := range s.deletes {
		data := s.dataFile(f.DataFileID)
		if data != nil && len(s.retained(overlap(f.Span, data.Span))) > 0 {
			s.stored = append(s.stored, &storedFile{File: f.File, isDelete: true})
		}
	}
	s.inlinedDeletes, err = audit.Of(tx).ExportInlinedDeletes(ctx)
	return s, err
}

func (s *survey) dataFile(id int64) *catalog.DataFile {
	i, found := slices.BinarySearchFunc(s.data, id, func(f catalog.DataFile, id int64) int { return int(f.ID - id) })
	if !found {
		return nil
	}
	return &s.data[i]
}

func (s *survey) name(table int64) string { return s.tables[table].String() }

// retained returns the snapshots that remain of a span.
func (s *survey) retained(span catalog.Span) []int64 {
	first, _ := slices.BinarySearch(s.snapshots, span.Begin)
	end := len(s.snapshots)
	if span.End.Valid {
		end, _ = slices.BinarySearch(s.snapshots, span.End.V)
	}
	return s.snapshots[first:max(first, end)]
}

// lastRetained is the last snapshot that has a file.
func (s *survey) lastRetained(file *storedFile) int64 {
	retained := s.retained(file.Span)
	return retained[len(retained)-1]
}

// when names the retained snapshots of a span.
func (s *survey) when(span catalog.Span) string {
	ids := s.retained(span)
	switch {
	case len(ids) == 0:
		return "at no retained snapshot"
	case !span.End.Valid:
		return fmt.Sprintf("now, and back to snapshot %d", ids[0])
	case len(ids) == 1:
		return fmt.Sprintf("at snapshot %d", ids[0])
	default:
		return fmt.Sprintf("at snapshots %d to %d", ids[0], ids[len(ids)-1])
	}
}

func overlap(a, b catalog.Span) catalog.Span {
	both := catalog.Span{Begin: max(a.Begin, b.Begin), End: a.End}
	if b.End.Valid && (!a.End.Valid || b.End.V < a.End.V) {
		both.End = b.End
	}
	return both
}

// together reports whether two rows are both visible at some retained snapshot.
func (s *survey) together(a, b catalog.Span) bool { return len(s.retained(overlap(a, b))) > 0 }
