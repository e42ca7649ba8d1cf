package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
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
	// IncludeKeys allows publishing an encrypted lake, whose catalog holds the keys.
	IncludeKeys bool
	Progress    Progress
}

// Publication is a read-only copy of a lake and its history that any static web
// server can host: lake.ducklake, and data/ beside it. Close it to remove its temporary files.
type Publication struct {
	Catalog string `json:"catalog"`
	// URL is the catalog as readers name it.
	URL string `json:"url"`
	Contents
	CopiedFiles int   `json:"copied_files"`
	CopiedBytes int64 `json:"copied_bytes"`
	// StaleFiles counts those of earlier runs that are no longer needed. They stay, since readers may still use them.
	StaleFiles int `json:"stale_files"`
	// StraddlingFiles counts those that also hold rows or deletes from after At, which queries do not show.
	StraddlingFiles int `json:"straddling_files"`

	session   *session.Session
	options   PublishOptions
	dump      *dump
	data      string
	lakeID    string
	transfers []transfer
	condition storage.Condition
}

// PlanPublication prepares the catalog to publish, and lists the files that the destination lacks.
func PlanPublication(ctx context.Context, lake *ducklake.Lake, options PublishOptions) (*Publication, error) {
	s := session.Of(lake)
	if s.Catalog.Settings.Encrypted && !options.IncludeKeys {
		return nil, problem.New("the lake is encrypted, and its catalog holds the keys").Hint("add --include-keys if every reader of the destination may have them")
	}
	dir, err := folder(options.Destination)
	if err != nil {
		return nil, err
	}
	base := dir
	if options.URL != "" {
		if base = storage.Join(options.URL, ""); storage.IsLocal(base) || strings.ContainsAny(base, "?@") {
			return nil, problem.Usage("--url is not a plain web address").Hint("give the folder's address, such as https://example.com/lake/")
		}
	}
	p := &Publication{Catalog: dir + publishedCatalog, URL: base + publishedCatalog, session: s, options: options, data: dir + catalog.PublishedData}
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) { p.lakeID, err = tx.LakeID(ctx); return err }); err != nil {
		return nil, err
	}
	if err := p.checkDestination(ctx); err != nil {
		return nil, err
	}
	if p.dump, err = takeDump(ctx, s, nil); err != nil {
		return nil, err
	}
	err = withSession(ctx, p.dump.config, func(copied *session.Session) error { return p.prepare(ctx, copied, base+catalog.PublishedData) })
	if err == nil {
		err = p.leaveOutPresent(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Publication) checkDestination(ctx context.Context) (err error) {
	s := p.session
	if storage.Within(storage.Canonical(s.DataPath()), storage.Canonical(p.data)) {
		return problem.Usage("the destination lies in the lake's own data path").Hint("choose a folder outside %s", s.DataPath())
	}
	if _, p.condition, err = checkReplaceable(ctx, s, p.Catalog, catalog.Published, p.lakeID); err != nil {
		return err
	}
	marker, err := reclaim.ReadMarker(ctx, s.Storage, p.data)
	if err != nil || marker != nil && *marker == p.marker(marker.Version) {
		return err
	}
	if err := reclaim.CheckVacant(ctx, s.Storage, p.data); err != nil {
		return problem.New("cannot publish there: %v", err).Hint("choose an empty folder").Because(err)
	}
	return nil
}

// marker names no catalog that could own the files, and nothing of this machine.
func (p *Publication) marker(version int) reclaim.Marker {
	return reclaim.Marker{Version: version, LakeID: "published:" + p.lakeID, Catalog: "a published copy"}
}

// prepare turns the dump into the catalog that readers get.
func (p *Publication) prepare(ctx context.Context, copied *session.Session, dataPath string) error {
	c := copied.Catalog
	c.Settings.DataPath = p.session.DataPath()
	if p.options.At != nil {
		var err error
		if p.StraddlingFiles, err = rewind(ctx, copied, p.options.At.ID); err != nil {
			return err
		}
	}
	return c.Write(ctx, func(tx *catalog.Tx) error {
		from, err := filesByID(ctx, tx)
		if err != nil {
			return err
		}
		if err := makeRelative(ctx, tx); err != nil {
			return err
		}
		c.Settings.DataPath = p.data
		to, err := filesByID(ctx, tx)
		if err != nil {
			return err
		}
		for id, file := range from {
			if strings.Contains(to[id].Path, "/../") {
				return problem.New("the catalog names %s by a path that leaves its folder", file.Path).Hint("compact the table first")
			}
			p.transfers = append(p.transfers, transfer{file.Path, to[id].Path, file.Size})
		}
		if err := p.read(ctx, tx); err != nil {
			return err
		}
		return stripPrivate(ctx, tx, dataPath)
	})
}

func filesByID(ctx context.Context, tx *catalog.Tx) (map[string]catalog.File, error) {
	files := map[string]catalog.File{}
	data, err := tx.DataFiles(ctx, "true")
	if err != nil {
		return nil, err
	}
	for _, file := range data {
		files[fmt.Sprint("data", file.ID)] = file.File
	}
	deletes, err := tx.DeleteFiles(ctx, "true")
	for _, file := range deletes {
		files[fmt.Sprint("delete", file.ID)] = file.File
	}
	return files, err
}

// stripPrivate keeps, of lakectl's own tables, only the tags.
func stripPrivate(ctx context.Context, tx *catalog.Tx, dataPath string) error {
	if err := tx.DropTablesExcept(ctx, "lakectl_", "lakectl_tag"); err != nil {
		return err
	}
	if err := tx.Exec(ctx, "DELETE FROM ducklake_files_scheduled_for_deletion"); err != nil {
		return err
	}
	if err := tx.SetOption(ctx, catalog.Option{Key: "data_path", Value: dataPath}); err != nil {
		return err
	}
	if err := tx.Revive(ctx); err != nil {
		return err
	}
	return tx.Retire(ctx, catalog.Published, "")
}

func (p *Publication) leaveOutPresent(ctx context.Context) error {
	there, err := listSizes(ctx, p.session.Storage, p.data)
	if err != nil {
		return err
	}
	var lacking []transfer
	for _, t := range p.transfers {
		if size, ok := there[t.to]; !ok || size != t.size {
			lacking = append(lacking, t)
		}
		delete(there, t.to)
	}
	delete(there, p.data+reclaim.MarkerName)
	p.transfers, p.CopiedFiles, p.CopiedBytes, p.StaleFiles = lacking, len(lacking), total(lacking), len(there)
	return nil
}

// Apply copies the data first and the catalog last, so that readers never see a file named before it is there.
func (p *Publication) Apply(ctx context.Context) error {
	s := p.session
	if _, err := s.Storage.Stat(ctx, p.data+reclaim.MarkerName); errors.Is(err, fs.ErrNotExist) {
		if err := reclaim.WriteMarker(ctx, s.Storage, p.data, p.marker(0), storage.Condition{}); err != nil {
			return err
		}
	}
	if err := copyFiles(ctx, s.Storage, p.transfers, p.options.Progress); err != nil {
		return err
	}
	// A file keeps deleted rows in its free blocks, so readers get a copy made afresh.
	var fresh *dump
	err := withSession(ctx, p.dump.config, func(prepared *session.Session) (err error) {
		fresh, err = takeDump(ctx, prepared, nil)
		return err
	})
	if err != nil {
		return err
	}
	defer fresh.remove()
	return explainRace(p.Catalog, session.Upload(ctx, s.Storage, fresh.path(), p.Catalog, p.condition))
}

// Close removes the plan's temporary files.
func (p *Publication) Close() error {
	p.dump.remove()
	return nil
}
