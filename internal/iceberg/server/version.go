package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/iceberg/translate"
	"github.com/lakectl/lakectl/internal/storage"
)

// version is one metadata file of a table.
type version struct {
	path      string
	digest    [sha256.Size]byte
	snapshots []*snapshot
	// The table's mutex guards the rest. Only the current version has an answer.
	answer      *answer
	neededUntil time.Time
}

// answer is what a load returns: with all snapshots, or with those that have a name.
type answer struct{ all, refs body }

type body struct {
	json []byte
	etag string
}

// writeVersion returns the last version if the new one would be the same.
func (f *folder) writeVersion(
	ctx context.Context, store *storage.Client, h history, snapshots map[int64]*snapshot, last *version,
) (*version, error) {
	m, shown := f.describe(h, snapshots)
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	v := &version{digest: sha256.Sum256(text), snapshots: shown}
	if last != nil && last.digest == v.digest {
		return last, nil
	}
	id := uuid.NewString()
	v.path = fmt.Sprintf("%s%05d-%s.metadata.json", f.dir(), m.SnapshotID, id)
	if _, err := store.Put(ctx, v.path, bytes.NewReader(text), storage.Condition{}); err != nil {
		return nil, err
	}
	named := slices.Collect(maps.Values(m.Refs))
	m.Snapshots = slices.DeleteFunc(m.Snapshots, func(s translate.Snapshot) bool {
		return !slices.ContainsFunc(named, func(ref metadata.Ref) bool { return ref.Snapshot == s.ID })
	})
	v.answer = &answer{all: newBody(v.path, json.RawMessage(text), id), refs: newBody(v.path, m, id+"-refs")}
	f.versions = append(f.versions, v)
	return v, nil
}

func newBody(location string, table any, tag string) body {
	text, _ := json.Marshal(record{"metadata-location": location, "metadata": table, "config": record{}}) // It has been marshalled before.
	return body{text, `"` + tag + `"`}
}

func (f *folder) describe(h history, snapshots map[int64]*snapshot) (m translate.Metadata, shown []*snapshot) {
	m = f.metadata
	m.Location = strings.TrimSuffix(f.dir(), "/")
	var parent *int64
	for _, point := range h.points {
		s := snapshots[point.ID]
		// Readers travel to a time by the log. It begins after the last gap, so that a time within one gives an error and not older rows.
		if point.AfterGap || s.ManifestList == "" {
			m.SnapshotLog, parent = nil, nil
		}
		if s.ManifestList == "" {
			continue
		}
		entry := s.Snapshot
		entry.Parent, parent = parent, new(s.ID)
		shown = append(shown, s)
		m.Snapshots = append(m.Snapshots, entry)
		m.SnapshotLog = append(m.SnapshotLog, metadata.LogEntry{Snapshot: s.ID, Millis: s.Millis})
		m.SnapshotID, m.Sequence, m.Updated = s.ID, s.Sequence, max(m.Updated, s.Millis)
	}
	m.Refs = map[string]metadata.Ref{mainBranch: {Snapshot: m.SnapshotID, Type: "branch"}}
	for name, id := range h.tags {
		if snapshots[id].ManifestList != "" {
			m.Refs[name] = metadata.Ref{Snapshot: id, Type: "tag"}
		}
	}
	return m, shown
}
