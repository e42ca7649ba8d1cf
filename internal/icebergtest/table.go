// Package icebergtest writes Iceberg tables for tests: manifests with
// iceberg-go and Parquet with a plain DuckDB, neither of which lakectl's reader uses.
package icebergtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/laketest"
)

// Table is an Iceberg table on disk. Changes show once [Table.Save] has written a metadata file.
type Table struct {
	Dir string
	// StatedDir is the folder that the table's paths name. It defaults to Dir.
	StatedDir string
	Version   int
	// Now is the time of the last commit. Each is an hour after the one before.
	Now time.Time
	// Extra holds JSON values that replace those of the metadata file.
	Extra map[string]string
	DB    *laketest.DuckDB

	t         testing.TB
	uuid      string
	schemas   []*iceberg.Schema
	specs     []iceberg.PartitionSpec
	snapshots []*snapshot
	current   *snapshot
	refs      map[string]any
	sequence  int64
	names     int
	saved     int
}

type snapshot struct {
	id        int64
	json      map[string]any
	manifests []manifest
}

type manifest struct {
	listed iceberg.ManifestFile
	files  []*File
}

// New starts a table of format 2 with the given columns; see [Table.SetSchema].
func New(t testing.TB, dir string, columns ...string) *Table {
	tb := &Table{
		Dir: dir, StatedDir: dir, Version: 2, Now: time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC),
		Extra: map[string]string{}, DB: laketest.Plain(t),
		t: t, uuid: uuid.NewString(), refs: map[string]any{},
	}
	tb.must(os.MkdirAll(dir+"/metadata", 0o777))
	tb.SetSchema(columns...)
	tb.SetSpec()
	return tb
}

func (tb *Table) must(err error) {
	tb.t.Helper()
	if err != nil {
		tb.t.Fatal(err)
	}
}

// SetSchema makes a new schema current. Each column is "ID NAME TYPE", or a field in Iceberg's JSON.
func (tb *Table) SetSchema(columns ...string) {
	fields := make([]iceberg.NestedField, len(columns))
	for i, column := range columns {
		var id int
		var name, kind string
		if _, err := fmt.Sscan(column, &id, &name, &kind); err == nil {
			column = fmt.Sprintf(`{"id": %d, "name": %q, "type": %q, "required": false}`, id, name, kind)
		}
		tb.must(json.Unmarshal([]byte(column), &fields[i]))
	}
	tb.schemas = append(tb.schemas, iceberg.NewSchema(len(tb.schemas), fields...))
}

// SetSpec makes a new partition spec current. Each field is "SOURCE_ID TRANSFORM".
func (tb *Table) SetSpec(fields ...string) {
	parsed := make([]iceberg.PartitionField, len(fields))
	for i, field := range fields {
		var source int
		var transform string
		_, err := fmt.Sscan(field, &source, &transform)
		tb.must(err)
		id := 1000 + 100*len(tb.specs) + i
		text := fmt.Appendf(nil, `{"source-id": %d, "field-id": %d, "name": "p%[2]d", "transform": %q}`, source, id, transform)
		tb.must(json.Unmarshal(text, &parsed[i]))
	}
	tb.specs = append(tb.specs, iceberg.NewPartitionSpecID(len(tb.specs), parsed...))
}

func (tb *Table) schema() *iceberg.Schema { return tb.schemas[len(tb.schemas)-1] }

func (tb *Table) newName(format string) string {
	tb.names++
	return fmt.Sprintf(format, tb.names)
}

func (tb *Table) write(name string, content []byte) {
	tb.must(os.MkdirAll(filepath.Dir(filepath.Join(tb.Dir, name)), 0o777))
	tb.must(os.WriteFile(filepath.Join(tb.Dir, name), content, 0o666))
}

// Commit adds files in a new snapshot, and returns its id.
func (tb *Table) Commit(add ...*File) string { return tb.Replace(nil, add...) }

