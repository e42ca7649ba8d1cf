// Package twin lets the extension read a lake whose format it cannot attach. It copies one state of the
// catalog into memory, in the format that the extension knows, and attaches that copy read-only under the lake's name.
//
// A twin has every definition, but the files and inlined rows of only the tables that are needed. It shares the lake's files,
// and so has nothing by which the extension could find or make others: no data path, no folders and no queue of files to delete.
package twin

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// older is the format of every twin.
var older = format.Created

// Twin is an attached twin. A nil one stands for a lake that the extension has attached itself.
type Twin struct {
	nested nestedSchemas
	// refusals are the reasons why some objects cannot be read, by the objects' ids.
	refusals map[int64]error
}

// Converter writes the deletes of a Puffin file to a temporary Parquet file.
type Converter func(ctx context.Context, vector catalog.DeleteFile, dataPath string) (catalog.DeleteFile, error)

// builder makes a twin.
type builder struct {
	Twin
	reads *catalog.Reads
	// conn has the twin's tables under their bare names.
	conn *engine.Conn

	schemas []catalog.Schema
	// tables has the last version of each table, and names every version of every object.
	tables  map[int64]catalog.Table
	names   []catalog.Table
	columns map[int64]catalog.ColumnHistory
	needs   needs
	inlined []inlinedCopy
}

// Attach makes a twin of the lake as it is now, and attaches it as [catalog.LakeName]. It lasts as an attached lake does.
// A table that has no twin fails it only if the mode names it by id. Otherwise the statement that reads it fails; see [Twin.Explain].
func Attach(ctx context.Context, e *engine.Engine, c *catalog.Catalog, mode catalog.LakeMode, convert Converter) (*Twin, error) {
	if err := c.NewTwin(ctx); err != nil {
		return nil, err
	}
	b, err := catalog.Get(ctx, c, func(tx *catalog.Tx) (*builder, error) {
		b := &builder{reads: mode.Reads, Twin: Twin{refusals: map[int64]error{}}}
		return b, b.copyCatalog(ctx, tx)
	})
	if err != nil {
		return nil, problem.During("copy the catalog for reading", err)
	}
	if b.conn, err = e.Connect(ctx); err != nil {
		return nil, err
	}
	defer b.conn.Close()
	if err := b.adapt(ctx, convert); err != nil {
		return nil, problem.During("adapt the catalog for reading", err)
	}
	if err := b.checkNamed(); err != nil {
		return nil, err
	}
	twin := b.Twin
	return &twin, c.AttachTwin(ctx, mode)
}

// adapt turns the copied rows into what the extension understands.
func (b *builder) adapt(ctx context.Context, convert Converter) error {
	if err := b.conn.Exec(ctx, "USE "+backend.TwinDatabase); err != nil {
		return err
	}
	steps := []func(context.Context) error{
		b.describeInlined,
		b.adaptDefinitions,
		b.flattenSchemas,
		b.flattenChanges,
		b.adaptViews,
		b.adaptMacros,
		b.resolvePaths,
		func(ctx context.Context) error { return b.convertVectors(ctx, convert) },
		b.setTraps,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// set gives a column new text in some rows, which go by a key.
func (b *builder) set(ctx context.Context, table, column, key string, texts map[int64]string) error {
	if len(texts) == 0 {
		return nil
	}
	if err := b.stage(ctx, texts); err != nil {
		return err
	}
	return b.conn.Exec(ctx, "UPDATE "+table+" t SET "+column+" = staged.text FROM staged WHERE t."+key+" = staged.id")
}

// stage fills the temporary table staged(id, text).
func (b *builder) stage(ctx context.Context, texts map[int64]string) error {
	if err := b.conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE staged (id BIGINT, text VARCHAR)"); err != nil {
		return err
	}
	rows := make([][]any, 0, len(texts))
	for id, text := range texts {
		rows = append(rows, []any{id, text})
	}
	return b.conn.Insert(ctx, "staged", rows)
}
