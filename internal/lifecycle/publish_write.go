package lifecycle

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/excerpt"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/session"
)

// placedRewrite is a rewrite with its place at the destination, and its catalog rows once they are known.
type placedRewrite struct {
	*rewrite
	dir  string // its table's
	data catalog.DataFile
	// newDeletes has no Path if there are none.
	newDeletes catalog.DeleteFile
	// reused means that an earlier run has written it.
	reused bool
}

func (r *placedRewrite) deletesPath() string { return r.dir + r.stem + "-delete.parquet" }

// reuse takes the rows from the catalog of an earlier run, if its files are still there.
func (r *placedRewrite) reuse(earlier *earlierRun, there sizes) {
	present := func(f catalog.File) bool { return f.Path != "" && there[f.Path] == f.Size }
	data, deletes := earlier.data[r.data.Path], earlier.deletes[r.deletesPath()]
	dataFits := !r.newData || present(data.File)
	deletesFit := present(deletes.File) || (r.newData && deletes.Path == "")
	if !dataFits || !deletesFit {
		return
	}
	r.reused = true
	r.newDeletes = deletes
	if r.newData {
		r.adopt(data)
	}
}

// adopt takes a written file's facts into the row that the dump has for it.
func (r *placedRewrite) adopt(written catalog.DataFile) {
	r.data.Rows = written.Rows
	r.data.Size = written.Size
	r.data.FooterSize = written.FooterSize
	r.data.Key = written.Key
	r.data.Stats = written.Stats
	r.data.PartialMax = written.PartialMax
	r.data.Checksum = written.Checksum
}

// rewriteWriter writes rewrites to a scratch folder, and copies them to the destination.
type rewriteWriter struct {
	*Publication
	copied  *session.Session
	files   *datafile.Files
	scratch string
}

const deletesTable = "temp.main.lakectl_published_deletes"

func (p *Publication) writeRewrites(ctx context.Context, copied *session.Session) error {
	w := rewriteWriter{
		Publication: p,
		copied:      copied,
		files:       datafile.New(copied.Conn(), copied.Storage),
		scratch:     filepath.Join(p.dump.dir, "rewrites") + "/",
	}
	defer w.files.Close()
	for _, r := range p.rewrites {
		if r.reused {
			continue
		}
		if err := w.write(ctx, r); err != nil {
			return fmt.Errorf("publish the rows of %s: %w", r.file().Path, err)
		}
		w.files.Reset()
		if err := os.RemoveAll(w.scratch); err != nil {
			return err
		}
	}
	replacements := make([]catalog.Replacement, len(p.rewrites))
	for i, r := range p.rewrites {
		replacements[i] = r.replacement()
	}
	return copied.Catalog.Write(ctx, func(tx *catalog.Tx) error { return excerpt.Of(tx).Replace(ctx, replacements) })
}

func (w rewriteWriter) write(ctx context.Context, r *placedRewrite) error {
	if err := w.copied.Reach(ctx, r.file().Path); err != nil {
		return err
	}
	conn := w.copied.Conn()
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+deletesTable+" ("+datafile.DeleteColumns+")"); err != nil {
		return err
	}
	if err := conn.Insert(ctx, deletesTable, r.inlinedRows()); err != nil {
		return err
	}
	if err := w.files.ReadDeletes(ctx, deletesTable, r.deletes); err != nil {
		return err
	}
	r.target.Dir = w.scratch
	// A name that is used again must have its old key, since readers cache files by name.
	if secret := r.file().Key; secret != "" {
		r.target.KeySeed = secret + r.stem
	}
	deleted := fmt.Sprintf("(SELECT %s, min(%s) AS %[2]s FROM %s WHERE %[2]s <= %[4]d GROUP BY ALL)",
		datafile.Position, datafile.Deleted, deletesTable, w.SnapshotID)
	if r.newData {
		var err error
		if deleted, err = w.writeData(ctx, r, deleted); err != nil || !w.options.History {
			return err
		}
	}
	deletes, err := w.files.WriteDeletes(ctx, r.target, r.data, deleted)
	if err != nil || deletes.Rows == 0 {
		return err
	}
	r.newDeletes = deletes
	r.newDeletes.Path = r.deletesPath()
	return w.ship(ctx, deletes.File, r.newDeletes.Path)
}

// writeData writes the rows that readers may see. It returns the deleted rows by their positions in the new file.
func (w rewriteWriter) writeData(ctx context.Context, r *placedRewrite, deleted string) (string, error) {
	source, removeCopies, err := w.files.Fetch(ctx, r.source)
	if err != nil {
		return "", err
	}
	defer removeCopies()
	scan, err := w.files.Scan(ctx, source)
	if err != nil {
		return "", err
	}
	rows := fmt.Sprintf("(FROM %s WHERE %s <= %d)", scan, datafile.Inserted, w.SnapshotID)
	content := datafile.Content{
		Columns:   source.Columns,
		From:      rows,
		RowIDs:    true,
		Snapshots: true,
		RowBytes:  r.file().Size / max(r.file().Rows, 1),
	}
	if !w.options.History {
		content.Snapshots = false
		content.From = fmt.Sprintf("(SELECT * REPLACE (%d::BIGINT AS %s) FROM %s ANTI JOIN %s USING (%s))",
			w.SnapshotID, datafile.Inserted, rows, deleted, datafile.Position)
	}
	content.From += " ORDER BY " + datafile.Position
	written, _, err := w.files.WriteVerified(ctx, r.target, content, func(file *catalog.DataFile) { file.Begin = r.data.Begin })
	if err != nil {
		return "", err
	}
	r.adopt(written)
	if written.Rows > 0 {
		if err := w.ship(ctx, written.File, r.data.Path); err != nil {
			return "", err
		}
	}
	if !w.options.History {
		return "", nil
	}
	const renumbered = "lakectl_renumbered"
	return renumbered, w.copied.Conn().Exec(ctx, fmt.Sprintf(`CREATE OR REPLACE TEMP TABLE %s AS SELECT place AS %s, %s
		FROM (SELECT %[2]s, row_number() OVER (ORDER BY %[2]s) - 1 AS place FROM %[4]s) JOIN %s USING (%[2]s)`,
		renumbered, datafile.Position, datafile.Deleted, rows, deleted))
}

func (w rewriteWriter) ship(ctx context.Context, file catalog.File, to string) error {
	w.CopiedFiles++
	w.CopiedBytes += file.Size
	return copyFiles(ctx, w.session.Storage, []transfer{{file, to}}, nil)
}

// replacement puts the written files in the place of the row that has stood in for them.
func (r *placedRewrite) replacement() catalog.Replacement {
	replacement := catalog.Replacement{Table: catalog.Table{ID: r.data.TableID, Dir: r.dir}}
	var deletes *catalog.DeleteFile
	if r.newDeletes.Path != "" {
		deletes = new(r.newDeletes)
		deletes.DataFileID = r.data.ID
		deletes.TableID = r.data.TableID
		deletes.End = r.data.End
	}
	if !r.newData {
		replacement.Kept = []catalog.FileState{{DataFile: r.data}}
		if deletes != nil {
			replacement.Deletes = []catalog.DeleteFile{*deletes}
		}
		return replacement
	}
	replacement.Replaced = []catalog.FileState{{DataFile: r.file()}}
	if r.data.Rows > 0 {
		origin := catalog.Origin{StoresRowIDs: true, FirstInserted: r.data.Begin, LastDeleted: r.data.End}
		replacement.Added = []catalog.NewFile{{Written: r.data, Origin: origin, Deletes: deletes}}
	}
	return replacement
}
