package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/storage"
)

// tableWriter gathers one table's rows during one attempt to commit.
type tableWriter struct {
	*tableJob
	c      *catalog.Commit
	layout *layout
	begins [][]*fileEntry // by step
	shrunk []bool         // by step: whether rows are deleted

	partitionID catalog.Optional // of the partitioning in force
	twins       twinSpecs
	mappings    map[string]int64
	nextRowID   int64
	// columnsVersion is the last schema version of this commit in which the columns change.
	columnsVersion catalog.Optional
	rows           map[string][][]any // by catalog table, to be inserted at the end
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
			if err := w.finish(ctx); err != nil {
				return err
			}
			if err := w.addInlinedTable(ctx); err != nil {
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
		mappings: map[string]int64{}, rows: map[string][][]any{},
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
	w.layout = j.existing.layout
	if current := catalog.PartitioningAt(j.existing.partitionings, catalog.Present); current.Keys != nil {
		w.partitionID = catalog.Some(current.ID)
	}
	return w, c.Get(ctx, fmt.Sprint("SELECT next_row_id FROM ducklake_table_stats WHERE table_id = ", j.table.ID), &w.nextRowID)
}

// provenance is a snapshot's commit_extra_info.
type provenance struct {
	Step      string `json:"lakectl"`
	Format    string `json:"source_format"`
	Table     string `json:"source_table_id"`
	Snapshot  string `json:"source_snapshot_id,omitempty"`
	Time      string `json:"source_time,omitempty"`
	Operation string `json:"source_operation,omitempty"`
}

func (j *tableJob) provenance(v foreign.Version) string {
	p := provenance{Step: "migrate", Format: j.origin.Format, Table: j.origin.Identity, Snapshot: v.ID, Operation: v.Operation}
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
	altered := !s.layout.equal(w.layout)
	snapshot := w.c.Begin(catalog.SnapshotInfo{Author: w.options.Author, Message: message, ExtraInfo: w.provenance(s.Version), Time: at, NewSchemaVersion: altered})
	s.snapshot = snapshot.ID
	switch {
	case w.layout == nil:
		if err := w.createTable(ctx, view, s.snapshot); err != nil {
			return err
		}
	case altered:
		w.c.Record(catalog.TableChange(catalog.AlteredTable, w.table.ID))
	}
	if altered {
		w.add("ducklake_schema_versions", snapshot.ID, snapshot.SchemaVersion, w.table.ID)
		if ended, begun := diffColumns(w.layout.columns, s.layout.columns); len(ended)+len(begun) > 0 {
			w.columnsVersion = catalog.Some(snapshot.SchemaVersion)
		}
		if err := w.alter(ctx, s.layout, s.snapshot); err != nil {
			return err
		}
	}
	for _, e := range w.begins[i] {
		w.register(e, s.snapshot)
	}
	// A commit that changed no row still says which table it was of.
	if len(w.begins[i]) > 0 || !altered && !w.shrunk[i] {
		w.c.Record(catalog.TableChange(catalog.InsertedInto, w.table.ID))
	}
	if w.shrunk[i] {
		w.c.Record(catalog.TableChange(catalog.DeletedFrom, w.table.ID))
	}
	if w.shrunk[i] && w.existing != nil && !altered {
		// The extension sets a small DELETE only against a flush, and it must not commit on files that have changed.
		w.c.Record(catalog.TableChange(catalog.InlineFlush, w.table.ID))
	}
	return nil
}

func (w *tableWriter) add(table string, row ...any) { w.rows[table] = append(w.rows[table], row) }

func (w *tableWriter) createTable(ctx context.Context, view *lakeView, snapshot int64) error {
	key := engine.FoldName(w.table.Schema)
	schema, exists := view.schemas[key]
	if !exists {
		schema = catalog.Schema{ID: w.c.NewCatalogID(), Name: w.table.Schema, Dir: storage.Parent(w.table.Dir)}
		view.schemas[key] = schema
		w.c.Record(catalog.Change{Kind: catalog.CreatedSchema, Object: engine.Ident(schema.Name)})
		if err := w.c.AddSchema(ctx, schema, snapshot); err != nil {
			return err
		}
	}
	w.table.ID, w.table.SchemaID, w.table.Begin = w.c.NewCatalogID(), schema.ID, snapshot
	w.c.Record(catalog.Change{Kind: catalog.CreatedTable, Object: engine.Ident(schema.Name, w.table.Name)})
	w.layout = &layout{}
	return w.c.AddTable(ctx, schema, w.table)
}
