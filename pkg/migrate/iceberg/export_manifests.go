package iceberg

import (
	"bytes"
	"context"
	"slices"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// entriesPerManifest keeps a manifest to a few megabytes.
const entriesPerManifest = 10_000

// writeManifests lists every file afresh. One that is not known to lie in one partition goes under the unpartitioned spec.
func (x *exporter) writeManifests(ctx context.Context, m *writtenMetadata, snapshot int64, files map[string]exportedFile) ([]ice.ManifestFile, error) {
	type group struct {
		spec    int
		content ice.ManifestContent
	}
	entries := map[group][]ice.ManifestEntry{}
	for _, f := range x.files {
		specID := m.SpecID
		partition, known := x.partitionOf(f, m.Specs[specID])
		if !known {
			specID = 0
		}
		for content, key := range map[ice.ManifestContent]string{ice.ManifestContentData: f.key, ice.ManifestContentDeletes: f.deleteKey} {
			file, exists := files[key]
			if !exists {
				continue
			}
			builder, err := ice.NewDataFileBuilder(m.Specs[specID], ice.ManifestEntryContent(content), file.Path, ice.ParquetFile, partition, nil, nil, file.Rows, file.Size)
			if err != nil {
				return nil, err
			}
			if target := map[int][]byte{deletePathField: []byte(f.source.Path)}; content == ice.ManifestContentDeletes {
				builder.LowerBoundValues(target).UpperBoundValues(target)
			} else {
				x.addMetrics(builder, f.footer)
			}
			g := group{specID, content}
			entries[g] = append(entries[g], ice.NewManifestEntry(ice.EntryStatusADDED, &file.Snapshot, &file.Sequence, &file.Sequence, builder.Build()))
		}
	}
	var manifests []ice.ManifestFile
	for g, all := range entries {
		for some := range slices.Chunk(all, entriesPerManifest) {
			manifest, err := x.writeManifest(ctx, m.Specs[g.spec], g.content, snapshot, some)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, manifest)
		}
	}
	return manifests, nil
}

func (x *exporter) writeManifest(ctx context.Context, spec ice.PartitionSpec, content ice.ManifestContent, snapshot int64, entries []ice.ManifestEntry) (ice.ManifestFile, error) {
	var out bytes.Buffer
	w, err := ice.NewManifestWriter(2, &out, spec, x.schema, snapshot, ice.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		add := w.Existing
		if entry.SnapshotID() == snapshot {
			add = w.Add
		}
		if err := add(entry); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	path := x.report.Location + "/metadata/" + uuid.NewString() + "-m0.avro"
	if err := x.put(ctx, path, out.Bytes()); err != nil {
		return nil, err
	}
	return w.ToManifestFile(path, int64(out.Len()), ice.WithManifestFileContent(content))
}
