package ducklake

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/session"
)

// Table is a table or a view, and its size. A view's numbers are zero.
type Table struct {
	// Schema is the names in SchemaPath, joined by dots. That has one, unless the schema lies in another.
	Schema     string   `json:"schema"`
	SchemaPath []string `json:"schema_path"`
	Name       string   `json:"name"`
	Type       string   `json:"type"` // table or view
	Rows       int64    `json:"rows"`
	// Files counts data files. Bytes also covers their delete files.
	Files       int64  `json:"files"`
	Bytes       int64  `json:"size_bytes"`
	InlinedRows int64  `json:"inlined_rows"`
	Comment     string `json:"comment"`
	// PastRetention means that the table has given up the snapshot that was asked for. Its numbers are then zero.
	PastRetention bool `json:"past_retention,omitempty"`

	id        int64
	needsScan bool
}

func (t Table) String() string { return t.inCatalog().String() }

func (t Table) sql() string { return t.inCatalog().SQL() }

func (t Table) inCatalog() catalog.Table {
	return catalog.Table{Schema: catalog.SchemaOf(t.SchemaPath...), Name: t.Name}
}

// dotted quotes a name that has a dot only where it could pass for a path.
func dotted(schema catalog.SchemaPath, format catalog.Format) string {
	parts := schema.Parts()
	for i, part := range parts {
		if strings.Contains(part, ".") && format.NestsSchemas() {
			parts[i] = engine.Ident(part)
		}
	}
	return strings.Join(parts, ".")
}

// Tables lists the tables and views at a snapshot, or for nil at present, by name.
func (l *Lake) Tables(ctx context.Context, at *Point) ([]Table, error) {
	var all []Table
	snapshot := snapshotOf(at)
	err := l.readAt(ctx, at, func(tx *catalog.Tx) error {
		tables, err := tx.Tables().At(ctx, snapshot)
		if err != nil {
			return err
		}
		history, err := definition.Load(ctx, tx)
		if err != nil {
			return err
		}
		if all, err = measure(ctx, tx, history, tables, snapshot); err != nil {
			return err
		}
		views, err := tx.Views().Versions(ctx)
		for _, view := range views {
			if view.Covers(snapshot) {
				all = append(all, viewEntry(tx, history, view, snapshot))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b Table) int {
		return cmp.Or(slices.Compare(a.SchemaPath, b.SchemaPath), cmp.Compare(a.Name, b.Name))
	})
	return all, l.countByScan(ctx, all, snapshot)
}

func viewEntry(tx *catalog.Tx, history *definition.History, view catalog.View, snapshot int64) Table {
	return Table{
		Schema: dotted(view.Schema, tx.Settings().Format()), SchemaPath: view.Schema.Parts(), Name: view.Name,
		Type: "view", Comment: history.Comment(view.ID, snapshot),
	}
}

func measure(ctx context.Context, tx *catalog.Tx, history *definition.History, tables []catalog.Table, snapshot int64) ([]Table, error) {
	ids := make([]int64, len(tables))
	for i, table := range tables {
		ids[i] = table.ID
	}
	horizons, err := horizonsAt(ctx, tx, snapshot)
	if err != nil {
		return nil, err
	}
	totals, err := inventory.CountTables(ctx, tx, snapshot, ids...)
	measured := make([]Table, len(tables))
	for i, table := range tables {
		kept := horizons[table.ID].Keeps(snapshot)
		if !kept {
			delete(totals, table.ID)
		}
		t := totals[table.ID]
		measured[i] = Table{
			Schema: dotted(table.Schema, tx.Settings().Format()), SchemaPath: table.Schema.Parts(), Name: table.Name,
			Type: "table", Comment: history.Comment(table.ID, snapshot), PastRetention: !kept,
			Rows: t.Rows(), Files: t.Files, Bytes: t.Bytes, InlinedRows: t.InlinedRows, id: table.ID, needsScan: t.Inexact,
		}
	}
	return measured, err
}

// countByScan counts the rows that the catalog cannot: those of a past snapshot in files that also hold later ones.
func (l *Lake) countByScan(ctx context.Context, tables []Table, snapshot int64) error {
	reads := &catalog.Reads{Counts: true}
	for _, t := range tables {
		if t.needsScan {
			reads.Tables = append(reads.Tables, t.id)
		}
	}
	if len(reads.Tables) == 0 {
		return nil
	}
	s := session.Of(l)
	if err := guard.DistrustStatistics(ctx, s); err != nil {
		return err
	}
	if err := s.CheckDataPath(ctx, false); err != nil {
		return err
	}
	conn, err := s.AttachLake(ctx, catalog.LakeMode{At: catalog.Some(snapshot), Reads: reads})
	if err != nil {
		return err
	}
	defer conn.Close()
	for i, t := range tables {
		if t.needsScan {
			if err := conn.Get(ctx, "SELECT count(*) FROM "+t.sql(), &tables[i].Rows); err != nil {
				return err
			}
		}
	}
	return nil
}
