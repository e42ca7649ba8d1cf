package iceberg

import (
	"context"
	"strconv"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/lakectl/lakectl/internal/iceberg/metadata"
)

// Manifests are decoded from their Avro alone. Many real ones lack the header
// keys that stricter readers demand, and most of each record is not needed.

// manifestFile is a record of a manifest list.
type manifestFile struct {
	Path     string `avro:"manifest_path"`
	Length   int64  `avro:"manifest_length"`
	SpecID   int    `avro:"partition_spec_id"`
	Sequence int64  `avro:"sequence_number"`
	// Writers name the counts in two ways.
	Added        int64 `avro:"added_files_count"`
	AddedData    int64 `avro:"added_data_files_count"`
	Existing     int64 `avro:"existing_files_count"`
	ExistingData int64 `avro:"existing_data_files_count"`
}

// unlisted is the SpecID of a manifest that its snapshot names directly.
const unlisted = -1

const (
	statusDeleted = 2

	contentData, contentPositions, contentEquality = 0, 1, 2
)

// entry is a record of a manifest.
type entry struct {
	Status   int    `avro:"status"`
	Sequence *int64 `avro:"sequence_number"`
	File     struct {
		Content   int            `avro:"content"`
		Path      string         `avro:"file_path"`
		Format    string         `avro:"file_format"`
		Partition map[string]any `avro:"partition"`
		Rows      int64          `avro:"record_count"`
		NaNs      []struct {
			Column int64 `avro:"key"`
			Count  int64 `avro:"value"`
		} `avro:"nan_value_counts"`
		Key      []byte  `avro:"key_metadata"`
		Equality []int64 `avro:"equality_ids"`
		Target   string  `avro:"referenced_data_file"`
		Offset   int64   `avro:"content_offset"`
		Length   int64   `avro:"content_size_in_bytes"`
	} `avro:"data_file"`

	spec  int
	tuple []any
}

func (t *table) readList(ctx context.Context, s metadata.Snapshot) ([]manifestFile, error) {
	var manifests []manifestFile
	if s.ManifestList == "" {
		if s.Manifests == nil {
			return nil, metadata.Corrupt(t.path, "snapshot %d has no manifest list", s.ID)
		}
		for _, path := range s.Manifests {
			manifests = append(manifests, manifestFile{Path: path, SpecID: unlisted})
		}
		return manifests, nil
	}
	path, err := t.paths.locate(s.ManifestList)
	if err != nil {
		return nil, err
	}
	err = readAvro(ctx, t, path, func(*ocf.Reader, int) {}, func(m *manifestFile) error {
		if m.Path == "" {
			return metadata.Corrupt(path, "it is not a manifest list")
		}
		manifests = append(manifests, *m)
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Avro cannot tell a file that was cut after its header from an empty one.
	files, _ := strconv.Atoi(s.Summary.Get("total-data-files"))
	if manifests == nil && files > 0 && s.Summary.Get("deleted-data-files") == "" {
		return nil, metadata.Corrupt(path, "it lists no manifest, and its snapshot has %d data files", files)
	}
	return manifests, nil
}

// readManifest calls each for the entries that are live. The entry is valid only during the call.
func (t *table) readManifest(ctx context.Context, m manifestFile, each func(*entry) error) error {
	path, err := t.paths.locate(m.Path)
	if err != nil {
		return err
	}
	var names []string
	var size, live int64
	header := func(reader *ocf.Reader, length int) {
		size = int64(length)
		if m.SpecID == unlisted {
			m.SpecID, _ = strconv.Atoi(string(reader.Metadata()["partition-spec-id"])) // the oldest writers knew only spec 0
		}
		if p := t.specs[m.SpecID]; p == nil || len(p.Fields) > 0 {
			names = partitionNames(reader.Schema())
		}
	}
	err = readAvro(ctx, t, path, header, func(e *entry) error {
		switch {
		case e.File.Path == "" || e.Status < 0 || e.Status > statusDeleted:
			return metadata.Corrupt(path, "it is not a manifest")
		case e.Status == statusDeleted:
			return nil
		case e.File.Rows < 0:
			return metadata.Corrupt(path, "it gives %s %d rows", e.File.Path, e.File.Rows)
		case e.Sequence == nil:
			e.Sequence = &m.Sequence
		}
		live++
		e.spec = m.SpecID
		for _, name := range names {
			e.tuple = append(e.tuple, e.File.Partition[name])
		}
		return each(e)
	})
	if err != nil {
		return err
	}
	stated := m.Added + m.AddedData + m.Existing + m.ExistingData
	if size < m.Length && live < stated {
		return metadata.Corrupt(path, "it is cut short, with %d of its %d files", live, stated)
	}
	return nil
}

// partitionNames lists the fields of a manifest's partition tuple, which are in the order of its spec.
func partitionNames(s *avro.Schema) []string {
	fields := s.Root().Fields
	for _, step := range []string{"data_file", "partition"} {
		var inner []avro.SchemaField
		for _, f := range fields {
			if f.Name == step {
				inner = f.Type.Fields
			}
		}
		fields = inner
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}
