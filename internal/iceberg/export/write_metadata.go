package export

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const (
	ownerProperty   = "lakectl.table"
	snapshotSummary = "lakectl.snapshot-id"
)

// previousExport is an earlier export. Its JSON lies beside each snapshot's manifest list, and lets the next run reuse the files.
type previousExport struct {
	Definition string                  `json:"definition"`
	Files      map[string]exportedFile `json:"files"`

	version int // of the metadata file; 0 if there is none
	meta    writtenMetadata
}

type exportedFile struct {
	Path     string `json:"path"`
	Rows     int64  `json:"rows"`
	Size     int64  `json:"size"`
	Snapshot int64  `json:"snapshot"`
	Sequence int64  `json:"sequence"`
}

// writtenMetadata is a metadata file of format 2, as this package writes it.
type writtenMetadata struct {
	FormatVersion   int                     `json:"format-version"`
	UUID            string                  `json:"table-uuid"`
	Location        string                  `json:"location"`
	Sequence        int64                   `json:"last-sequence-number"`
	Updated         int64                   `json:"last-updated-ms"`
	LastColumnID    int                     `json:"last-column-id"`
	Schemas         []*ice.Schema           `json:"schemas"`
	SchemaID        int                     `json:"current-schema-id"`
	Specs           []ice.PartitionSpec     `json:"partition-specs"`
	SpecID          int                     `json:"default-spec-id"`
	LastPartitionID int                     `json:"last-partition-id"`
	SortOrders      json.RawMessage         `json:"sort-orders"`
	SortOrderID     int                     `json:"default-sort-order-id"`
	Properties      map[string]string       `json:"properties"`
	SnapshotID      int64                   `json:"current-snapshot-id"`
	Snapshots       []json.RawMessage       `json:"snapshots"`
	SnapshotLog     []json.RawMessage       `json:"snapshot-log"`
	Refs            map[string]metadata.Ref `json:"refs"`
}

func (x *exporter) sidecar(snapshot int64) string {
	return fmt.Sprintf("%s/metadata/lakectl-%d.json", x.report.Location, snapshot)
}

// evolve makes the table's schema and spec current, adding them unless they are already.
func (x *exporter) evolve(m *writtenMetadata) error {
	if m.UUID == "" {
		*m = writtenMetadata{
			FormatVersion: 2, UUID: uuid.NewString(), Specs: []ice.PartitionSpec{ice.NewPartitionSpec()}, LastPartitionID: 999,
			SortOrders: json.RawMessage(`[{"order-id": 0, "fields": []}]`), Refs: map[string]metadata.Ref{},
			// With gc off, Iceberg's own maintenance refuses to delete files, which are the lake's.
			Properties: map[string]string{"gc.enabled": "false"},
		}
	}
	m.Properties["comment"] = x.comments[catalog.WholeTable]
	if m.Properties["comment"] == "" {
		delete(m.Properties, "comment")
	}
	m.SchemaID = slices.IndexFunc(m.Schemas, x.schema.Equals)
	if m.SchemaID < 0 {
		m.SchemaID = len(m.Schemas)
		m.Schemas = append(m.Schemas, x.schema)
	}
	x.schema.ID = m.SchemaID
	m.Location = x.report.Location
	m.LastColumnID = max(m.LastColumnID, x.schema.HighestFieldID())
	m.Properties[ownerProperty] = x.owner(x.table.ID)
	return x.evolveSpec(m)
}

func (x *exporter) write(ctx context.Context) error {
	m := x.previous.meta
	hasParent := m.UUID != ""
	if err := x.evolve(&m); err != nil {
		return err
	}
	m.Sequence++
	m.Updated = max(time.Now().UnixMilli(), m.Updated+1)
	id := rand.Int64()
	files, err := x.writeFiles(ctx, exportedFile{Snapshot: id, Sequence: m.Sequence})
	if err != nil {
		return err
	}
	dropsFiles := hasParent && x.previous.Files == nil
	for key := range x.previous.Files {
		dropsFiles = dropsFiles || files[key].Path == ""
	}
	operation := "append"
	if dropsFiles || x.report.DeleteFiles > 0 {
		operation = "overwrite"
	}
	list := fmt.Sprintf("%s/metadata/snap-%d.avro", x.report.Location, id)
	added := record{
		"snapshot-id": id, "sequence-number": m.Sequence, "timestamp-ms": m.Updated, "manifest-list": list, "schema-id": m.SchemaID,
		"summary": x.summary(operation, files),
	}
	var parent *int64
	if hasParent {
		parent = new(m.SnapshotID)
		added["parent-snapshot-id"] = m.SnapshotID
	}
	manifests, err := x.writeManifests(ctx, &m, id, files)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := ice.WriteManifestList(2, &out, id, parent, &m.Sequence, 0, manifests); err != nil {
		return err
	}
	snapshot, _ := json.Marshal(added) // numbers and strings cannot fail
	m.SnapshotID = id
	m.Snapshots = append(m.Snapshots, snapshot)
	m.Refs["main"] = metadata.Ref{Snapshot: id, Type: "branch"}
	m.SnapshotLog = append(m.SnapshotLog, fmt.Appendf(nil, `{"snapshot-id": %d, "timestamp-ms": %d}`, id, m.Updated))
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	sidecar, _ := json.Marshal(previousExport{Definition: x.definition(), Files: files})
	if err := errors.Join(x.put(ctx, list, out.Bytes()), x.put(ctx, x.sidecar(id), sidecar)); err != nil {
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

func (x *exporter) summary(operation string, files map[string]exportedFile) map[string]string {
	totals := map[string]int64{
		snapshotSummary:          x.snapshot,
		"total-data-files":       int64(len(x.files)),
		"total-delete-files":     int64(len(files) - len(x.files)),
		"total-records":          0,
		"total-position-deletes": 0,
		"total-equality-deletes": 0,
	}
	for _, f := range x.files {
		totals["total-records"] += files[f.key].Rows
		totals["total-position-deletes"] += files[f.deleteKey].Rows
	}
	summary := map[string]string{"operation": operation}
	for key, total := range totals {
		summary[key] = strconv.FormatInt(total, 10)
	}
	return summary
}

func (x *exporter) put(ctx context.Context, path string, content []byte) error {
	_, err := x.session.Storage.Put(ctx, path, bytes.NewReader(content), storage.Condition{})
	return err
}

// record is a JSON object.
type record = map[string]any
