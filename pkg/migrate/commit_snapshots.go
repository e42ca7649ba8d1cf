package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
)

// tableWriter adds one table's snapshots during one attempt to commit.
type tableWriter struct {
	*tableJob
	c      *catalog.Commit
	begins [][]*fileEntry // by step
	shrunk []bool         // by step: whether rows are deleted

	editor *catalog.TableEditor // from the first step on
	// definition and partitionID are those in force.
	definition  *catalog.Definition
	partitionID catalog.Optional
	twins       twinSpecs
	nextRowID   int64
}

// write adds every step's snapshot.
func (m *migration) write(ctx context.Context, c *catalog.Commit, view *lakeView, schedule []scheduledStep) error {
	keeps, err := keepsTimes(ctx, c.Tx, c.Base, schedule)
	if err != nil {
		return err
	}
	now, err := c.Now(ctx)
	if err != nil {
		return err
	}
	if c.Base.ID == 0 && len(schedule) > 0 && schedule[0].time.Before(c.Base.Time) {
		if err := c.Backdate(ctx, schedule[0].time.Add(-time.Millisecond)); err != nil {
			return err
		}
	}
	writers := map[*tableJob]*tableWriter{}
	for _, t := range schedule {
		if t.index == 0 {
			if writers[t.job], err = newTableWriter(ctx, t.job, c); err != nil {
				return err
			}
		}
		if !keeps || t.time.After(now) {
			t.time = now
		}
		if err := writers[t.job].writeStep(ctx, view, t.index, t.time); err != nil {
			return err
		}
	}
	for _, j := range m.jobs {
		if w := writers[j]; w != nil {
			if err := w.writeFiles(ctx); err != nil {
				return err
			}
		}
		if err := j.writeAdoption(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func newTableWriter(ctx context.Context, j *tableJob, c *catalog.Commit) (*tableWriter, error) {
	w := &tableWriter{
		tableJob: j, c: c, begins: make([][]*fileEntry, len(j.steps)), shrunk: make([]bool, len(j.steps)),
		twins: twinSpecs{places: map[string]map[string]int{}, ids: map[string]catalog.Optional{}},
	}
	for _, e := range j.entries {
		if !e.registered {
			w.begins[e.Begin] = append(w.begins[e.Begin], e)
		}
		if e.End != foreign.Forever {
			w.shrunk[e.End] = true
		}
		for _, batch := range e.deletes {
			w.shrunk[batch.step] = w.shrunk[batch.step] || !batch.snapshot.Valid
		}
	}
	if j.existing == nil {
		return w, nil
	}
	w.definition = j.existing.definition
	if current := catalog.PartitioningAt(j.existing.history.Partitionings, catalog.Present); current.Keys != nil {
		w.partitionID = catalog.Some(current.ID)
	}
	var err error
	w.nextRowID, err = c.Stats().NextRowID(ctx, j.table.ID)
	return w, err
}

// provenance is a snapshot's extra info.
type provenance struct {
	Step      string `json:"lakectl"`
	Format    string `json:"source_format"`
	Table     string `json:"source_table_id"`
	Snapshot  string `json:"source_snapshot_id,omitempty"`
	Time      string `json:"source_time,omitempty"`
	Operation string `json:"source_operation,omitempty"`
}

func (j *tableJob) provenance(v foreign.Version) string {
	p := provenance{Step: catalog.ImportStep, Format: j.origin.Format, Table: j.origin.Identity, Snapshot: v.ID, Operation: v.Operation}
	if v.ID != "" {
		p.Time = v.Time.UTC().Format(time.RFC3339Nano)
	}
	text, _ := json.Marshal(p) // strings cannot fail
	return string(text)
}

func (w *tableWriter) writeStep(ctx context.Context, view *lakeView, i int, at time.Time) error {
	s := &w.steps[i]
	message := fmt.Sprintf("Import %s snapshot %s of %s", w.origin.Format, s.ID, w.report.Name)
	if s.ID == "" {
		message = fmt.Sprintf("Import the %s schema of %s", w.origin.Format, w.report.Name)
	}
	info := catalog.SnapshotInfo{Author: w.options.Author, Message: message, ExtraInfo: w.provenance(s.Version), Time: at}
	s.snapshot = w.c.Begin(info).ID
	if i == 0 && w.existing != nil {
		w.editor = w.c.Definitions().Edit(w.table)
	}
	redefined := !s.definition.Equal(w.definition)
	if redefined {
		if err := w.define(ctx, view, s.definition); err != nil {
			return err
		}
	}
	for _, e := range w.begins[i] {
		w.register(e, s.snapshot)
	}
	// A commit that changed no row still says which table it was of.
	if len(w.begins[i]) > 0 || !redefined && !w.shrunk[i] {
		w.editor.RecordInserts()
	}
	if w.shrunk[i] {
		w.editor.RecordDeletes()
	}
	return nil
}

// define alters the table, or creates it.
func (w *tableWriter) define(ctx context.Context, view *lakeView, to *catalog.Definition) (err error) {
	if w.editor == nil {
		err = w.createTable(ctx, view, to)
	} else {
		err = w.editor.Alter(ctx, to)
	}
	if err != nil {
		return err
	}
	w.definition = to
	w.partitionID, err = w.editor.Partitioning(ctx)
	return err
}

func (w *tableWriter) createTable(ctx context.Context, view *lakeView, definition *catalog.Definition) (err error) {
	schema := w.ensureSchema(w.c, view, w.table.Schema)
	if w.editor, err = w.c.Definitions().CreateTable(ctx, schema, w.table.Name, w.table.Dir, definition); err != nil {
		return err
	}
	w.table = w.editor.Table
	return nil
}
