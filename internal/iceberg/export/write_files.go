package export

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
)

// writeFiles writes the copies and delete files that the last export lacks, and returns every file by its key.
func (x *exporter) writeFiles(ctx context.Context, fresh exportedFile) (map[string]exportedFile, error) {
	all := map[string]exportedFile{}
	for _, f := range x.files {
		var err error
		if all[f.key], err = x.dataFile(ctx, f, fresh); err != nil {
			return nil, err
		}
		if f.deleteKey == "" {
			continue
		}
		deletes, known := x.previous.Files[f.deleteKey]
		if !known {
			if deletes, err = x.writeDeletes(ctx, f, fresh); err != nil {
				return nil, fmt.Errorf("write the deletes of %s: %w", f.source.Path, err)
			}
		}
		all[f.deleteKey] = deletes
	}
	return all, nil
}

// dataFile returns what the export names for a file: what the last one did, the lake's own file, or a new copy.
func (x *exporter) dataFile(ctx context.Context, f *exportFile, fresh exportedFile) (_ exportedFile, err error) {
	data, known := x.previous.Files[f.key]
	if !known {
		data = fresh
		data.Path = f.source.Path
	}
	if !known && f.copied {
		if data.Path, err = x.copy(ctx, f); err != nil {
			return data, err
		}
	}
	if f.footer == nil {
		if f.footer, err = footer.Read(ctx, x.session.Storage, data.Path); err != nil {
			return data, err
		}
	}
	data.Rows, data.Size = f.footer.Rows, f.footer.Size
	return data, nil
}

func (x *exporter) deletedFrom(f *exportFile) string {
	return fmt.Sprintf("(SELECT %s FROM %s WHERE %s = %d)", datafile.Position, x.deleted, datafile.FileID, f.source.ID)
}

// copy writes the rows of a file that are in the snapshot, or the inlined ones, in Iceberg's types.
func (x *exporter) copy(ctx context.Context, f *exportFile) (path string, err error) {
	conn, inlined := x.session.Conn(), f.source.Path == ""
	if inlined {
		mode := catalog.LakeMode{Reads: &catalog.Reads{Tables: []int64{x.table.ID}}}
		if conn, err = x.session.AttachLake(ctx, mode); err != nil {
			return "", err
		}
		defer conn.Close()
		if err := guard.DistrustStatistics(ctx, x.session); err != nil {
			return "", err
		}
	}
	files := datafile.New(conn, x.session.Storage)
	defer files.Close()
	from := fmt.Sprintf("%s AT (VERSION => %d) WHERE %s", x.table.SQL(), x.snapshot, x.isInlined())
	if !inlined {
		source := datafile.Source{Columns: x.columns, Files: []catalog.DataFile{f.source}, Mappings: x.mappings}
		if from, err = files.Scan(ctx, source); err != nil {
			return "", err
		}
		from += " ANTI JOIN " + x.deletedFrom(f) + " USING (" + datafile.Position + ")"
	}
	values := make([]string, len(x.stored))
	for i, c := range x.stored {
		value := datafile.Name(c)
		if inlined {
			value = engine.Ident(c.Name)
		}
		values[i] = "CAST(" + value + " AS " + c.SQLType() + ") AS " + datafile.Name(c)
	}
	written, err := files.WriteExact(ctx, datafile.Target{Dir: x.report.Location + "/data/"},
		datafile.Content{Columns: x.stored, From: "(SELECT " + strings.Join(values, ", ") + " FROM " + from + ")"})
	if err != nil {
		return "", err
	}
	if want := f.source.Rows - f.deleted; written.Rows != want {
		return "", problem.New("a copy has %d rows, and should have %d", written.Rows, want).Kind(problem.ErrConflict).
			Hint("maintenance may have moved them meanwhile; run `lakectl flush`, and then this again")
	}
	return written.Path, nil
}

// isInlined is a SQL condition on the table's rows. A column of the table hides a virtual one of its name.
func (x *exporter) isInlined() string {
	if slices.ContainsFunc(x.columns, func(c catalog.Column) bool { return engine.SameName(c.Name, "filename") }) {
		return engine.Among("rowid", x.inlinedIDs)
	}
	return "filename IN (" + engine.Literals(x.inlined) + ")"
}

func (x *exporter) writeDeletes(ctx context.Context, f *exportFile, file exportedFile) (exportedFile, error) {
	file.Path, file.Rows = x.report.Location+"/data/"+uuid.NewString()+"-deletes.parquet", f.deleted
	if err := x.session.Storage.MakeDir(ctx, x.report.Location+"/data"); err != nil {
		return file, err
	}
	statement := fmt.Sprintf(`
		COPY (SELECT %s AS file_path, %s AS pos FROM %s ORDER BY pos)
		TO %s (FORMAT parquet, FIELD_IDS {file_path: %d, pos: %d})`,
		engine.Literal(f.source.Path), datafile.Position, x.deletedFrom(f),
		engine.Literal(file.Path), metadata.DeletePathField, metadata.DeletePosField)
	if err := x.session.Conn().Exec(ctx, statement); err != nil {
		return file, err
	}
	object, err := x.session.Storage.Stat(ctx, file.Path)
	file.Size = object.Size
	return file, err
}
