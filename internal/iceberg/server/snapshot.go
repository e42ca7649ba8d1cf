package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/iceberg/translate"
	"github.com/lakectl/lakectl/internal/problem"
)

// snapshot is one of the lake's, written out for Iceberg. One that cannot be shown has no list.
type snapshot struct {
	translate.Snapshot
	manifests []*manifest
	// time is that of its commit. It was translated at the view with the number view.
	time, translated time.Time
	view             int64
}

type manifest struct {
	ice.ManifestFile
	// paths are those of the files that it lists.
	paths []string
}

// groupManifests list a group of files for a span of snapshots.
type groupManifests struct {
	catalog.Span
	revision  int
	shape     *translate.Shape
	manifests []*manifest
}

// Snapshots share manifests, so no file counts as added by one of them, and all have one sequence number.
// Each delete file names the one data file that it applies to.
const noSnapshot, sharedSequence = 0, 1

// translate writes what is still lacking for a snapshot, whose rows are those at another, later one if nothing has changed since.
func (u *update) translate(ctx context.Context, point catalog.Point, at int64) (*snapshot, error) {
	shape, err := u.reading.ShapeAt(at)
	if err != nil {
		return nil, err
	}
	s := &snapshot{time: point.Time, translated: time.Now(), view: u.view}
	for _, group := range u.reading.Groups() {
		manifests, err := u.manifestsOf(ctx, group, shape, at)
		if err != nil {
			return nil, err
		}
		s.manifests = append(s.manifests, manifests...)
	}
	inlined, err := u.reading.Inlined(ctx, shape, at)
	if err != nil {
		return nil, err
	}
	manifests, err := u.writeManifests(ctx, inlined)
	if err != nil {
		return nil, err
	}
	s.manifests = append(s.manifests, manifests...)
	listed := make([]ice.ManifestFile, len(s.manifests))
	for i, m := range s.manifests {
		listed[i] = m.ManifestFile
	}
	s.Snapshot = translate.Snapshot{
		ID: point.ID, Sequence: point.ID, Millis: point.Time.UnixMilli(), SchemaID: u.folder.metadata.AddSchema(shape),
		Summary: translate.Summary("overwrite", point.ID, listed),
	}
	if known := u.folder.snapshots[point.ID]; known != nil && known.ManifestList != "" && slices.Equal(known.manifests, s.manifests) {
		s.ManifestList = known.ManifestList
		return s, nil
	}
	s.ManifestList = fmt.Sprintf("%ssnap-%d-%s.avro", u.folder.dir(), point.ID, uuid.NewString())
	return s, s.WriteList(ctx, u.lake.Storage, listed)
}

func (u *update) manifestsOf(ctx context.Context, group *translate.Group, shape *translate.Shape, at int64) ([]*manifest, error) {
	known := slices.DeleteFunc(u.folder.groups[group], func(g groupManifests) bool { return g.revision != group.Revision })
	u.folder.groups[group] = known
	for _, g := range known {
		if g.shape == shape && g.Covers(at) {
			return g.manifests, nil
		}
	}
	files, span, err := u.reading.Files(ctx, group, shape, at)
	if err != nil {
		return nil, err
	}
	if err := u.refuseCopies(files); err != nil {
		return nil, err
	}
	manifests, err := u.writeManifests(ctx, files)
	if err != nil {
		return nil, err
	}
	u.folder.groups[group] = append(known, groupManifests{span, group.Revision, shape, manifests})
	return manifests, nil
}

func (u *update) refuseCopies(files []*translate.File) error {
	at := slices.IndexFunc(files, (*translate.File).IsCopied)
	if at < 0 || u.server.options.AllowCopies {
		return nil
	}
	what := "the columns"
	if column := files[at].Obstacle.Column; column != "" {
		what = fmt.Sprintf("column %q", column)
	}
	return problem.New("Iceberg would not read %s of %s as the lake does", what, files[at].Source.Path).
		Hint("start the server with --allow-copies to have such files copied").Kind(translate.ErrInexpressible)
}

func (u *update) writeManifests(ctx context.Context, files []*translate.File) ([]*manifest, error) {
	if err := u.folder.keepAlive(ctx, u.lake); err != nil {
		return nil, err
	}
	for _, f := range files {
		if err := u.writeFile(ctx, f); err != nil {
			return nil, err
		}
	}
	planned, err := u.reading.Manifests(ctx, &u.folder.metadata, files)
	if err != nil {
		return nil, err
	}
	manifests := make([]*manifest, len(planned))
	for i, m := range planned {
		key := m.Key()
		if u.folder.manifests[key] == nil {
			written, err := m.Write(ctx, u.lake.Storage, u.folder.dir(), noSnapshot, sharedSequence)
			if err != nil {
				return nil, err
			}
			u.folder.manifests[key] = &manifest{written, m.Paths()}
		}
		manifests[i] = u.folder.manifests[key]
	}
	return manifests, nil
}

// writeFile sets what the manifests list for a file.
func (u *update) writeFile(ctx context.Context, f *translate.File) (err error) {
	if f.IsCopied() {
		f.Data, err = u.reuseOr(ctx, u.reading.WriteData, f, f.Key)
		return err
	}
	if f.Data, err = u.reading.WriteData(ctx, f, ""); err != nil {
		return err
	}
	f.Data.Sequence = sharedSequence
	u.folder.need(f.Source)
	if f.DeleteKey != "" {
		f.Deletes, err = u.reuseOr(ctx, u.reading.WriteDeletes, f, f.DeleteKey)
	}
	return err
}

func (u *update) reuseOr(ctx context.Context, write translate.Write, f *translate.File, key string) (translate.Listed, error) {
	if file, known := u.folder.files[key]; known {
		return file, nil
	}
	if err := u.folder.keepAlive(ctx, u.lake); err != nil {
		return translate.Listed{}, err
	}
	file, err := write(ctx, f, u.folder.dir())
	file.Sequence = sharedSequence
	if err == nil {
		u.folder.files[key] = file
	}
	return file, err
}
