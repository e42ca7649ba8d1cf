package translate

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
)

// Write is [Reading.WriteData] or [Reading.WriteDeletes].
type Write func(ctx context.Context, f *File, dir string) (Listed, error)

// WriteData returns the lake's own file, or else writes a copy into a folder: the rows that are in the snapshot, in Iceberg's types.
func (r *Reading) WriteData(ctx context.Context, f *File, dir string) (Listed, error) {
	if !f.IsCopied() {
		return Listed{Path: f.Source.Path, Rows: f.stored.rows, Size: f.stored.size}, nil
	}
	if err := r.lake.Reach(ctx, dir); err != nil {
		return Listed{}, err
	}
	files := datafile.New(r.lake.Conn(), r.lake.Storage)
	defer files.Close()
	from, err := r.rowsOf(ctx, files, f)
	if err != nil {
		return Listed{}, err
	}
	if err := r.checkExact(ctx, f.shape, from); err != nil {
		return Listed{}, err
	}
	values := each(f.shape.Stored, func(c catalog.Column) string {
		return "CAST(" + datafile.Name(c) + " AS " + c.SQLType() + ") AS " + datafile.Name(c)
	})
	content := datafile.Content{Columns: f.shape.Stored, From: "(SELECT " + values + " FROM " + from + ")"}
	written, err := files.WriteExact(ctx, datafile.Target{Dir: dir}, content)
	if err != nil {
		return Listed{}, err
	}
	if want := f.Source.Rows - f.Deleted; written.Rows != want {
		return Listed{}, problem.New("a copy of %s has %d rows, and should have %d", f.Source.Path, written.Rows, want).
			Hint("`lakectl check --deep` says whether the file is damaged")
	}
	return Listed{Path: written.Path, Rows: written.Rows, Size: written.Size}, nil
}

// rowsOf is a FROM item with the rows of a file that are in its snapshot.
func (r *Reading) rowsOf(ctx context.Context, files *datafile.Files, f *File) (string, error) {
	if f.file == nil {
		return r.inlinedRows(f.shape, f.snapshot), nil
	}
	hidden, err := r.hiddenPositions(ctx, f)
	if err != nil {
		return "", err
	}
	rows, err := r.scan(ctx, files, f)
	return rows + " ANTI JOIN " + hidden + " USING (" + datafile.Position + ")", err
}

func (r *Reading) scan(ctx context.Context, files *datafile.Files, f *File) (string, error) {
	if err := r.lake.Reach(ctx, f.Source.Path); err != nil {
		return "", err
	}
	return files.Scan(ctx, datafile.Source{Columns: f.shape.columns, Files: []catalog.DataFile{*f.Source}, Mappings: r.mappings})
}

// checkExact refuses rows with a value that a copy would change. Only inlined rows can have one.
func (r *Reading) checkExact(ctx context.Context, shape *Shape, from string) error {
	var conditions, names []string
	for _, c := range shape.columns {
		for _, leaf := range guard.Leaves(datafile.Name(c), c.SQLType()) {
			if lost := r.rules.lostInCopy(leaf); lost != "" {
				conditions, names = append(conditions, "bool_or("+lost+")"), append(names, c.Name)
			}
		}
	}
	found, err := guard.Holds(ctx, r.lake.Conn(), from, conditions)
	if at := slices.Index(found, true); at >= 0 {
		return problem.New("column %q has an inlined value that its type in Iceberg cannot hold", names[at]).
			Hint("make a copy of the table in which the column is converted").Kind(ErrInexpressible)
	}
	return err
}

// lostInCopy is a condition that a copy cannot hold one of a row's values, or "" if it holds all.
func (rules Rules) lostInCopy(leaf guard.Leaf) string {
	switch {
	case leaf.Type == "UBIGINT" && rules.AsStored:
		return leaf.Any(func(value string) string { return fmt.Sprint(value, " > ", math.MaxInt64) })
	case leaf.Type == "TIME_NS", leaf.IsInterval() && !rules.AsStored: // They are written as text.
		return ""
	}
	return leaf.LostInParquet()
}

// WriteDeletes writes a file's position deletes into a folder.
func (r *Reading) WriteDeletes(ctx context.Context, f *File, dir string) (Listed, error) {
	file := Listed{Path: dir + uuid.NewString() + "-deletes.parquet", Rows: f.Deleted}
	hidden, err := r.hiddenPositions(ctx, f)
	if err != nil {
		return file, err
	}
	if err := r.lake.Reach(ctx, dir); err != nil {
		return file, err
	}
	if err := r.lake.Storage.MakeDir(ctx, dir); err != nil {
		return file, err
	}
	statement := fmt.Sprintf(`
		COPY (SELECT %s AS file_path, %s AS pos FROM %s ORDER BY pos)
		TO %s (FORMAT parquet, FIELD_IDS {file_path: %d, pos: %d})`,
		engine.Literal(f.Source.Path), datafile.Position, hidden,
		engine.Literal(file.Path), metadata.DeletePathField, metadata.DeletePosField)
	if err := r.lake.Conn().Exec(ctx, statement); err != nil {
		return file, problem.During("write the deletes of "+f.Source.Path, err)
	}
	object, err := r.lake.Storage.Stat(ctx, file.Path)
	file.Size = object.Size
	return file, err
}
