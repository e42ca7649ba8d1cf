package maintenance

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
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// handful is how many orphans a folder may have without raising suspicion.
const handful = 5

// survey is one pass over the data path, held against the catalog.
type survey struct {
	tables     []catalog.Table
	queued     map[string]*doomedFile // by entry
	lastCommit time.Time

	folders map[string]catalog.Table // by entry, with a trailing slash
	listed  map[int64]int            // files in each table's folder
	orphans []*doomedFile
	// unnamed have DuckLake's names and no row in the catalog, and notices are those of restored catalogs.
	unnamed, notices []string
	// foreignFiles means that some Parquet files are plainly not the lake's.
	foreignFiles bool
}

func (v *survey) run(ctx context.Context, s *session.Session, p *cleanupPlan, options Options) error {
	v.folders, v.listed = map[string]catalog.Table{}, map[int64]int{}
	for _, table := range v.tables {
		v.folders[storage.Canonical(table.Dir)+"/"] = table
	}
	root := storage.Canonical(s.DataPath()) + "/"
	for object, err := range s.Storage.List(ctx, s.DataPath()) {
		if err != nil {
			return err
		}
		entry := p.door.Entry(object.Path)
		named := p.door.Saw(entry)
		table, known := v.tableOf(entry)
		if known {
			v.listed[table.ID]++
		}
		queued := v.queued[entry]
		if queued == nil && !named && options.Orphans && datafile.IsLakeName(entry) {
			v.unnamed = append(v.unnamed, object.Path)
		}
		switch {
		case queued != nil:
			queued.Size = object.Size
		case named || !options.Orphans || entry == root+reclaim.MarkerName:
		case reclaim.IsNotice(entry):
			v.notices, v.foreignFiles = append(v.notices, object.Path), true
		case !known || !datafile.IsLakeName(entry):
			p.report.addUnknown(object.Path)
			v.foreignFiles = v.foreignFiles || strings.HasSuffix(entry, ".parquet")
		case !object.Modified.Before(v.lastCommit):
			// It may be a write in flight, or this catalog a stale copy of one that has moved on.
			p.report.FilesWaiting++
			p.notes.note("Kept unknown files that are newer than the lake's last commit, since a write may be in flight.")
		default:
			v.orphans = append(v.orphans, &doomedFile{
				Candidate: reclaim.Candidate{Path: object.Path, Size: object.Size, Since: object.Modified}, table: table.ID,
			})
		}
	}
	return checkMissing(ctx, s, p.door)
}

// spareQueued drops the orphans that were queued while the plan was being read. Their grace period has only begun.
func (v *survey) spareQueued(ctx context.Context, s *session.Session, door *reclaim.Door) error {
	if len(v.orphans) == 0 {
		return nil
	}
	return s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		queue, err := tx.Queue().List(ctx)
		queued := make(map[string]bool, len(queue))
		for _, file := range queue {
			queued[door.Entry(file.Path)] = true
		}
		v.orphans = slices.DeleteFunc(v.orphans, func(f *doomedFile) bool { return queued[door.Entry(f.Path)] })
		return err
	})
}

// tableOf finds the table in whose folder, or in one of whose partition folders, a file lies.
func (v *survey) tableOf(entry string) (catalog.Table, bool) {
	for dir := storage.Parent(entry); ; dir = storage.Parent(dir) {
		if table, ok := v.folders[dir]; ok {
			return table, true
		}
		if !strings.Contains(path.Base(dir), "=") {
			return catalog.Table{}, false
		}
	}
}

// checkMissing stops when the catalog names files that are not there: then the
// two have come apart, and what looks unneeded may be the only way back.
func checkMissing(ctx context.Context, s *session.Session, door *reclaim.Door) error {
	if !door.AnyUnseen() {
		return nil
	}
	// Read again, since another run may have removed both row and file during the listing.
	var named []string
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		named, err = engine.Column[string](ctx, tx.Conn, "SELECT path FROM "+tx.NamedPaths()+" ORDER BY id")
		return err
	}); err != nil {
		return err
	}
	var unseen []string
	for _, file := range named {
		if door.Unseen(door.Entry(file)) {
			unseen = append(unseen, file)
		}
	}
	for i, file := range unseen {
		if _, err := s.Storage.Stat(ctx, file); errors.Is(err, fs.ErrNotExist) {
			return problem.New("nothing was deleted, because the lake is missing %s that it needs, such as %s",
				units.Plural(len(unseen)-i, "file"), file).
				Hint("check that the storage is mounted and is the right one; `lakectl check` lists what is missing")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (v *survey) checkOrphans(p *cleanupPlan, options Options) error {
	orphans := map[int64]int{}
	for _, file := range p.doomed {
		if file.queued == nil {
			orphans[file.table]++
		}
	}
	for _, table := range v.tables {
		if n := orphans[table.ID]; n > handful && 2*n > v.listed[table.ID] && !options.AllowManyOrphans {
			return problem.New("nothing was deleted, because %d of the %d files in %s look orphaned, as if another catalog used that folder",
				n, v.listed[table.ID], table.Dir).
				Hint("list them with `lakectl cleanup --orphans --allow-many-orphans --dry-run`, and drop --dry-run if they are not needed")
		}
	}
	return nil
}
