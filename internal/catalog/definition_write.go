package catalog

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Definitions makes and changes schemas and tables in a commit's current snapshot. Each change gets its schema version
// and its entry in the log. The rows go in together when the commit ends, so the commit's own reads may not find them.
type Definitions struct {
	commit  *Commit
	rows    definitionRows
	editors []*TableEditor
}

// Definitions is the commit's methods on schemas and tables.
func (c *Commit) Definitions() *Definitions {
	if c.definitions == nil {
		c.definitions = &Definitions{commit: c, rows: newDefinitionRows()}
	}
	return c.definitions
}

// advanceSchemaVersion gives the current snapshot a version of its own, by which clients know to read the definitions again.
func (c *Commit) advanceSchemaVersion() Snapshot {
	if info := &c.infos[len(c.infos)-1]; !info.NewSchemaVersion {
		info.NewSchemaVersion = true
		c.current().SchemaVersion++
	}
	return *c.current()
}

// CreateSchema makes a schema whose tables' folders go below dir. The caller has checked that the name is free.
// parent is nil at the top level, and may be set only if [Format.NestsSchemas].
func (d *Definitions) CreateSchema(parent *Schema, name, dir string) Schema {
	c := d.commit
	snapshot := c.advanceSchemaVersion()
	schema := Schema{Span: Span{Begin: snapshot.ID}, ID: c.NewCatalogID(), Name: SchemaOf(name), Dir: dir}
	if parent != nil {
		schema.Parent = Some(parent.ID)
		schema.Name = SchemaOf(parent.Name.With(name)...)
	}
	c.Record(Change{Kind: CreatedSchema, Object: engine.Ident(schema.Name.Parts()...)})
	path, relative := stored(c.Settings().DataPath, dir)
	d.rows.schemas.Add(schema.ID, uuid.NewString(), snapshot.ID, name, path, relative, schema.Parent)
	return schema
}

// CreateTable makes a table whose files go in dir. The caller has checked that the name is free.
func (d *Definitions) CreateTable(ctx context.Context, in Schema, name, dir string, definition *Definition) (*TableEditor, error) {
	c := d.commit
	table := Table{Span: Span{Begin: c.current().ID}, ID: c.NewCatalogID(), SchemaID: in.ID, Schema: in.Name, Name: name, Dir: dir}
	c.Record(Change{Kind: CreatedTable, Object: engine.Ident(in.Name.With(name)...)})
	path, relative := stored(in.Dir, dir)
	d.rows.tables.Add(table.ID, uuid.NewString(), table.Begin, in.ID, name, path, relative)

	editor := d.Edit(table)
	editor.isNew = true
	editor.present = &Definition{}
	return editor, editor.define(ctx, definition)
}

// Edit returns the commit's one editor of a live table.
func (d *Definitions) Edit(table Table) *TableEditor {
	if at := slices.IndexFunc(d.editors, func(e *TableEditor) bool { return e.Table.ID == table.ID }); at >= 0 {
		return d.editors[at]
	}
	editor := &TableEditor{Table: table, commit: d.commit, rows: &d.rows, openedAt: d.commit.current().ID, mappings: map[string]int64{}}
	d.editors = append(d.editors, editor)
	return editor
}

// finish writes what has been gathered. d is nil if the commit has changed no definition.
func (d *Definitions) finish(ctx context.Context) error {
	if d == nil {
		return nil
	}
	for _, editor := range d.editors {
		if !editor.columnsVersion.Valid {
			continue
		}
		// Only the last columns can get rows inlined, since no client sees the snapshots before them as the newest.
		if err := d.commit.addInlinedTable(ctx, editor.Table.ID, editor.columnsVersion.V, editor.present.Columns); err != nil {
			return problem.During("make the inlined table of "+editor.Table.String(), err)
		}
	}
	fit(d.commit.format, d.rows.schemas)
	return d.commit.sql.InsertRows(ctx, d.rows.all()...)
}
