package ducklake

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/usersql"
)

// TableRead is what a query has read of one table, in all its scans of it.
type TableRead struct {
	Table string `json:"table"`
	// Snapshots are those at which it was read. A read of the change feed has none.
	Snapshots []int64 `json:"snapshots"`
	// Files are its data files at those snapshots, or for the feed at any. FilesRead were opened, each counted once.
	Files     int64 `json:"files"`
	FilesRead int64 `json:"files_read"`
	// Bytes is the size of those files and of their delete files. BytesRead were fetched, which are
	// only the columns and row groups that are needed. What is fetched twice counts twice.
	Bytes     int64 `json:"size_bytes"`
	BytesRead int64 `json:"bytes_read"`
	// InlinedRows are in the catalog, and in no file.
	InlinedRows int64 `json:"inlined_rows"`
	// Filters are those that reached the scans, as DuckDB spells them.
	Filters []string `json:"filters"`
	Advice  Advice   `json:"advice"`
}

// Explain runs a query as [Lake.QueryAt] does, discards its rows, and says what it has read of each table, the most bytes first.
// Where a filter leaves many files to read, it also counts the rows that match, to tell whether another layout would help.
func (l *Lake) Explain(ctx context.Context, at *Point, query string, args ...any) ([]TableRead, error) {
	var snapshot *int64
	if at != nil {
		if err := l.readAt(ctx, at, func(*catalog.Tx) error { return nil }); err != nil {
			return nil, err
		}
		snapshot = &at.ID
	}
	profile, err := usersql.RunProfiled(ctx, l, query, snapshot, args)
	if err != nil {
		return nil, err
	}
	var tables []*scannedTable
	err = l.read(ctx, func(tx *catalog.Tx) (err error) {
		tables, err = scannedTables(ctx, tx, profile)
		return err
	})
	if err != nil {
		return nil, err
	}
	reads := make([]TableRead, len(tables))
	for i, table := range tables {
		reads[i] = table.TableRead
		if reads[i].Advice, err = l.advise(ctx, table, profile.Unfiltered); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(reads, func(a, b TableRead) int {
		return cmp.Or(cmp.Compare(b.BytesRead, a.BytesRead), cmp.Compare(a.Table, b.Table))
	})
	return reads, nil
}

// scannedTable is a [TableRead] with what its advice needs.
type scannedTable struct {
	TableRead
	// versions are the table's, and last the latest of them.
	versions []catalog.Table
	last     catalog.Table
	listings []catalog.Listing
	scans    []usersql.Scan
	// all has the data files of every snapshot.
	all, opened []catalog.DataFile
	feed        bool
}

func scannedTables(ctx context.Context, tx *catalog.Tx, profile *usersql.Profile) ([]*scannedTable, error) {
	versions, err := tx.Tables().Versions(ctx)
	if err != nil {
		return nil, err
	}
	last := catalog.LastVersions(versions)
	byID := map[int64]*scannedTable{}
	var tables []*scannedTable
	for _, listing := range profile.Listings {
		table, known := last[listing.TableID]
		if !known {
			continue
		}
		if byID[table.ID] == nil {
			own := slices.DeleteFunc(slices.Clone(versions), func(v catalog.Table) bool { return v.ID != table.ID })
			byID[table.ID] = &scannedTable{versions: own, last: table}
			tables = append(tables, byID[table.ID])
		}
		byID[table.ID].listings = append(byID[table.ID].listings, listing)
	}
	for _, table := range tables {
		if err := table.measure(ctx, tx, profile.BytesRead); err != nil {
			return nil, err
		}
	}
	return tables, assignScans(tables, profile.Scans)
}

func (t *scannedTable) measure(ctx context.Context, tx *catalog.Tx, bytesRead map[string]int64) (err error) {
	t.Snapshots, t.Filters = []int64{}, []string{}
	for _, listing := range t.listings {
		t.feed = t.feed || !listing.Snapshot.Valid
		if listing.Snapshot.Valid && !slices.Contains(t.Snapshots, listing.Snapshot.V) {
			t.Snapshots = append(t.Snapshots, listing.Snapshot.V)
		}
	}
	slices.Sort(t.Snapshots)
	t.Table = t.named().String()
	own := catalog.FileFilter{Tables: []int64{t.last.ID}}
	if t.all, err = tx.Files().Data(ctx, own); err != nil {
		return err
	}
	deletes, err := tx.Files().Deletes(ctx, own)
	if err != nil {
		return err
	}
	counted := map[string]bool{}
	count := func(file catalog.File) (counts, opened bool) {
		if counted[file.Path] || (!t.feed && !slices.ContainsFunc(t.Snapshots, file.Covers)) {
			return false, false
		}
		counted[file.Path] = true
		bytes, opened := bytesRead[strings.TrimPrefix(file.Path, "file://")]
		t.Bytes += file.Size
		t.BytesRead += bytes
		return true, opened
	}
	for _, file := range deletes {
		count(file.File)
	}
	for _, file := range t.all {
		counts, opened := count(file.File)
		if counts {
			t.Files++
		}
		if opened {
			t.opened = append(t.opened, file)
		}
	}
	t.FilesRead = int64(len(t.opened))
	totals, err := inventory.CountTables(ctx, tx, t.snapshot(), t.last.ID)
	t.InlinedRows = totals[t.last.ID].InlinedRows
	return err
}

// snapshot is the latest at which the table was read.
func (t *scannedTable) snapshot() int64 {
	if len(t.Snapshots) == 0 {
		return catalog.Present
	}
	return t.Snapshots[len(t.Snapshots)-1]
}

// named is the table under the name that it had then.
func (t *scannedTable) named() catalog.Table {
	for _, version := range t.versions {
		if version.Covers(t.snapshot()) {
			return version
		}
	}
	return t.last
}

// assignScans tells tables of one name apart by their files.
func assignScans(tables []*scannedTable, scans []usersql.Scan) error {
	for _, scan := range scans {
		candidates := slices.DeleteFunc(slices.Clone(tables), func(t *scannedTable) bool {
			return !slices.ContainsFunc(t.versions, func(v catalog.Table) bool { return v.Name == scan.Table })
		})
		if len(candidates) > 1 {
			candidates = slices.DeleteFunc(candidates, func(t *scannedTable) bool {
				return !slices.ContainsFunc(t.all, func(f catalog.DataFile) bool { return strings.HasPrefix(scan.Files, f.Path) })
			})
		}
		if len(candidates) == 0 {
			continue // It has listed no file, or is of another lake.
		}
		t := candidates[0]
		if scan.OpenedAny && t.FilesRead == 0 {
			return problem.New("the query has read files of %s, but DuckDB's log or the catalog does not say which", t.Table).
				Hint("if maintenance was running, try again")
		}
		t.scans = append(t.scans, scan)
		for _, filter := range scan.Filters {
			filter = strings.ReplaceAll(filter, optionalFilter, "")
			if !slices.Contains(t.Filters, filter) {
				t.Filters = append(t.Filters, filter)
			}
		}
	}
	return nil
}
