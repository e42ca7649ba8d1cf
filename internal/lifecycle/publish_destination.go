package lifecycle

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/datapath"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// publishedMarker names no catalog that could own the files, and nothing of this machine.
func publishedMarker(lakeID string) ownership.Marker {
	return ownership.Marker{LakeID: "published:" + lakeID, Catalog: "a published copy"}
}

// forkedMarker is that of a published copy of which a working lake was made. Its files must stay.
func forkedMarker(lakeID string) ownership.Marker {
	marker := publishedMarker(lakeID)
	marker.Catalog += " that a restored catalog uses"
	return marker
}

func (p *Publication) checkDestination(ctx context.Context) (exists bool, err error) {
	s := p.session
	if storage.Within(storage.Canonical(s.DataPath()), storage.Canonical(p.data)) {
		return false, problem.Usage("the destination lies in the lake's own data path").Hint("choose a folder outside %s", s.DataPath())
	}
	if exists, p.condition, err = checkReplaceable(ctx, s, p.Catalog, catalog.Published, p.lakeID); err != nil {
		return false, err
	}
	marker, err := ownership.ReadMarker(ctx, s.Storage, p.data)
	if err != nil {
		return false, err
	}
	is := func(want ownership.Marker) bool {
		return marker != nil && marker.LakeID == want.LakeID && marker.Catalog == want.Catalog
	}
	switch {
	case is(publishedMarker(p.lakeID)):
		p.hasMarker = true
		return exists, nil
	case is(forkedMarker(p.lakeID)):
		return false, problem.New("a working lake was made of the copy in %s, and needs its files", p.options.Destination).
			Hint("choose another folder; or, if that lake is no longer used, remove this one first")
	}
	if err := ownership.CheckVacant(ctx, s.Storage, p.data); err != nil {
		return false, problem.New("cannot publish there: %v", err).Hint("choose an empty folder").Because(err)
	}
	return exists, nil
}

// earlierRun is the files that the catalog at the destination names, by path.
type earlierRun struct {
	data    map[string]catalog.DataFile
	deletes map[string]catalog.DeleteFile
}

// readEarlier gives statistics only to the files that may be reused.
func (p *Publication) readEarlier(ctx context.Context, into *earlierRun) error {
	location, err := catalog.ParseLocation(p.Catalog, "")
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, r := range p.rewrites {
		wanted[r.data.Path] = true
	}
	return withSession(ctx, session.Config{Location: location, Engine: p.session.Config.Engine}, func(there *session.Session) error {
		return there.Catalog.Read(ctx, func(tx *catalog.Tx) error {
			data, err := tx.Files().Data(ctx, catalog.FileFilter{})
			if err != nil {
				return err
			}
			var ids []int64
			for _, file := range data {
				if wanted[file.Path] {
					ids = append(ids, file.ID)
				}
			}
			stats, err := tx.Stats().OfFiles(ctx, ids)
			if err != nil {
				return err
			}
			deletes, err := tx.Files().Deletes(ctx, catalog.FileFilter{})
			if err != nil {
				return err
			}
			checksums, err := tx.Checksums().Read(ctx, catalog.FileIDs(catalog.AllFiles(data, deletes)))
			for _, file := range data {
				file.Stats = stats[file.ID]
				file.Checksum = checksums.Of(file.File)
				into.data[file.Path] = file
			}
			for _, file := range deletes {
				file.Checksum = checksums.Of(file.File)
				into.deletes[file.Path] = file
			}
			return err
		})
	})
}

// compareDestination leaves out what is there already, and notes what must go.
func (p *Publication) compareDestination(ctx context.Context, exists bool) error {
	earlier := &earlierRun{map[string]catalog.DataFile{}, map[string]catalog.DeleteFile{}}
	if exists {
		if err := p.readEarlier(ctx, earlier); err != nil {
			return err
		}
	}
	there, err := listSizes(ctx, p.session.Storage, p.data)
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	var lacking []transfer
	for _, t := range p.transfers {
		needed[t.to] = true
		if size, ok := there[t.to]; !ok || size != t.Size {
			lacking = append(lacking, t)
		}
	}
	p.transfers = lacking
	p.CopiedFiles = len(lacking)
	p.CopiedBytes = total(lacking)
	for _, r := range p.rewrites {
		needed[r.data.Path] = true
		needed[r.deletesPath()] = true
		r.reuse(earlier, there)
		if !r.reused { // until it is written, its source is the best guess
			p.CopiedFiles++
			p.CopiedBytes += r.file().Size
		}
	}
	for _, file := range there.paths() {
		named := earlier.data[file].Path != "" || earlier.deletes[file].Path != ""
		published := named || datafile.IsLakeName(file) || strings.Contains(strings.TrimPrefix(file, p.data), "/"+datapath.ExternalFolder)
		if published && !needed[file] {
			p.stale = append(p.stale, file)
		}
	}
	p.StaleFiles = len(p.stale)
	return nil
}