// Replace is [Table.Commit] that also removes files.
func (tb *Table) Replace(remove []*File, add ...*File) string {
	tb.sequence++
	tb.Now = tb.Now.Add(time.Hour)
	// Ids are too large for a float, and fall as time goes on.
	s := &snapshot{id: 9_000_000_000_000_000_001 - tb.sequence}
	list := tb.newName("metadata/snap-%d.avro")
	s.json = map[string]any{
		"snapshot-id": s.id, "sequence-number": tb.sequence, "timestamp-ms": tb.Now.UnixMilli(), "schema-id": tb.schema().ID,
		"manifest-list": tb.StatedDir + "/" + list, "summary": map[string]string{"operation": "overwrite"},
	}
	var parent *int64
	if tb.current != nil {
		parent, s.json["parent-snapshot-id"] = &tb.current.id, tb.current.id
		for _, m := range tb.current.manifests {
			if len(remove) == 0 || !slices.ContainsFunc(m.files, func(f *File) bool { return slices.Contains(remove, f) }) {
				s.manifests = append(s.manifests, m)
			} else {
				s.manifests = append(s.manifests, tb.writeManifest(s.id, m.files, remove))
			}
		}
	}
	for pending := slices.Clone(add); len(pending) > 0; {
		first := pending[0]
		differs := func(f *File) bool { return f.spec != first.spec || f.isData() != first.isData() }
		alike := slices.DeleteFunc(slices.Clone(pending), differs)
		pending = slices.DeleteFunc(pending, func(f *File) bool { return !differs(f) })
		for _, f := range alike {
			f.snapshot = s.id
			if f.Sequence == 0 {
				f.Sequence = tb.sequence
			}
		}
		s.manifests = append(s.manifests, tb.writeManifest(s.id, alike, nil))
	}
	listed := make([]iceberg.ManifestFile, len(s.manifests))
	for i, m := range s.manifests {
		listed[i] = m.listed
	}
	var out bytes.Buffer
	tb.must(iceberg.WriteManifestList(tb.Version, &out, s.id, parent, &tb.sequence, 0, listed))
	tb.write(list, out.Bytes())
	tb.snapshots, tb.current = append(tb.snapshots, s), s
	return strconv.FormatInt(s.id, 10)
}

func (tb *Table) writeManifest(id int64, files, remove []*File) manifest {
	content := iceberg.ManifestContentData
	if !files[0].isData() {
		content = iceberg.ManifestContentDeletes
	}
	var out bytes.Buffer
	spec, schema := tb.specs[files[0].spec], files[0].schema
	w, err := iceberg.NewManifestWriter(tb.Version, &out, spec, schema, id, iceberg.WithManifestWriterContent(content))
	tb.must(err)
	var m manifest
	var added, existing int32
	for _, f := range files {
		sequence := &f.Sequence
		if f.snapshot == id && f.Sequence == tb.sequence {
			sequence = nil // inherited
		}
		switch entry := iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &f.snapshot, sequence, sequence, f.builder.Build()); {
		case slices.Contains(remove, f):
			tb.must(w.Delete(entry))
			continue
		case f.snapshot == id:
			added++
			tb.must(w.Add(entry))
		default:
			existing++
			tb.must(w.Existing(entry))
		}
		m.files = append(m.files, f)
	}
	tb.must(w.Close())
	name := tb.newName("metadata/manifest-%d.avro")
	tb.write(name, out.Bytes())
	m.listed = iceberg.NewManifestFile(tb.Version, tb.StatedDir+"/"+name, int64(out.Len()), int32(files[0].spec), id).
		SequenceNum(tb.sequence, 0).Content(content).AddedFiles(added).ExistingFiles(existing).Build()
	return m
}

func (tb *Table) find(id string) *snapshot {
	return tb.snapshots[slices.IndexFunc(tb.snapshots, func(s *snapshot) bool { return strconv.FormatInt(s.id, 10) == id })]
}

// RollBack makes an earlier snapshot current.
func (tb *Table) RollBack(to string) { tb.current = tb.find(to) }

// Ref names a snapshot. kind is "tag" or "branch".
func (tb *Table) Ref(kind, name, id string) {
	tb.refs[name] = map[string]any{"type": kind, "snapshot-id": tb.find(id).id}
}

// Expire forgets snapshots, and leaves their files.
func (tb *Table) Expire(ids ...string) {
	for _, id := range ids {
		gone := tb.find(id)
		tb.snapshots = slices.DeleteFunc(tb.snapshots, func(s *snapshot) bool { return s == gone })
	}
}

// Save writes the next metadata file, and returns its path.
func (tb *Table) Save() string {
	lastColumn := 0
	for _, s := range tb.schemas {
		lastColumn = max(lastColumn, s.HighestFieldID())
	}
	snapshots := []any{}
	for _, s := range tb.snapshots {
		snapshots = append(snapshots, s.json)
	}
	meta := map[string]any{
		"format-version": tb.Version, "table-uuid": tb.uuid, "location": tb.StatedDir, "last-sequence-number": tb.sequence,
		"last-updated-ms": tb.Now.UnixMilli(), "last-column-id": lastColumn, "schemas": tb.schemas, "current-schema-id": tb.schema().ID,
		"partition-specs": tb.specs, "default-spec-id": len(tb.specs) - 1, "last-partition-id": 1000 + 100*len(tb.specs), "next-row-id": 0,
		"sort-orders": json.RawMessage(`[{"order-id": 0, "fields": []}]`), "default-sort-order-id": 0,
		"snapshots": snapshots, "refs": tb.refs,
	}
	if tb.current != nil {
		meta["current-snapshot-id"] = tb.current.id
		tb.refs["main"] = map[string]any{"type": "branch", "snapshot-id": tb.current.id}
	}
	for key, value := range tb.Extra {
		meta[key] = json.RawMessage(value)
	}
	text, err := json.Marshal(meta)
	tb.must(err)
	tb.saved++
	name := fmt.Sprintf("metadata/v%d.metadata.json", tb.saved)
	tb.write(name, text)
	return tb.Dir + "/" + name
}
