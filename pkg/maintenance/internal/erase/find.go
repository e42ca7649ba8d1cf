package erase

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/where"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// Found is the rows that are to be erased. They are listed in temporary tables, which last until the next [Find].
type Found struct {
	// Subjects are the named table, and then those that it has replaced.
	Subjects []*Subject
	// Latest is the snapshot that was the newest, and FilesRead counts the data files that had to be opened.
	Latest    catalog.Snapshot
	FilesRead int64

	predicate *where.Predicate
	namesakes []catalog.Table
	matchers  []matcher
	catalog   *catalog.Catalog
	conn      *engine.Conn
	open      write.Opener
	opened    map[int64]bool
}

// Find finds the rows that meet a condition in any version, with all their other versions.
// Those go by their row ids, and by a key if it is given.
func Find(ctx context.Context, open write.Opener, table string, predicate *where.Predicate, key []string) (*Found, error) {
	f, err := readSubjects(ctx, open, table, predicate)
	if err != nil {
		return nil, err
	}
	for _, m := range f.matchers {
		err := f.conn.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s AS SELECT %s, %s, true AS matches FROM %s LIMIT 0",
			m.versions(), rowColumns, datafile.Deleted, m.inlinedRows()))
		if err == nil {
			err = f.addMatches(ctx, m)
		}
		if err != nil {
			return nil, problem.During("find the rows of "+m.String(), err)
		}
	}
	if len(key) > 0 {
		err = f.addSameKeys(ctx, key)
	} else {
		err = f.refuseTwins(ctx)
	}
	if err != nil {
		return nil, err
	}
	f.FilesRead = int64(len(f.opened))
	return f, nil
}

// MatchesSince reports whether any row meets the condition, of those that are inlined or in files from an id on.
func MatchesSince(ctx context.Context, open write.Opener, table string, predicate *where.Predicate, firstFile int64) (bool, error) {
	f, err := readSubjects(ctx, open, table, predicate)
	if err != nil {
		return false, err
	}
	for _, m := range f.matchers {
		m.files = slices.DeleteFunc(m.files, func(file catalog.FileState) bool { return file.ID < firstFile })
		if matches, err := f.anyMatch(ctx, m, ""); err != nil || matches {
			return matches, err
		}
	}
	return false, nil
}

// anyMatch reports whether a matching row is left after a join, which may be "".
func (f *Found) anyMatch(ctx context.Context, m matcher, join string) (matches bool, _ error) {
	err := f.eachMatch(ctx, m, func(query string) error {
		return f.conn.Get(ctx, fmt.Sprintf("SELECT %t OR EXISTS (FROM (%s) %s)", matches, query, join), &matches)
	})
	return matches, err
}

