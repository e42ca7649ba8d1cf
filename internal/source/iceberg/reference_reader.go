package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/avro/ocf"

	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
)

func (t *table) referenceReader() foreign.ReferenceReader {
	return foreign.ReferenceReader{
		Name: "iceberg_scan", Extensions: []string{"avro", "iceberg"}, Misreads: t.misread,
		From: func(ctx context.Context, conn *engine.Conn, scratch string) (string, error) {
			if err := t.checkScannable(ctx); err != nil {
				return "", err
			}
			if !t.paths.moved && len(t.paths.rewrites) == 0 && t.meta.FormatVersion > 1 {
				return "iceberg_scan(" + engine.Literal(t.path) + ")", nil
			}
			path, err := (&relocatedCopy{table: t, conn: conn, dir: scratch, files: fileIndex{}}).write(ctx)
			return "iceberg_scan(" + engine.Literal(path) + ")", err
		},
	}
}

// checkScannable keeps iceberg_scan from the tables on which it crashes the process.
func (t *table) checkScannable(ctx context.Context) error {
	current := t.ancestry[max(0, len(t.ancestry)-1):]
	contents, err := t.replay(ctx, current, make([]foreign.Version, len(current)))
	for _, c := range contents {
		if c.delete != nil && slices.ContainsFunc(c.delete.Keys, func(id int64) bool {
			_, found := foreign.Find(t.schemas[*t.meta.SchemaID], id)
			return !found
		}) {
			return errors.New("it cannot apply equality deletes on nested or dropped columns")
		}
	}
	return err
}

// relocatedCopy is a scratch copy of the current snapshot's metadata with every path
// replaced by where its file is now, and otherwise as it was. iceberg_scan's own
// way with moved tables misses deletes, and follows some paths to their old hosts.
type relocatedCopy struct {
	*table
	conn  *engine.Conn
	dir   string
	files fileIndex
	names int
}

type record = map[string]any

func (s *relocatedCopy) newPath(suffix string) string {
	s.names++
	return filepath.Join(s.dir, fmt.Sprint(s.names, suffix))
}

func (s *relocatedCopy) write(ctx context.Context) (string, error) {
	var meta record
	decoder := json.NewDecoder(bytes.NewReader(s.meta.Text))
	decoder.UseNumber()
	if err := decoder.Decode(&meta); err != nil {
		return "", err
	}
	if only, ok := meta["schema"].(record); ok && meta["schemas"] == nil { // iceberg_scan needs the newer spelling
		only["schema-id"] = *s.meta.SchemaID
		meta["schemas"], meta["current-schema-id"] = []any{only}, *s.meta.SchemaID
	}
	snapshots, _ := meta["snapshots"].([]any)
	for i, snapshot := range s.meta.Snapshots {
		if s.meta.SnapshotID == nil || snapshot.ID != *s.meta.SnapshotID || snapshot.ManifestList == "" {
			continue
		}
		relocate := func(manifests []record) error { return s.relocateManifests(ctx, manifests) }
		list, _, err := s.copyAvro(ctx, snapshot.ManifestList, relocate)
		if err != nil {
			return "", err
		}
		current := snapshots[i].(record)
		current["manifest-list"], meta["snapshots"] = list, []any{current}
		if current["schema-id"] == nil {
			current["schema-id"] = *s.meta.SchemaID
		}
	}
	text, err := json.Marshal(meta)
	if err != nil {
		return "", err
	}
	path := s.newPath(".metadata.json")
	return path, os.WriteFile(path, text, 0o600)
}

func (s *relocatedCopy) relocateManifests(ctx context.Context, manifests []record) (err error) {
	// Data files come first, since deletes name them.
	for _, ofDeletes := range []bool{false, true} {
		for _, m := range manifests {
			if (m["content"] == int32(1)) != ofDeletes {
				continue
			}
			stated, _ := m["manifest_path"].(string)
			relocate := func(entries []record) error { return s.relocateEntries(ctx, entries) }
			if m["manifest_path"], m["manifest_length"], err = s.copyAvro(ctx, stated, relocate); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *relocatedCopy) relocateEntries(ctx context.Context, entries []record) error {
	for _, e := range entries {
		file, _ := e["data_file"].(record)
		stated, _ := file["file_path"].(string)
		if e["status"] == int32(statusDeleted) {
			continue
		}
		path, err := s.paths.locate(stated)
		if err != nil {
			return err
		}
		file["file_path"] = path
		if target, ok := file["referenced_data_file"].(string); ok {
			file["referenced_data_file"] = s.files.find(s.paths, target)
		}
		switch format, _ := file["file_format"].(string); {
		case file["content"] != int32(contentPositions):
			s.files.add(s.paths, stated, path)
		case strings.EqualFold(format, "parquet"):
			file["lower_bounds"], file["upper_bounds"] = nil, nil // they are of the old paths
			if file["file_path"], file["file_size_in_bytes"], err = s.copyPositions(ctx, path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *relocatedCopy) copyPositions(ctx context.Context, from string) (path string, size int64, err error) {
	source := datafile.ReadParquet([]string{from}, ", binary_as_string = true")
	stated, err := engine.Column[string](ctx, s.conn, "SELECT DISTINCT file_path FROM "+source)
	if err != nil {
		return "", 0, err
	}
	now := make([]string, len(stated))
	for i := range stated {
		now[i] = s.files.find(s.paths, stated[i])
	}
	path = s.newPath(".parquet")
	err = s.conn.Exec(ctx, fmt.Sprintf(`
		COPY (SELECT [%s][list_position([%s], file_path)] AS file_path, pos FROM %s ORDER BY ALL)
		TO %s (FIELD_IDS {file_path: %d, pos: %d})`,
		engine.Literals(now), engine.Literals(stated), source, engine.Literal(path), metadata.DeletePathField, metadata.DeletePosField))
	if err != nil {
		return "", 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, err
	}
	return path, info.Size(), nil
}

// copyAvro copies a file with its schema and header, letting change alter its records.
func (s *relocatedCopy) copyAvro(ctx context.Context, stated string, change func([]record) error) (path string, size int64, err error) {
	if path, err = s.paths.locate(stated); err != nil {
		return "", 0, err
	}
	var header *ocf.Reader
	var records []record
	err = readAvro(ctx, s.table, path, func(r *ocf.Reader, _ int) { header = r }, func(r *record) error {
		records = append(records, *r)
		return nil
	})
	if err != nil {
		return "", 0, err
	}
	if err := change(records); err != nil {
		return "", 0, err
	}
	keys := maps.Clone(header.Metadata())
	maps.DeleteFunc(keys, func(key string, _ []byte) bool { return strings.HasPrefix(key, "avro.") })
	var out bytes.Buffer
	writer, err := ocf.NewWriter(&out, header.Schema(), ocf.WithMetadata(keys), ocf.WithSchema(string(header.Metadata()["avro.schema"])))
	if err != nil {
		return "", 0, err
	}
	for _, r := range records {
		if err := writer.Encode(r); err != nil {
			return "", 0, err
		}
	}
	if err := writer.Close(); err != nil {
		return "", 0, err
	}
	path = s.newPath(".avro")
	return path, int64(out.Len()), os.WriteFile(path, out.Bytes(), 0o600)
}
