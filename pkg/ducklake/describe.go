package ducklake

import (
	"context"
	"errors"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/tablename"
)

// Description is a table or view in full.
type Description struct {
	Table
	Columns     []Column `json:"columns"`
	PartitionBy []string `json:"partition_by"`
	SortBy      []string `json:"sort_by"`
	// Options are those set on the table itself. They have no history, so these are always today's.
	Options map[string]string `json:"options"`
	// FileSizes is empty for a view.
	FileSizes []SizeBand `json:"file_sizes"`
	// Overlap is the mean number of a partition's files that a value of the first sort key falls in, which at best is 1.
	// It is nil for a table without a sort order or files, and for the past. NoOverlap has any other reason.
	Overlap   *float64 `json:"overlap"`
	NoOverlap string   `json:"overlap_unknown,omitempty"`
	// SQL is a view's query.
	SQL string `json:"sql,omitempty"`

	// viewComments are those on a view's columns.
	viewComments map[string]string
}

// Column is a column of a table or view.
type Column struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Nullable bool    `json:"nullable"`
	Default  *string `json:"default"` // as SQL
	Comment  string  `json:"comment"`
}

// Describe returns a table or view at a snapshot, or for nil at present. The name is table or schema.table, in any case.
func (l *Lake) Describe(ctx context.Context, name string, at *Point) (*Description, error) {
	var d *Description
	snapshot := snapshotOf(at)
	err := l.readAt(ctx, at, func(tx *catalog.Tx) error {
		table, err := findKept(ctx, tx, name, snapshot)
		if errors.Is(err, ErrNotFound) {
			d, err = describeView(ctx, tx, name, snapshot, err)
			return err
		}
		if err != nil {
			return err
		}
		if d, err = describeTable(ctx, tx, table, snapshot); err != nil {
			return err
		}
		return d.addLayout(ctx, tx, table, snapshot)
	})
	if err != nil {
		return nil, err
	}
	if d.Type == "view" {
		return d, l.addViewColumns(ctx, d, at)
	}
	counted := []Table{d.Table}
	err = l.countByScan(ctx, counted, snapshot)
	d.Table = counted[0]
	return d, err
}

func describeTable(ctx context.Context, tx *catalog.Tx, table catalog.Table, snapshot int64) (*Description, error) {
	history, err := definition.Load(ctx, tx, table.ID)
	if err != nil {
		return nil, err
	}
	measured, err := measure(ctx, tx, history, []catalog.Table{table}, snapshot)
	if err != nil {
		return nil, err
	}
	d := &Description{Table: measured[0], Options: map[string]string{}}
	def, _ := history.At(table.ID, snapshot)
	for _, c := range def.Columns {
		column := Column{Name: c.Name, Type: definition.Plain(c.DeclaredType()), Nullable: c.Nullable, Comment: def.ColumnComments[c.ID]}
		value := definition.Default(c)
		if value != "" {
			column.Default = &value
		}
		d.Columns = append(d.Columns, column)
	}
	for _, key := range def.PartitionBy {
		d.PartitionBy = append(d.PartitionBy, definition.Plain(key))
	}
	for _, key := range def.SortBy {
		d.SortBy = append(d.SortBy, definition.Plain(key))
	}
	for _, option := range tx.Settings().Options {
		if option.Scope != catalog.TableScope || option.ScopeID != table.ID {
			continue
		}
		own := level{scope: option.Scope, id: table.ID}
		if d.Options[option.Key], err = shown(ctx, tx, catalog.OptionKey{Name: option.Key}, own, option.Value); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func describeView(ctx context.Context, tx *catalog.Tx, name string, snapshot int64, noTable error) (*Description, error) {
	views, err := tx.Views().Versions(ctx)
	if err != nil {
		return nil, err
	}
	names := make([]catalog.Table, len(views))
	for i, view := range views {
		names[i] = view.Table
	}
	found, err := tablename.FindAmong(names, name, snapshot)
	if err != nil {
		return nil, noTable
	}
	view := views[slices.Index(names, found)]
	history, err := definition.Load(ctx, tx, view.ID)
	if err != nil {
		return nil, err
	}
	d := &Description{Table: viewEntry(tx, history, view, snapshot), Options: map[string]string{}, SQL: catalog.InLake(view.SQL)}
	d.FileSizes = []SizeBand{}
	d.viewComments, err = tx.Views().ColumnComments(ctx, view.ID, snapshot)
	return d, err
}

// addViewColumns asks DuckDB, since nothing else can work out a view's columns.
func (l *Lake) addViewColumns(ctx context.Context, d *Description, at *Point) error {
	rows, err := l.QueryAt(ctx, at, "FROM "+d.sql()+" LIMIT 0")
	if err != nil {
		return err
	}
	for _, column := range rows.Columns() {
		comment := d.viewComments[engine.FoldName(column.Name)]
		d.Columns = append(d.Columns, Column{Name: column.Name, Type: column.Type, Nullable: true, Comment: comment})
	}
	return rows.Close()
}
