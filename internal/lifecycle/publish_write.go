package lifecycle

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/session"
)

// placedExcerpt is an excerpt with its place at the destination, and its catalog rows once they are known.
type placedExcerpt struct {
	*excerpt
	dir  string // its table's
	data catalog.DataFile
	// newDeletes has no Path if there are none.
	newDeletes catalog.DeleteFile
	// reused means that an earlier run has written it.
	reused bool
}

func (e *placedExcerpt) deletesPath() string { return e.dir + e.stem + "-delete.parquet" }

// reuse takes the rows from the catalog of an earlier run, if its files are still there.
func (e *placedExcerpt) reuse(earlier *earlierRun, there sizes) {
	present := func(f catalog.File) bool { return f.Path != "" && there[f.Path] == f.Size }
	data, deletes := earlier.data[e.data.Path], earlier.deletes[e.deletesPath()]
	dataFits := !e.newData || present(data.File)
	deletesFit := present(deletes.File) || (e.newData && deletes.Path == "")
	if !dataFits || !deletesFit {
		return
	}
	e.reused, e.newDeletes = true, deletes
	if e.newData {
		e.adopt(data)
	}
}

// adopt takes a written file's facts into the row that the dump has for it.
func (e *placedExcerpt) adopt(written catalog.DataFile) {
	e.data.Rows, e.data.Size, e.data.FooterSize, e.data.Key = written.Rows, written.Size, written.FooterSize, written.Key
	e.data.Stats, e.data.PartialMax, e.data.RowIDStart, e.data.Checksum = written.Stats, written.PartialMax, catalog.Optional{}, written.Checksum
}

// excerptWriter writes excerpts to a scratch folder, and copies them to the destination.
type excerptWriter struct {
	*Publication
	copied  *session.Session
	files   *datafile.Files
	scratch string
}

const marksTable = "temp.main.lakectl_marks"

func (p *Publication) writeExcerpts(ctx context.Context, copied *session.Session) error {
	w := excerptWriter{p, copied, datafile.New(copied.Catalog.Conn(), copied.Storage), filepath.Join(p.dump.dir, "excerpts") + "/"}
	defer w.files.Close()
	for _, e := range p.excerpts {
		if e.reused {
			continue
		}
		if err := w.write(ctx, e); err != nil {
			return fmt.Errorf("publish the rows of %s: %w", e.file().Path, err)
		}
		w.files.Reset()
		if err := os.RemoveAll(w.scratch); err != nil {
			return err
		}
	}
	return copied.Catalog.Write(ctx, func(tx *catalog.Tx) error { return p.addExcerpts(ctx, tx) })
}

func (w excerptWriter) write(ctx context.Context, e *placedExcerpt) error {
	if err := w.copied.Reach(ctx, e.file().Path); err != nil {
		return err
	}
	conn := w.copied.Catalog.Conn()
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+marksTable+" ("+datafile.MarkColumns+")"); err != nil {
		return err
	}
	if err := conn.Insert(ctx, marksTable, e.marks); err != nil {
		return err
	}
	if err := w.files.ReadDeletes(ctx, marksTable, e.deletes); err != nil {
		return err
	}
	e.target.Dir = w.scratch
	// A name that is used again must have its old key, since readers cache files by name.
	if secret := e.file().Key; secret != "" {
		e.target.KeySeed = secret + e.stem
	}
	marks := fmt.Sprintf("(SELECT %s, min(%s) AS %[2]s FROM %s WHERE %[2]s <= %[4]d GROUP BY ALL)", datafile.Position, datafile.Died, marksTable, w.SnapshotID)
	if e.newData {
		var err error
		if marks, err = w.writeData(ctx, e, marks); err != nil || !w.options.History {
			return err
		}
	}
	deletes, err := w.files.WriteDeletes(ctx, e.target, e.data, marks)
	if err != nil || deletes.Rows == 0 {
		return err
	}
	e.newDeletes = deletes
	e.newDeletes.Path = e.deletesPath()
	return w.ship(ctx, deletes.File, e.newDeletes.Path)
}

// writeData writes the rows that readers may see. It returns the marks by their positions in the new file.
func (w excerptWriter) writeData(ctx context.Context, e *placedExcerpt, marks string) (string, error) {
	source, removeCopies, err := w.files.Fetch(ctx, e.source)
	if err != nil {
		return "", err
	}
	defer removeCopies()
	scan, err := w.files.Scan(ctx, source)
	if err != nil {
		return "", err
	}
	rows := fmt.Sprintf("(FROM %s WHERE %s <= %d)", scan, datafile.Born, w.SnapshotID)
	content := datafile.Content{Columns: source.Columns, From: rows, RowIDs: true, Snapshots: true, RowBytes: e.file().Size / max(e.file().Rows, 1)}
	if !w.options.History {
		content.Snapshots = false
		content.From = fmt.Sprintf("(SELECT * REPLACE (%d::BIGINT AS %s) FROM %s ANTI JOIN %s USING (%s))", w.SnapshotID, datafile.Born, rows, marks, datafile.Position)
	}
	content.From += " ORDER BY " + datafile.Position
	written, _, err := w.files.WriteVerified(ctx, e.target, content, func(file *catalog.DataFile) { file.Begin = e.data.Begin })
	if err != nil {
		return "", err
	}
	e.adopt(written)
	if written.Rows > 0 {
		if err := w.ship(ctx, written.File, e.data.Path); err != nil {
			return "", err
		}
	}
	if !w.options.History {
		return "", nil
	}
	const renumbered = "lakectl_renumbered"
	return renumbered, w.copied.Catalog.Conn().Exec(ctx, fmt.Sprintf(`CREATE OR REPLACE TEMP TABLE %s AS SELECT place AS %s, %s
		FROM (SELECT %[2]s, row_number() OVER (ORDER BY %[2]s) - 1 AS place FROM %[4]s) JOIN %s USING (%[2]s)`,
		renumbered, datafile.Position, datafile.Died, rows, marks))
}

func (w excerptWriter) ship(ctx context.Context, file catalog.File, to string) error {
	w.CopiedFiles++
	w.CopiedBytes += file.Size
	return copyFiles(ctx, w.session.Storage, []transfer{{file, to}}, nil)
}

// addExcerpts replaces the rows that have stood in for the excerpts.
func (p *Publication) addExcerpts(ctx context.Context, tx *catalog.Tx) error {
	if err := advanceCounters(ctx, tx); err != nil {
		return err
	}
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	var replaced []int64
	var data []catalog.DataFile
	var deletes []catalog.DeleteFile
	dirs := map[int64]string{}
	for _, e := range p.excerpts {
		dirs[e.data.TableID] = e.dir
		if e.newData {
			replaced = append(replaced, e.data.ID)
		}
		if e.newData && e.data.Rows > 0 {
			data = append(data, e.data)
		}
		if file := e.newDeletes; file.Path != "" {
			file.ID, file.DataFileID, file.TableID, file.End = latest.NextFileID+int64(len(deletes)), e.data.ID, e.data.TableID, e.data.End
			deletes = append(deletes, file)
		}
	}
	p.checksummed = append(p.checksummed, catalog.AllFiles(data, deletes)...)
	if err := tx.RemoveDataFiles(ctx, replaced); err != nil {
		return err
	}
	if err := tx.AddFiles(ctx, dirs, data, deletes); err != nil {
		return err
	}
	return advanceCounters(ctx, tx)
}
