package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/units"
)

// tag is a source's tag as the ledger remembers it, so that one removed from the lake stays removed.
type tag struct {
	Name    string `json:"name"` // in the lake
	Version string `json:"version"`

	source   string
	step     int
	snapshot catalog.Optional // in place of step, if an earlier run committed it
}

func (j *tableJob) knownTags() map[string]tag {
	known := map[string]tag{}
	if j.existing != nil {
		_ = json.Unmarshal([]byte(j.existing.Tags), &known) // at worst they are brought again
	}
	return known
}

func (j *tableJob) planTags(ctx context.Context, view *lakeView) error {
	known := j.knownTags()
	taken := func(name string) bool {
		return view.tags[strings.ToLower(name)] || slices.ContainsFunc(j.tags, func(t tag) bool { return strings.EqualFold(t.Name, name) })
	}
	for _, name := range slices.Sorted(maps.Keys(j.source.Tags)) {
		t := tag{source: name, Name: known[name].Name, Version: j.source.Tags[name]}
		if known[name].Version == t.Version {
			continue
		}
		t.step = slices.IndexFunc(j.steps, func(s step) bool { return s.ID == t.Version })
		if t.step < 0 && j.existing != nil {
			if err := j.findImported(ctx, &t); err != nil {
				return err
			}
		}
		if t.step < 0 && !t.snapshot.Valid {
			j.note("tag %q is dropped, since its snapshot %s is not imported", name, t.Version)
			continue
		}
		if t.Name == "" {
			t.Name = name
			for n := 1; taken(t.Name) || readsAsReference(t.Name); n++ {
				t.Name = strings.TrimSuffix(fmt.Sprintf("%s_%s_%d", j.table.Name, name, n), "_1")
			}
		}
		if t.Name != name {
			j.note("tag %q becomes %q, since tags span the lake and its own name is taken or reads as a snapshot id or a time",
				name, t.Name)
		}
		j.tags = append(j.tags, t)
	}
	return nil
}

func readsAsReference(name string) bool {
	_, notNumber := strconv.ParseInt(name, 10, 64)
	_, notTime := units.ParseTime(name, time.Now())
	return notNumber == nil || notTime == nil
}

// findImported looks for the snapshot that an earlier run made of a tag's version.
func (j *tableJob) findImported(ctx context.Context, t *tag) error {
	info := strings.TrimSuffix(j.provenance(foreign.Version{}), "}") + `,"source_snapshot_id":` + strconv.Quote(t.Version)
	return j.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		t.snapshot, err = tx.Snapshots().LastWithInfo(ctx, info, j.existing.Snapshot)
		return err
	})
}

func (j *tableJob) recordTags(ctx context.Context, tx *catalog.Tx) (string, error) {
	known := j.knownTags()
	for _, t := range j.tags {
		known[t.source] = t
		put := state.AddTag
		if !t.snapshot.Valid {
			put = state.PutTag
			t.snapshot = catalog.Some(j.steps[t.step].snapshot)
		}
		if err := put(ctx, tx, state.Tag{Name: t.Name, Snapshot: t.snapshot.V, Created: time.Now()}); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(known)
	return string(text), err
}