func readSubjects(ctx context.Context, open write.Opener, table string, predicate *where.Predicate) (*Found, error) {
	tools, err := open(ctx)
	if err != nil {
		return nil, err
	}
	f := &Found{predicate: predicate, catalog: tools.Catalog, conn: tools.Conn, open: open, opened: map[int64]bool{}}
	err = f.catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if f.Latest, err = tx.Snapshots().Latest(ctx); err != nil {
			return err
		}
		tables, err := lineageOf(ctx, tx, table)
		if err != nil {
			return err
		}
		if err := refuseFollowing(ctx, tx, tables.covered[0]); err != nil {
			return err
		}
		f.Subjects, f.namesakes = make([]*Subject, len(tables.covered)), tables.namesakes
		for i, table := range tables.covered {
			if f.Subjects[i], err = readSubject(ctx, tx, table); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, s := range f.Subjects {
		if err := s.gatherInlined(ctx, f.conn); err != nil {
			return nil, err
		}
		m, err := newMatcher(ctx, f.conn, s, predicate)
		if err != nil {
			return nil, err
		}
		s.Misfit = m.misfit
		if s.Misfit == "" {
			f.matchers = append(f.matchers, m)
		}
	}
	if len(f.matchers) == 0 {
		return nil, where.ErrMisfit(f.Subjects[0].Table.Table, f.Subjects[0].Misfit)
	}
	return f, nil
}

// eachMatch calls use with queries that together have rowColumns of a subject's matching rows.
func (f *Found) eachMatch(ctx context.Context, m matcher, use func(query string) error) error {
	for i, inlined := range m.inlined {
		scan := fmt.Sprintf("(FROM %s WHERE %s = %d)", m.inlinedRows(), datafile.FileID, -1-i)
		if err := use(m.matching(scan, inlined.Version)); err != nil {
			return err
		}
	}
	files, err := m.mayMatch(ctx, f.catalog, f.conn)
	if err != nil {
		return err
	}
	return f.eachScan(ctx, m.Subject, files, func(scan string, version int64) error { return use(m.matching(scan, version)) })
}

func (f *Found) eachScan(ctx context.Context, s *Subject, files []catalog.FileState, use func(scan string, version int64) error) error {
	for _, file := range files {
		f.opened[file.ID] = true
	}
	return s.eachScan(ctx, f.open, files, use)
}

// addMatches adds the matching versions to those that have been found, and then the others of the same rows.
func (f *Found) addMatches(ctx context.Context, m matcher) error {
	err := f.eachMatch(ctx, m, func(query string) error {
		return f.conn.Exec(ctx, "INSERT INTO "+m.versions()+" SELECT *, NULL, true FROM ("+query+") "+m.exceptFound())
	})
	if err != nil {
		return err
	}
	if err := f.dateDeletes(ctx, m.Subject); err != nil {
		return err
	}
	if err := f.addOtherVersions(ctx, m.Subject); err != nil {
		return err
	}
	return f.count(ctx, m.Subject)
}

// filesWithRows returns those that hold a version which is to be erased.
func (f *Found) filesWithRows(ctx context.Context, s *Subject) ([]catalog.FileState, error) {
	ids, err := engine.Column[int64](ctx, f.conn, "SELECT DISTINCT "+datafile.FileID+" FROM "+s.versions()+" ORDER BY 1")
	return slices.DeleteFunc(slices.Clone(s.files), func(file catalog.FileState) bool {
		_, found := slices.BinarySearch(ids, file.ID)
		return !found
	}), err
}

// dateDeletes gives each version the snapshot that deleted it.
func (f *Found) dateDeletes(ctx context.Context, s *Subject) error {
	files, err := f.filesWithRows(ctx, s)
	if err != nil {
		return err
	}
	var ended, ends []int64
	for _, file := range files {
		if file.HasUndoneDeletes() {
			return problem.New("the file %s %s", file.Path, plan.UndoneDeletes).Hint("nothing was changed; expire that history first")
		}
		if file.End.Valid {
			ended, ends = append(ended, file.ID), append(ends, file.End.V)
		}
	}
	tools, err := f.open(ctx, write.PathsOf(files)...)
	if err != nil {
		return err
	}
	deletes, err := tools.ReadDeletes(ctx, s.ID, files)
	if err != nil {
		return err
	}
	return f.conn.Exec(ctx, fmt.Sprintf(`
		CREATE OR REPLACE TEMP TABLE %s AS
		SELECT v.* REPLACE (least(d.%[2]s, i.%[2]s, ended) AS %[2]s)
		FROM %[1]s v
		LEFT JOIN %[3]s d USING (%[4]s, %[5]s)
		LEFT JOIN %[6]s i USING (%[4]s, %[5]s)
		LEFT JOIN (SELECT unnest('[%[7]s]'::BIGINT[]) AS %[4]s, unnest('[%[8]s]'::BIGINT[]) AS ended) USING (%[4]s)`,
		s.versions(), datafile.Deleted, deletes, datafile.FileID, datafile.Position, s.inlinedRows(),
		engine.Integers(ended), engine.Integers(ends)))
}

// Totals sums up the subjects.
func (f *Found) Totals() (total Counts) {
	for _, s := range f.Subjects {
		total.Rows += s.Rows
		total.Versions += s.Versions
		total.Live += s.Live
		total.AllVersions += s.AllVersions
		total.AllLive += s.AllLive
		total.Shared += s.Shared
		total.Changed += s.Changed
	}
	return total
}

func (f *Found) count(ctx context.Context, s *Subject) error {
	isLive := fmt.Sprintf("%t AND %s IS NULL", !s.End.Valid, datafile.Deleted)
	query := fmt.Sprintf("SELECT count(DISTINCT %s), count(*), count(*) FILTER (%s), count(*) FILTER (%[2]s AND NOT matches) FROM %s",
		datafile.RowID, isLive, s.versions())
	return f.conn.Get(ctx, query, &s.Rows, &s.Versions, &s.Live, &s.Changed)
}

// TableIDs are those of the subjects.
func (f *Found) TableIDs() (ids []int64) {
	for _, s := range f.Subjects {
		ids = append(ids, s.ID)
	}
	return ids
}

// insertions returns, in order, the snapshots that inserted one of the versions.
func (f *Found) insertions(ctx context.Context) (all []int64, _ error) {
	for _, m := range f.matchers {
		ids, err := engine.Column[int64](ctx, f.conn, "SELECT DISTINCT "+datafile.Inserted+" FROM "+m.versions())
		if err != nil {
			return nil, err
		}
		all = append(all, ids...)
	}
	slices.Sort(all)
	return all, nil
}
