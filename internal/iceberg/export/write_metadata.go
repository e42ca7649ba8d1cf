package export

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/iceberg/translate"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const ownerProperty = "lakectl.table"

// previousExport is an earlier export. Its JSON lies beside each snapshot's manifest list, and lets the next run reuse the files.
type previousExport struct {
	Definition string                      `json:"definition"`
	Files      map[string]translate.Listed `json:"files"`

	version int // of the metadata file; 0 if there is none
	meta    translate.Metadata
}

func (x *exporter) sidecar(snapshot int64) string {
	return fmt.Sprintf("%s/metadata/lakectl-%d.json", x.report.Location, snapshot)
}

func (x *exporter) write(ctx context.Context) error {
	m := x.previous.meta
	added := translate.Snapshot{ID: rand.Int64(), Parent: new(m.SnapshotID)}
	if m.UUID == "" {
		m, added.Parent = translate.NewMetadata(uuid.NewString()), nil
	}
	if err := m.Evolve(x.shape); err != nil {
		return err
	}
	m.Location = x.report.Location
	m.Properties[ownerProperty] = x.owner(x.table.ID)
	m.Sequence++
	m.Updated = max(time.Now().UnixMilli(), m.Updated+1)
	added.Sequence, added.Millis, added.SchemaID = m.Sequence, m.Updated, m.SchemaID
	added.ManifestList = fmt.Sprintf("%s/metadata/snap-%d.avro", x.report.Location, added.ID)
	files, err := x.writeFiles(ctx, added)
	if err != nil {
		return err
	}
	manifests, err := x.writeManifests(ctx, &m, added)
	if err != nil {
		return err
	}
	added.Summary = translate.Summary(x.operation(files), x.snapshot, manifests)
	m.SnapshotID = added.ID
	m.Snapshots = append(m.Snapshots, added)
	m.Refs["main"] = metadata.Ref{Snapshot: added.ID, Type: "branch"}
	m.SnapshotLog = append(m.SnapshotLog, metadata.LogEntry{Snapshot: added.ID, Millis: m.Updated})
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	sidecar, _ := json.Marshal(previousExport{Definition: x.shape.Definition(), Files: files}) // numbers and strings cannot fail
	if err := errors.Join(added.WriteList(ctx, x.session.Storage, manifests), x.put(ctx, x.sidecar(added.ID), sidecar)); err != nil {
		return err
	}
	// The metadata file is the commit.
	_, err = x.session.Storage.Put(ctx, x.report.Metadata, bytes.NewReader(text), storage.Condition{IfAbsent: true})
	if errors.Is(err, storage.ErrConditionFailed) {
		return problem.New("another export has just written %s", x.report.Metadata).Hint("run again").Kind(problem.ErrBusy).Because(err)
	}
	if err != nil {
		return err
	}
	x.previous.meta = m
	return nil
}

// writeFiles writes the copies and delete files that the last export lacks, and returns every file by its key.
func (x *exporter) writeFiles(ctx context.Context, snapshot translate.Snapshot) (map[string]translate.Listed, error) {
	all := map[string]translate.Listed{}
	reuseOr := func(write translate.Write, f *translate.File, key string) (file translate.Listed, err error) {
		file, known := x.previous.Files[key]
		if !known {
			file, err = write(ctx, f, x.report.Location+"/data/")
			file.Snapshot, file.Sequence = snapshot.ID, snapshot.Sequence
		}
		all[key] = file
		return file, err
	}
	for _, f := range x.files {
		var err error
		if f.Data, err = reuseOr(x.reading.WriteData, f, f.Key); err != nil {
			return nil, err
		}
		if f.DeleteKey == "" {
			continue
		}
		if f.Deletes, err = reuseOr(x.reading.WriteDeletes, f, f.DeleteKey); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// writeManifests lists every file afresh.
func (x *exporter) writeManifests(ctx context.Context, m *translate.Metadata, snapshot translate.Snapshot) ([]ice.ManifestFile, error) {
	planned, err := x.reading.Manifests(ctx, m, x.files)
	if err != nil {
		return nil, err
	}
	written := make([]ice.ManifestFile, len(planned))
	for i, manifest := range planned {
		written[i], err = manifest.Write(ctx, x.session.Storage, x.report.Location+"/metadata/", snapshot.ID, snapshot.Sequence)
		if err != nil {
			return nil, err
		}
	}
	return written, nil
}

// operation is Iceberg's word for what a snapshot with these files does to the last one.
func (x *exporter) operation(files map[string]translate.Listed) string {
	dropsFiles := x.previous.meta.UUID != "" && x.previous.Files == nil
	for key := range x.previous.Files {
		dropsFiles = dropsFiles || files[key].Path == ""
	}
	if dropsFiles || x.report.DeleteFiles > 0 {
		return "overwrite"
	}
	return "append"
}

func (x *exporter) put(ctx context.Context, path string, content []byte) error {
	_, err := x.session.Storage.Put(ctx, path, bytes.NewReader(content), storage.Condition{})
	return err
}

// record is a JSON object.
type record = map[string]any
