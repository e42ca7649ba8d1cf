package lifecycle

import (
	"context"
	"errors"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/datapath"
	"github.com/lakectl/lakectl/internal/catalog/excerpt"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const publishedCatalog = "lake.ducklake"

// PublishOptions say what to publish, and where.
type PublishOptions struct {
	// Destination is a folder or bucket prefix that is empty, or that this lake was published to before.
	Destination string
	// URL is where readers will find the destination, if that is a web address.
	URL string
	// At leaves out all later snapshots.
	At *ducklake.Point
	// History also publishes the past: every retained snapshot with its deleted rows, the audit log and the tags.
	History bool
	// IncludeKeys allows publishing an encrypted lake, whose catalog holds the keys.
	IncludeKeys bool
	Progress    Progress
}

// Publication is a read-only copy of a lake that any static web server can host:
// lake.ducklake, and data/ beside it. Close it to remove its temporary files.
type Publication struct {
	Catalog string `json:"catalog"`
	// URL is the catalog as readers name it.
	URL string `json:"url"`
	Contents
	CopiedFiles int   `json:"copied_files"`
	CopiedBytes int64 `json:"copied_bytes"`
	// StaleFiles counts those of earlier runs that are deleted, since they may hold rows that the lake no longer shows.
	StaleFiles int `json:"stale_files"`

	session   *session.Session
	options   PublishOptions
	dump      *dump
	data      string
	dataURL   string
	lakeID    string
	hasMarker bool
	// newest is the lake's snapshot as it was read.
	newest    int64
	transfers []transfer
	rewrites  []*placedRewrite
	// checksummed are the files that are copied as they are, for a check of the copy.
	checksummed []catalog.File
	stale       []string
	condition   storage.Condition
}

// PlanPublication prepares the catalog to publish, and lists the files that the destination lacks.
func PlanPublication(ctx context.Context, lake *ducklake.Lake, options PublishOptions) (*Publication, error) {
	s := session.Of(lake)
	if s.Catalog.Settings.Retired() == catalog.Superseded {
		return nil, s.Catalog.CheckLive()
	}
	if s.Catalog.Settings.Encrypted && !options.IncludeKeys {
		return nil, problem.New("the lake is encrypted, and its catalog holds the keys").
			Hint("add --include-keys if every reader of the destination may have them")
	}
	dir, err := folder(options.Destination)
	if err != nil {
		return nil, err
	}
	base := dir
	if options.URL != "" {
		base = storage.Join(options.URL, "")
		if storage.IsLocal(base) || strings.ContainsAny(base, "?@") {
			return nil, problem.Usage("--url is not a plain web address").
				Hint("give the folder's address, such as https://example.com/lake/")
		}
	}
	p := &Publication{
		Catalog: dir + publishedCatalog,
		URL:     base + publishedCatalog,
		session: s,
		options: options,
		data:    dir + catalog.PublishedData,
		dataURL: base + catalog.PublishedData,
	}
	if p.lakeID, err = readLakeID(ctx, s.Catalog); err != nil {
		return nil, err
	}
	exists, err := p.checkDestination(ctx)
	if err != nil {
		return nil, err
	}
	if p.dump, err = takeDump(ctx, s, nil); err != nil {
		return nil, err
	}
	err = withSession(ctx, p.dump.config, func(copied *session.Session) error { return p.prepare(ctx, copied.Catalog) })
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	if err := p.compareDestination(ctx, exists); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// prepare leaves in the dump only what readers may see, with the paths that it will have at the destination.
func (p *Publication) prepare(ctx context.Context, c *catalog.Catalog) error {
	c.Settings.DataPath = p.session.DataPath()
	if err := c.Write(ctx, func(tx *catalog.Tx) error { return tx.Lake().Revive(ctx) }); err != nil {
		return err
	}
	return c.Write(ctx, func(tx *catalog.Tx) error {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return err
		}
		p.newest = latest.ID
		from, checksums, err := filesByID(ctx, tx)
		if err != nil {
			return err
		}
		rewrites, err := p.narrow(ctx, tx, checksums)
		if err != nil {
			return err
		}
		if err := datapath.MakePortable(ctx, tx); err != nil {
			return err
		}
		c.Settings.DataPath = p.data
		if err := p.place(ctx, tx, from, rewrites); err != nil {
			return err
		}
		return p.read(ctx, tx)
	})
}

// narrow removes the later snapshots and, unless they are asked for, the earlier ones.
func (p *Publication) narrow(ctx context.Context, tx *catalog.Tx, checksums catalog.RecordedChecksums) ([]*rewrite, error) {
	imports, err := state.Imports(ctx, tx)
	if err != nil {
		return nil, err
	}
	imported := map[int64]int64{}
	for _, entry := range imports {
		imported[entry.TableID] = entry.Snapshot
	}
	copied := excerpt.Of(tx)
	if err := copied.CheckInlined(ctx); err != nil {
		return nil, err
	}
	if err := copied.StripPrivate(ctx, p.options.History); err != nil {
		return nil, err
	}
	if p.options.At != nil {
		if err := copied.Rewind(ctx, p.options.At.ID); err != nil {
			return nil, err
		}
	}
	rewrites, err := planRewrites(ctx, tx, p.options.History, checksums, imported)
	if err != nil {
		return nil, err
	}
	if !p.options.History {
		if err := copied.DropHistory(ctx, excerpt.Conversion{Name: datafile.Name, Value: datafile.ValueAs}); err != nil {
			return nil, err
		}
	}
	if err := detach(ctx, tx, rewrites); err != nil {
		return nil, err
	}
	return rewrites, copied.RemoveDangling(ctx)
}

// place says where each file goes. from has the lake's own files.
func (p *Publication) place(ctx context.Context, tx *catalog.Tx, from map[fileID]catalog.DataFile, rewrites []*rewrite) error {
	to, _, err := filesByID(ctx, tx)
	if err != nil {
		return err
	}
	tables, err := tx.Tables().Versions(ctx)
	if err != nil {
		return err
	}
	dirs := map[int64]string{}
	for _, table := range tables {
		dirs[table.ID] = table.Dir
	}
	written := map[fileID]bool{}
	for _, r := range rewrites {
		id := fileID{id: r.file().ID}
		written[id] = r.newData
		p.rewrites = append(p.rewrites, &placedRewrite{rewrite: r, dir: dirs[r.file().TableID], data: to[id]})
	}
	for id, file := range to {
		if strings.Contains(file.Path, "/../") {
			return problem.New("the catalog names %s by a path that leaves its folder", from[id].Path).Hint("compact the table first")
		}
		if !written[id] {
			p.transfers = append(p.transfers, transfer{from[id].File, file.Path})
			p.checksummed = append(p.checksummed, catalog.File{ID: file.ID, Path: file.Path, Checksum: from[id].Checksum})
		}
	}
	return nil
}

type fileID struct {
	id       int64
	isDelete bool
}

// filesByID returns every data and delete file, with its checksum if it has one.
func filesByID(ctx context.Context, tx *catalog.Tx) (map[fileID]catalog.DataFile, catalog.RecordedChecksums, error) {
	data, err := tx.Files().Data(ctx, catalog.FileFilter{})
	if err != nil {
		return nil, nil, err
	}
	deletes, err := tx.Files().Deletes(ctx, catalog.FileFilter{})
	if err != nil {
		return nil, nil, err
	}
	checksums, err := tx.Checksums().Read(ctx, catalog.FileIDs(catalog.AllFiles(data, deletes)))
	files := map[fileID]catalog.DataFile{}
	for _, file := range data {
		file.Checksum = checksums.Of(file.File)
		files[fileID{id: file.ID}] = file
	}
	for _, file := range deletes {
		file.Checksum = checksums.Of(file.File)
		files[fileID{file.ID, true}] = catalog.DataFile{File: file.File}
	}
	return files, checksums, err
}

// Apply copies the data first and the catalog next, so that readers never see
// a file named before it is there. Then it deletes what only earlier runs needed.
func (p *Publication) Apply(ctx context.Context) error {
	s, marker := p.session, publishedMarker(p.lakeID)
	if !p.hasMarker {
		if err := ownership.WriteMarker(ctx, s.Storage, p.data, marker, storage.Condition{}); err != nil {
			return err
		}
	}
	if err := copyFiles(ctx, s.Storage, p.transfers, p.options.Progress); err != nil {
		return err
	}
	p.CopiedFiles = len(p.transfers)
	p.CopiedBytes = total(p.transfers)
	// A file keeps deleted rows in its free blocks, so readers get a copy made afresh.
	var fresh *dump
	err := withSession(ctx, p.dump.config, func(prepared *session.Session) (err error) {
		if err := p.writeRewrites(ctx, prepared); err != nil {
			return err
		}
		if err := prepared.Catalog.Write(ctx, func(tx *catalog.Tx) error { return p.finish(ctx, tx) }); err != nil {
			return err
		}
		fresh, err = takeDump(ctx, prepared, nil)
		return err
	})
	if err != nil {
		return err
	}
	defer fresh.remove()
	if err := session.Upload(ctx, s.Storage, fresh.path(), p.Catalog, p.condition); err != nil {
		return explainRace(p.Catalog, err)
	}
	return reclaim.Withdraw(ctx, s.Storage, p.data, marker, p.stale)
}

// Record notes the copy in the lake's catalog, for an erasure to name. It closes a lake that was opened read-only.
func (p *Publication) Record(ctx context.Context) error {
	s := p.session
	if s.Catalog.Settings.Retired() != "" { // Nothing can be erased from it.
		return nil
	}
	made := state.Copy{Kind: state.PublishedCopy, Place: storage.Parent(p.Catalog), Snapshot: p.newest}
	record := func(s *session.Session) error {
		return s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return state.PutCopy(ctx, tx, made) })
	}
	if s.Config.Writable {
		return record(s)
	}
	config := s.Config
	config.Writable = true
	if err := s.Close(); err != nil {
		return err
	}
	return withSession(ctx, config, record)
}

// finish makes the dump the catalog that readers get.
func (p *Publication) finish(ctx context.Context, tx *catalog.Tx) error {
	if !p.options.History || p.options.At != nil {
		if err := excerpt.Of(tx).Recount(ctx); err != nil {
			return err
		}
	}
	if err := p.read(ctx, tx); err != nil {
		return err
	}
	if err := tx.Options().SetDataPath(ctx, p.dataURL); err != nil {
		return err
	}
	if err := tx.State().Lock(ctx); err != nil {
		return err
	}
	if err := tx.Checksums().Add(ctx, p.checksummed); err != nil {
		return err
	}
	return tx.Lake().Retire(ctx, catalog.Published, "")
}

// Close removes the plan's temporary files.
func (p *Publication) Close() error {
	p.dump.remove()
	return nil
}
