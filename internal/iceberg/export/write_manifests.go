package export

import (
	"bytes"
	"context"
	"database/sql"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
)

// entriesPerManifest keeps a manifest to a few megabytes.
const entriesPerManifest = 10_000

// writeManifests lists every file afresh. One that is not known to lie in one partition goes under the unpartitioned spec.
func (x *exporter) writeManifests(
	ctx context.Context, m *writtenMetadata, snapshot int64, files map[string]exportedFile,
) ([]ice.ManifestFile, error) {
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
			builder, err := ice.NewDataFileBuilder(m.Specs[specID], ice.ManifestEntryContent(content),
				file.Path, ice.ParquetFile, partition, nil, nil, file.Rows, file.Size)
			if err != nil {
				return nil, err
			}
			if content == ice.ManifestContentDeletes {
				target := map[int][]byte{metadata.DeletePathField: []byte(f.source.Path)}
				builder.LowerBoundValues(target).UpperBoundValues(target)
			} else {
				x.addMetrics(builder, f.footer)
			}
			g := group{specID, content}
			entry := ice.NewManifestEntry(ice.EntryStatusADDED, &file.Snapshot, &file.Sequence, &file.Sequence, builder.Build())
			entries[g] = append(entries[g], entry)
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

func (x *exporter) writeManifest(
	ctx context.Context, spec ice.PartitionSpec, content ice.ManifestContent, snapshot int64, entries []ice.ManifestEntry,
) (ice.ManifestFile, error) {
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
	manifest, err := w.ToManifestFile(path, int64(out.Len()), ice.WithManifestFileContent(content))
	if err != nil {
		return nil, err
	}
	return withEmptyBounds(manifest), nil
}

// withEmptyBounds keeps the bound of an empty text from being written as NULL, for which filtered reads skip the whole manifest.
func withEmptyBounds(m ice.ManifestFile) ice.ManifestFile {
	summaries := m.Partitions()
	for _, summary := range summaries {
		for _, bound := range []*[]byte{summary.LowerBound, summary.UpperBound} {
			if bound != nil && *bound == nil {
				*bound = []byte{}
			}
		}
	}
	return ice.NewManifestFile(m.Version(), m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), m.MinSequenceNum()).Partitions(summaries).
		AddedFiles(m.AddedDataFiles()).AddedRows(m.AddedRows()).ExistingFiles(m.ExistingDataFiles()).ExistingRows(m.ExistingRows()).Build()
}

// addMetrics gives a manifest's entry the statistics of the file's top-level columns.
func (x *exporter) addMetrics(entry *ice.DataFileBuilder, meta *footer.Footer) {
	sizes, values, nulls := map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, f := range meta.Fields {
		id := int(f.ID.V)
		kind, known := x.schema.FindTypeByID(id)
		if !known || f.Stats == nil {
			continue
		}
		sizes[id], values[id] = f.Stats.Size, meta.Rows
		if f.Stats.Nulls.Valid {
			nulls[id] = f.Stats.Nulls.V
		}
		if low, high := literal(f.Stats.Min, kind), literal(f.Stats.Max, kind); low != nil && high != nil {
			from, errLow := signedZero(low, -1).MarshalBinary()
			to, errHigh := signedZero(high, +1).MarshalBinary()
			if errLow == nil && errHigh == nil {
				lower[id], upper[id] = from, to
			}
		}
	}
	entry.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).LowerBoundValues(lower).UpperBoundValues(upper)
}

// signedZero gives a bound of zero the sign that covers both zeros. Iceberg orders them, and Parquet does not.
func signedZero(bound ice.Literal, sign float64) ice.Literal {
	switch bound.Any() {
	case float32(0):
		return ice.NewLiteral(float32(math.Copysign(0, sign)))
	case float64(0):
		return ice.NewLiteral(math.Copysign(0, sign))
	}
	return bound
}

// literal reads a footer's bound as a value of an Iceberg type, or returns nil.
func literal(bound sql.NullString, kind ice.Type) ice.Literal {
	if !catalog.StorableBound(bound).Valid {
		return nil
	}
	text := bound.String
	switch kind.(type) {
	case ice.BooleanType:
		text = strconv.FormatBool(text == "1")
	case ice.TimestampType, ice.TimestampTzType:
		t, err := time.Parse(time.DateTime, strings.TrimSuffix(text, "+00"))
		if err != nil {
			return nil
		}
		return ice.NewLiteral(ice.Timestamp(t.UnixMicro()))
	}
	value, err := ice.NewLiteral(text).To(kind)
	if err != nil {
		return nil
	}
	return value
}
