package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/iceberg/translate"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
)

// folder is all that has been written for a table under one hold. No file in it is ever changed.
type folder struct {
	*hold
	tableUUID string
	// metadata has the schemas and specs that snapshots and manifests refer to by number. They all agree with present.
	metadata translate.Metadata
	present  *translate.Shape

	// files are the copies and the delete files. They and manifests go by the keys that the translation gives them.
	files     map[string]translate.Listed
	manifests map[string]*manifest
	groups    map[*translate.Group][]groupManifests
	// history and snapshots are those of the newest version.
	history   history
	snapshots map[int64]*snapshot
	versions  []*version
	// untidy means that it may have files which no version names.
	untidy bool
	// swept is when its files were last listed.
	swept time.Time
}

func newFolder(ctx context.Context, s *session.Session, table int64, scanTime time.Duration) (*folder, error) {
	lake, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (string, error) { return tx.Lake().ID(ctx) })
	if err != nil {
		return nil, err
	}
	h, err := takeHold(ctx, s, table, scanTime)
	if err != nil {
		return nil, err
	}
	// Every server of the lake gives the table the same UUID, since readers refuse a table whose UUID changes.
	id := uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, lake, "/", table))
	f := &folder{hold: h, tableUUID: id.String(), swept: time.Now()}
	f.files, f.manifests = map[string]translate.Listed{}, map[string]*manifest{}
	return f, nil
}

// adopt has all snapshots translated again if the table's definition has changed. Most manifests then prove to be the same.
func (f *folder) adopt(r *translate.Reading) error {
	if f.present == r.Present {
		maps.DeleteFunc(f.groups, func(g *translate.Group, _ []groupManifests) bool { return !slices.Contains(r.Groups(), g) })
		return nil
	}
	f.metadata = translate.NewMetadata(f.tableUUID)
	if err := f.metadata.Evolve(r.Present); err != nil {
		return err
	}
	f.present, f.history, f.snapshots = r.Present, history{}, nil
	f.groups = map[*translate.Group][]groupManifests{}
	return nil
}

var errFileLost = problem.New("a file that the server wrote has been deleted, so it writes the table anew").
	Hint("delete orphans with `lakectl cleanup`, since DuckDB's own function takes the server's files for some")

// sweep deletes the files that no version names, and lets go of the lake's. It also finds out if one that is needed is gone.
func (f *folder) sweep(ctx context.Context, s *session.Session) error {
	needed := f.needed()
	isGone := func(m *manifest) bool { return !needed[m.FilePath()] }
	maps.DeleteFunc(f.files, func(_ string, file translate.Listed) bool { return !needed[file.Path] })
	maps.DeleteFunc(f.manifests, func(_ string, m *manifest) bool { return isGone(m) })
	for group, known := range f.groups {
		f.groups[group] = slices.DeleteFunc(known, func(g groupManifests) bool { return slices.ContainsFunc(g.manifests, isGone) })
	}
	var unneeded []string
	listed := map[string]bool{}
	for object, err := range s.Storage.List(ctx, f.dir()) {
		if err != nil {
			return err
		}
		listed[object.Path] = true
		if !needed[object.Path] {
			unneeded = append(unneeded, object.Path)
		}
	}
	f.swept = time.Now()
	for path := range needed {
		if strings.HasPrefix(path, f.dir()) && !listed[path] {
			return errFileLost
		}
	}
	for _, err := range reclaim.DeleteServed(ctx, s.Storage, f.dataPath, unneeded) {
		return err
	}
	err := f.keepOnly(ctx, s, needed)
	f.untidy = err != nil
	return err
}

// needed has the path of every file that a reader of a version may come to.
func (f *folder) needed() map[string]bool {
	needed := map[string]bool{}
	// add reports whether the path is new.
	add := func(path string) bool {
		isNew := !needed[path]
		needed[path] = true
		return isNew
	}
	for _, v := range f.versions {
		add(v.path)
		for _, s := range v.snapshots {
			if !add(s.ManifestList) {
				continue
			}
			for _, m := range s.manifests {
				if !add(m.FilePath()) {
					continue
				}
				for _, path := range m.paths {
					add(path)
				}
			}
		}
	}
	return needed
}
