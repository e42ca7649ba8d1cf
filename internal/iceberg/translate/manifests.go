package translate

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/storage"
)

// entriesPerManifest keeps a manifest to a few megabytes.
const entriesPerManifest = 10_000

// Manifest is one that is yet to be written. It lists data files or their deletes, under one partition spec.
type Manifest struct {
	content ice.ManifestContent
	spec    ice.PartitionSpec
	entries []entry
}

type entry struct {
	file      *File
	listed    Listed
	partition []any
}

// Manifests divides files of one shape, whose Data and Deletes are set. It adds the specs that they need to the table.
func (r *Reading) Manifests(ctx context.Context, table *Metadata, files []*File) ([]Manifest, error) {
	if err := r.examineCopies(ctx, files); err != nil {
		return nil, err
	}
	var specs [][]metadata.SpecField
	var data, deletes [][]entry
	for _, f := range files {
		fields, partition := r.partitionOf(f)
		at := slices.IndexFunc(specs, func(known []metadata.SpecField) bool { return slices.EqualFunc(known, fields, sameField) })
		if at < 0 {
			at = len(specs)
			specs, data, deletes = append(specs, fields), append(data, nil), append(deletes, nil)
		}
		data[at] = append(data[at], entry{f, f.Data, partition})
		if f.DeleteKey != "" {
			deletes[at] = append(deletes[at], entry{f, f.Deletes, partition})
		}
	}
	var manifests []Manifest
	for i, fields := range specs {
		spec, err := table.addSpec(fields)
		if err != nil {
			return nil, err
		}
		for some := range slices.Chunk(data[i], entriesPerManifest) {
			manifests = append(manifests, Manifest{ice.ManifestContentData, spec, some})
		}
		for some := range slices.Chunk(deletes[i], entriesPerManifest) {
			manifests = append(manifests, Manifest{ice.ManifestContentDeletes, spec, some})
		}
	}
	return manifests, nil
}

func sameField(a, b metadata.SpecField) bool {
	return a.SourceID == b.SourceID && a.Transform == b.Transform
}

// examineCopies reads their footers, since a manifest describes the copy and not its source.
func (r *Reading) examineCopies(ctx context.Context, files []*File) error {
	copies := slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return !f.IsCopied() })
	footers := make([]*footer.Footer, len(copies))
	err := foreign.Each(ctx, r.lake.DataPath(), len(copies), func(ctx context.Context, i int) (err error) {
		footers[i], err = footer.Read(ctx, r.lake.Storage, copies[i].Data.Path)
		return err
	})
	if err != nil {
		return err
	}
	for i, f := range copies {
		f.stored = r.condense(footers[i])
		f.fit = f.shape.fitOfFields(f.stored.layout.fields)
	}
	return nil
}

// Paths returns those of the files that the manifest lists.
func (m Manifest) Paths() []string {
	paths := make([]string, len(m.entries))
	for i, e := range m.entries {
		paths[i] = e.listed.Path
	}
	return paths
}

// Key is the same for two manifests if the one can stand for the other.
func (m Manifest) Key() string {
	digest := sha256.New()
	spec, _ := json.Marshal(m.spec) // built from valid transforms
	fmt.Fprintln(digest, m.content, string(spec), m.spec.PartitionType(m.entries[0].file.shape.Schema))
	for _, e := range m.entries {
		fmt.Fprintf(digest, "%q %d %s %v\n", e.listed.Path, e.listed.Size, e.file.fit.digest, e.partition)
	}
	return string(digest.Sum(nil))
}

// Write puts the manifest into a folder. The files that the given snapshot has added are marked so.
func (m Manifest) Write(ctx context.Context, store *storage.Client, dir string, snapshot, sequence int64) (ice.ManifestFile, error) {
	var out bytes.Buffer
	w, err := ice.NewManifestWriter(2, &out, m.spec, m.entries[0].file.shape.Schema, snapshot, ice.WithManifestWriterContent(m.content))
	if err != nil {
		return nil, err
	}
	for _, e := range m.entries {
		described, err := m.describe(e)
		if err != nil {
			return nil, err
		}
		add := w.Existing
		if e.listed.Snapshot == snapshot {
			add = w.Add
		}
		if err := add(described); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	path := dir + uuid.NewString() + "-m0.avro"
	if _, err := store.Put(ctx, path, bytes.NewReader(out.Bytes()), storage.Condition{}); err != nil {
		return nil, err
	}
	written, err := w.ToManifestFile(path, int64(out.Len()), ice.WithManifestFileContent(m.content))
	if err != nil {
		return nil, err
	}
	return settled(written, sequence), nil
}

func (m Manifest) describe(e entry) (ice.ManifestEntry, error) {
	partition := make(map[int]any, len(e.partition))
	for i, value := range e.partition {
		partition[m.spec.Field(i).FieldID] = value
	}
	builder, err := ice.NewDataFileBuilder(m.spec, ice.ManifestEntryContent(m.content),
		e.listed.Path, ice.ParquetFile, partition, nil, nil, e.listed.Rows, e.listed.Size)
	if err != nil {
		return nil, err
	}
	if m.content == ice.ManifestContentDeletes {
		target := map[int][]byte{metadata.DeletePathField: []byte(e.file.Source.Path)}
		builder.LowerBoundValues(target).UpperBoundValues(target)
	} else {
		e.file.addMetrics(builder)
	}
	return ice.NewManifestEntry(ice.EntryStatusADDED, &e.listed.Snapshot, &e.listed.Sequence, &e.listed.Sequence, builder.Build()), nil
}

// settled gives a manifest its sequence number, so that any snapshot may list it. It also keeps the
// bound of an empty text from being written as NULL, for which filtered reads skip the whole manifest.
func settled(m ice.ManifestFile, sequence int64) ice.ManifestFile {
	summaries := m.Partitions()
	for _, summary := range summaries {
		for _, bound := range []*[]byte{summary.LowerBound, summary.UpperBound} {
			if bound != nil && *bound == nil {
				*bound = []byte{}
			}
		}
	}
	return ice.NewManifestFile(m.Version(), m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(sequence, m.MinSequenceNum()).Partitions(summaries).
		AddedFiles(m.AddedDataFiles()).AddedRows(m.AddedRows()).ExistingFiles(m.ExistingDataFiles()).ExistingRows(m.ExistingRows()).Build()
}

// WriteList writes the manifest list that a snapshot names.
func (s Snapshot) WriteList(ctx context.Context, store *storage.Client, manifests []ice.ManifestFile) error {
	var out bytes.Buffer
	if err := ice.WriteManifestList(2, &out, s.ID, s.Parent, &s.Sequence, 0, manifests); err != nil {
		return err
	}
	_, err := store.Put(ctx, s.ManifestList, bytes.NewReader(out.Bytes()), storage.Condition{})
	return err
}
