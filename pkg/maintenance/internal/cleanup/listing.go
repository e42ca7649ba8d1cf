package cleanup

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// listing is one pass over the data path, held against the catalog.
type listing struct {
	tables  []catalog.Table
	folders map[string]catalog.Table // by entry, with a trailing slash
	files   map[int64]int            // in each table's folder
	orphans []*candidate
	// unnamed have DuckLake's names and no row in the catalog, and notices are those of restored catalogs.
	unnamed, notices []string
	// foreignFiles means that some Parquet files are plainly not the lake's.
	foreignFiles bool
	// served is what Iceberg servers have written.
	served []storage.Object
}

func newListing(tables []catalog.Table) *listing {
	l := &listing{tables: tables, folders: map[string]catalog.Table{}, files: map[int64]int{}}
	for _, table := range tables {
		l.folders[storage.Canonical(table.Dir)+"/"] = table
	}
	return l
}

// tableOf finds the table in whose folder, or in one of whose partition folders, a file lies.
func (l *listing) tableOf(entry string) (catalog.Table, bool) {
	for dir := storage.Parent(entry); ; dir = storage.Parent(dir) {
		if table, ok := l.folders[dir]; ok {
			return table, true
		}
		if !strings.Contains(path.Base(dir), "=") {
			return catalog.Table{}, false
		}
	}
}

// list fills in the listing, and the sizes of the queued files.
func (p *Plan) list(ctx context.Context, s *session.Session, l *listing, queued []*candidate, lastCommit time.Time) error {
	byEntry := make(map[string]*candidate, len(queued))
	for _, file := range queued {
		byEntry[p.collector.Entry(file.Path)] = file
	}
	marker := storage.Canonical(s.DataPath()) + "/" + ownership.MarkerName
	for object, err := range s.Storage.List(ctx, s.DataPath()) {
		if err != nil {
			return err
		}
		entry := p.collector.Entry(object.Path)
		named := p.collector.NoteListed(entry)
		if table, known := l.tableOf(entry); known {
			l.files[table.ID]++
		}
		switch file := byEntry[entry]; {
		case file != nil:
			file.Size = object.Size
		case reclaim.IsServed(s.DataPath(), object.Path):
			l.served = append(l.served, object)
		case !named && p.rules.Orphans && entry != marker:
			p.listUnnamed(l, object, entry, lastCommit)
		}
	}
	return checkMissing(ctx, s, p.collector)
}

// listUnnamed takes a file that neither a catalog row nor the queue names.
func (p *Plan) listUnnamed(l *listing, object storage.Object, entry string, lastCommit time.Time) {
	table, inTable := l.tableOf(entry)
	if datafile.IsLakeName(entry) {
		l.unnamed = append(l.unnamed, object.Path)
	}
	switch {
	case ownership.IsNotice(entry):
		l.notices = append(l.notices, object.Path)
		l.foreignFiles = true
	case !inTable || !datafile.IsLakeName(entry):
		p.addUnknown(object.Path)
		l.foreignFiles = l.foreignFiles || strings.HasSuffix(entry, ".parquet")
	case !object.Modified.Before(lastCommit):
		// It may be a write in flight, or this catalog a stale copy of one that has moved on.
		p.kept.FilesWaiting++
		p.note("Kept unknown files that are newer than the lake's last commit, since a write may be in flight.")
	default:
		orphan := reclaim.Candidate{Path: object.Path, Size: object.Size, Since: object.Modified}
		l.orphans = append(l.orphans, &candidate{Candidate: orphan, table: table.ID})
	}
}

// checkMissing stops when the catalog names files that are not there: then the
// two have come apart, and what looks unneeded may be the only way back.
func checkMissing(ctx context.Context, s *session.Session, collector *reclaim.Collector) error {
	if !collector.AnyUnlisted() {
		return nil
	}
	// Read again, since another run may have removed both row and file during the listing.
	named, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (paths []string, err error) {
		err = tx.Files().Each(ctx, func(file catalog.File) { paths = append(paths, file.Path) })
		return paths, err
	})
	if err != nil {
		return err
	}
	unlisted := slices.DeleteFunc(named, func(file string) bool { return !collector.Unlisted(collector.Entry(file)) })
	for i, file := range unlisted {
		_, err := s.Storage.Stat(ctx, file)
		if errors.Is(err, fs.ErrNotExist) {
			const message = "nothing was deleted, because the lake is missing %s that it needs, such as %s"
			return problem.New(message, units.Plural(len(unlisted)-i, "file"), file).
				Hint("check that the storage is mounted and is the right one; `lakectl check` lists what is missing")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
