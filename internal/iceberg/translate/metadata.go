package translate

import (
	"encoding/json"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
)

// SnapshotProperty is the key under which a snapshot's summary has the lake's snapshot.
const SnapshotProperty = "lakectl.snapshot-id"

// Metadata is a table's metadata file. Its manifests have format 2, which a table of format 3 may have too.
type Metadata struct {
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
	Snapshots       []Snapshot              `json:"snapshots"`
	SnapshotLog     []metadata.LogEntry     `json:"snapshot-log"`
	Refs            map[string]metadata.Ref `json:"refs"`
	NextRowID       *int64                  `json:"next-row-id,omitempty"`
}

// Snapshot is an entry in [Metadata].
type Snapshot struct {
	ID           int64             `json:"snapshot-id"`
	Parent       *int64            `json:"parent-snapshot-id,omitempty"`
	Sequence     int64             `json:"sequence-number"`
	Millis       int64             `json:"timestamp-ms"`
	ManifestList string            `json:"manifest-list"`
	SchemaID     int               `json:"schema-id"`
	Summary      map[string]string `json:"summary"`
	// Format 3 has a commit to a catalog say which row ids its snapshot gives out.
	FirstRowID *int64 `json:"first-row-id,omitempty"`
	AddedRows  *int64 `json:"added-rows,omitempty"`
}

// NewMetadata returns that of a table without a schema or a snapshot.
func NewMetadata(uuid string) Metadata {
	return Metadata{
		UUID: uuid, Specs: []ice.PartitionSpec{ice.NewPartitionSpec()}, LastPartitionID: 999,
		SortOrders: json.RawMessage(`[{"order-id": 0, "fields": []}]`), Refs: map[string]metadata.Ref{},
		// With gc off, Iceberg's own maintenance refuses to delete files, which are the lake's.
		Properties: map[string]string{"gc.enabled": "false"},
	}
}

// Evolve makes a shape the current one.
func (m *Metadata) Evolve(s *Shape) (err error) {
	var names []byte
	if len(s.names) > 0 {
		names, _ = json.Marshal(s.names) // numbers and strings cannot fail
	}
	for key, value := range map[string]string{"comment": s.comments[catalog.WholeTable], "schema.name-mapping.default": string(names)} {
		m.Properties[key] = value
		if value == "" {
			delete(m.Properties, key)
		}
	}
	m.SchemaID = m.AddSchema(s)
	spec, err := m.addSpec(s.fields)
	m.SpecID = spec.ID()
	return err
}

// AddSchema returns the id of a shape's schema, which it adds unless the table has it.
func (m *Metadata) AddSchema(s *Shape) int {
	id := slices.IndexFunc(m.Schemas, s.Schema.Equals)
	if id < 0 {
		id = len(m.Schemas)
		m.Schemas = append(m.Schemas, ice.NewSchema(id, s.Schema.Fields()...))
	}
	m.LastColumnID = max(m.LastColumnID, s.Schema.HighestFieldID())
	m.FormatVersion = max(m.FormatVersion, s.formatVersion())
	if m.FormatVersion > 2 {
		m.NextRowID = new(int64(0))
	}
	return id
}

// addSpec returns the spec of some fields, which it adds unless the table has it. A field keeps the id that it has in any earlier spec.
func (m *Metadata) addSpec(wanted []metadata.SpecField) (ice.PartitionSpec, error) {
	type key struct {
		source    int
		transform string
	}
	ids := map[key]int{}
	for _, s := range m.Specs {
		for i := range s.NumFields() {
			f := s.Field(i)
			ids[key{f.SourceIDs[0], f.Transform.String()}] = f.FieldID
			m.LastPartitionID = max(m.LastPartitionID, f.FieldID)
		}
	}
	fields := make([]ice.PartitionField, len(wanted))
	for i, f := range wanted {
		transform, err := ice.ParseTransform(f.Transform)
		if err != nil {
			return ice.PartitionSpec{}, err
		}
		id, known := ids[key{int(f.SourceID), transform.String()}]
		if !known {
			m.LastPartitionID++
			id = m.LastPartitionID
		}
		fields[i] = ice.PartitionField{SourceIDs: []int{int(f.SourceID)}, FieldID: id, Name: f.Name, Transform: transform}
	}
	id := slices.IndexFunc(m.Specs, func(s ice.PartitionSpec) bool { return s.Equals(ice.NewPartitionSpecID(s.ID(), fields...)) })
	if id < 0 {
		id = len(m.Specs)
		m.Specs = append(m.Specs, ice.NewPartitionSpecID(id, fields...))
	}
	return m.Specs[id], nil
}

// Summary is that of a snapshot with these manifests, which shows the given one of the lake.
func Summary(operation string, snapshot int64, manifests []ice.ManifestFile) map[string]string {
	files, rows := map[ice.ManifestContent]int64{}, map[ice.ManifestContent]int64{}
	for _, m := range manifests {
		files[m.ManifestContent()] += int64(m.AddedDataFiles() + m.ExistingDataFiles())
		rows[m.ManifestContent()] += m.AddedRows() + m.ExistingRows()
	}
	summary := map[string]string{"operation": operation}
	for key, total := range map[string]int64{
		SnapshotProperty:         snapshot,
		"total-data-files":       files[ice.ManifestContentData],
		"total-delete-files":     files[ice.ManifestContentDeletes],
		"total-records":          rows[ice.ManifestContentData],
		"total-position-deletes": rows[ice.ManifestContentDeletes],
		"total-equality-deletes": 0,
	} {
		summary[key] = strconv.FormatInt(total, 10)
	}
	return summary
}
