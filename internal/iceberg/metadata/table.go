// Package metadata reads an Iceberg table's metadata file, for the importer and the exporter.
package metadata

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// Table is a table's metadata file, in format versions 1 to 3.
type Table struct {
	FormatVersion int        `json:"format-version"`
	UUID          string     `json:"table-uuid"`
	Location      string     `json:"location"`
	LastUpdated   int64      `json:"last-updated-ms"`
	LastColumnID  int64      `json:"last-column-id"`
	Properties    Properties `json:"properties"`

	Schemas     []Schema    `json:"schemas"`
	SchemaID    *int        `json:"current-schema-id"`
	Specs       []Spec      `json:"partition-specs"`
	SpecID      int         `json:"default-spec-id"`
	SortOrders  []SortOrder `json:"sort-orders"`
	SortOrderID int         `json:"default-sort-order-id"`

	Snapshots  []Snapshot     `json:"snapshots"`
	SnapshotID *int64         `json:"current-snapshot-id"`
	Refs       map[string]Ref `json:"refs"`
	Log        []LogEntry     `json:"snapshot-log"`

	Text []byte `json:"-"` // the JSON as it was read

	// Format 1 may have only these in place of the lists.
	OnlySchema *Schema     `json:"schema"`
	OnlySpec   []SpecField `json:"partition-spec"`
}

type Snapshot struct {
	ID           int64      `json:"snapshot-id"`
	Parent       *int64     `json:"parent-snapshot-id"`
	Millis       int64      `json:"timestamp-ms"`
	SchemaID     *int       `json:"schema-id"`
	ManifestList string     `json:"manifest-list"`
	Manifests    []string   `json:"manifests"` // format 1, in place of a list
	Summary      Properties `json:"summary"`
	KeyID        string     `json:"key-id"`

	Time time.Time `json:"-"` // see [Table.SetTimes]
}

// LogEntry says when a snapshot became the current one.
type LogEntry struct {
	Snapshot int64 `json:"snapshot-id"`
	Millis   int64 `json:"timestamp-ms"`
}

// SetTimes gives each snapshot of the line the time at which readers first saw its rows. Time travel
// goes by the snapshot log: what was staged on a branch appears with the descendant that was published.
func (m *Table) SetTimes(ancestry []Snapshot) {
	logged := map[int64]int64{}
	for _, entry := range slices.Backward(m.Log) {
		logged[entry.Snapshot] = entry.Millis
	}
	var next time.Time // of the descendant, if the log dates it
	for i := range slices.Backward(ancestry) {
		s := &ancestry[i]
		millis, wasCurrent := logged[s.ID]
		withinLog := !next.IsZero() && s.Millis >= m.Log[0].Millis
		switch {
		case wasCurrent:
			s.Time = time.UnixMilli(millis).UTC()
			next = s.Time
		case withinLog:
			s.Time = next.Add(-time.Microsecond) // the lake's snapshots cannot share a time
			next = s.Time
		default:
			s.Time = time.UnixMilli(s.Millis).UTC()
		}
	}
}

// Properties should all be strings, and with some writers are not.
type Properties map[string]any

func (p Properties) Get(key string) string {
	text, _ := p[key].(string)
	return text
}

type Ref struct {
	Snapshot int64  `json:"snapshot-id"`
	Type     string `json:"type"`
}

// Corrupt is the error for a file of a table's metadata that makes no sense.
func Corrupt(path string, format string, args ...any) error {
	return problem.New("%s is corrupt: %s", path, fmt.Sprintf(format, args...)).
		Hint("restore the file, or name an earlier metadata file; if only old snapshots need it, pass %s", remedy.CurrentOnly)
}

// Read fetches and decodes a metadata file.
func Read(ctx context.Context, store *storage.Client, path string) (*Table, error) {
	data, err := foreign.ReadFile(ctx, store, path)
	if err != nil {
		return nil, err
	}
	return Decode(path, data)
}

// Decode reads a metadata file's bytes, which may be compressed.
func Decode(path string, data []byte) (*Table, error) {
	data, err := decompress(path, data)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

func decompress(path string, data []byte) ([]byte, error) {
	switch {
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}):
		r, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, Corrupt(path, "%v", err)
		}
		return foreign.ReadLimited(path, r, 0)
	case bytes.HasPrefix(data, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		r, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderMaxMemory(foreign.MaxFileSize))
		if err != nil {
			return nil, Corrupt(path, "%v", err)
		}
		defer r.Close()
		return foreign.ReadLimited(path, r, 0)
	}
	return data, nil
}

// Parse reads a metadata file's JSON. path is for messages.
func Parse(path string, data []byte) (*Table, error) {
	m := Table{Text: data}
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, problem.New("%s is not valid Iceberg metadata: %v", path, err).Because(err).
			Hint("name a table's folder, or one of its *.metadata.json files")
	}
	if m.FormatVersion > 3 {
		return nil, problem.New("%s has Iceberg format version %d, and lakectl reads versions 1 to 3", path, m.FormatVersion).
			Hint("install a newer lakectl")
	}
	if m.OnlySchema != nil && (m.SchemaID == nil || len(m.Schemas) == 0) {
		m.Schemas = append(m.Schemas, *m.OnlySchema)
		m.SchemaID = &m.OnlySchema.ID
	}
	if len(m.Specs) == 0 {
		m.Specs = []Spec{{ID: m.SpecID, Fields: m.OnlySpec}}
	}
	if m.FormatVersion < 1 || m.SchemaID == nil {
		return nil, problem.New("%s is not the metadata of an Iceberg table", path).
			Hint("name a table's folder, or one of its *.metadata.json files")
	}
	if main, ok := m.Refs["main"]; ok && m.SnapshotID == nil {
		m.SnapshotID = &main.Snapshot
	}
	if m.SnapshotID != nil && *m.SnapshotID == -1 {
		m.SnapshotID = nil
	}
	return &m, nil
}

// Ancestry returns the current snapshot and those of its ancestors that have not expired, oldest first.
func (m *Table) Ancestry(path string) ([]Snapshot, error) {
	byID := make(map[int64]Snapshot, len(m.Snapshots))
	for _, s := range m.Snapshots {
		if _, twice := byID[s.ID]; twice {
			return nil, Corrupt(path, "it lists snapshot %d twice", s.ID)
		}
		byID[s.ID] = s
	}
	var ancestry []Snapshot
	for id := m.SnapshotID; id != nil; id = ancestry[len(ancestry)-1].Parent {
		s, ok := byID[*id]
		switch {
		case !ok && ancestry == nil:
			return nil, Corrupt(path, "its current snapshot %d is not among its snapshots", *id)
		case !ok:
			slices.Reverse(ancestry)
			return ancestry, nil
		case len(ancestry) == len(byID):
			return nil, Corrupt(path, "the parents of its snapshots form a cycle")
		}
		ancestry = append(ancestry, s)
	}
	slices.Reverse(ancestry)
	return ancestry, nil
}
