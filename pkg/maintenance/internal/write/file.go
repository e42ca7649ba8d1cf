package write

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// writePart writes one data file, and a delete file if its rows were deleted at different snapshots.
func (w *Writer) writePart(ctx context.Context, set rowSet, p part) error {
	how := method{consecutive: p.consecutive() && !p.unordered}
	file, scan, err := w.writeChecked(ctx, set, p, how)
	for how.adapt(set, file, err) {
		if file.Written.Path != "" {
			w.Abandoned = append(w.Abandoned, file.Written.Path)
		}
		file, scan, err = w.writeChecked(ctx, set, p, how)
	}
	switch {
	case errors.Is(err, datafile.ErrAltered):
		return explainAltered(set.columns)
	case err != nil:
		return explainMemory(err)
	}
	if p.firstDeleted != p.lastDeleted {
		earlier := fmt.Sprintf("(SELECT f.%s, p.%s FROM %s f JOIN %s p USING (%s) WHERE p.%[2]s < %[6]d)",
			datafile.Position, datafile.Deleted, scan, p.from, datafile.RowID, p.lastDeleted.V)
		deletes, err := w.writeDeletes(ctx, file.Row(), earlier)
		if err != nil {
			return err
		}
		file.Deletes = &deletes
	}
	w.Result.Added = append(w.Result.Added, file)
	return nil
}

// method is how DuckDB writes a file. The first is the one that mostly works, and gives the smallest file.
type method struct{ consecutive, noDictionary, oneThread bool }

// adapt removes a known cause of a file that has read back altered or run out of memory. It reports whether there is one.
func (m *method) adapt(set rowSet, failed catalog.NewFile, err error) bool {
	switch {
	case engine.OutOfMemory(err) && !m.oneThread:
		m.oneThread = true
	case !errors.Is(err, datafile.ErrAltered):
		return false
	// Only rows that are held or inlined are put in order. A scan mostly gives them so, and the digest tells when it did not.
	case m.consecutive && !failed.Origin.StoresRowIDs:
		m.consecutive = false
	case !m.noDictionary && datafile.DictionaryMayAlter(set.columns):
		m.noDictionary = true
	default:
		return false
	}
	return true
}

// writeChecked writes a file, reads it back as the lake will, and compares digests. It also returns that scan.
func (w *Writer) writeChecked(ctx context.Context, set rowSet, p part, how method) (file catalog.NewFile, scan string, err error) {
	digest := func() string { return p.digest }
	if p.digest == "" {
		if p.from, digest, err = w.tools.Files.Digesting(set.columns, p.from); err != nil {
			return file, "", err
		}
	}
	if file, err = w.writeFile(ctx, set, p, how); err != nil {
		return file, "", err
	}
	if file.Written.Rows != p.rows {
		return file, "", errMiscounted(file.Written.Rows, p.rows)
	}
	scan, err = w.tools.Files.ReadBack(ctx, set.columns, file.Row(), digest())
	return file, scan, err
}

func (w *Writer) writeFile(ctx context.Context, set rowSet, p part, how method) (catalog.NewFile, error) {
	content := set.content(p, how.consecutive)
	content.NoDictionary = how.noDictionary
	var sorted string
	if !p.isDeleted() {
		sorted = w.sorted(ctx, set.columns, p.from)
	}
	if sorted != "" {
		content.From = sorted
		content.RowIDs = true
	} else if set.held || set.inlined {
		content.From += " ORDER BY " + datafile.RowID
	}
	return w.store(set, p, content, func(to datafile.Target) (file catalog.DataFile, err error) {
		if !how.oneThread {
			return w.tools.Files.Write(ctx, to, content)
		}
		err = w.tools.Files.OnOneThread(ctx, func() (err error) {
			file, err = w.tools.Files.Write(ctx, to, content)
			return err
		})
		return file, err
	})
}

func (s rowSet) origin(p part) catalog.Origin {
	return catalog.Origin{
		FirstRowID:    p.firstRow,
		FirstInserted: p.firstInserted.V,
		ColumnsSince:  s.columnsSince,
		LastDeleted:   p.lastDeleted,
	}
}

// content stores row ids and snapshots in the file only if its catalog row cannot say them.
func (s rowSet) content(p part, consecutive bool) datafile.Content {
	begin := catalog.Some(s.origin(p).Begin())
	return datafile.Content{
		Columns:   s.columns,
		From:      p.from,
		RowBytes:  s.rowBytes,
		RowIDs:    !consecutive,
		Snapshots: p.firstInserted != begin || p.lastInserted != begin,
		Unordered: p.unordered,
	}
}

// store has a file written in its partition's folder.
func (w *Writer) store(
	set rowSet, p part, content datafile.Content, write func(datafile.Target) (catalog.DataFile, error),
) (catalog.NewFile, error) {
	place, err := set.place(p.partition)
	if err != nil {
		return catalog.NewFile{}, err
	}
	written, err := write(datafile.NewTarget(place.dir, w.Table.Writing))
	return w.newFile(set, p, place, written, content.RowIDs), err
}

// newFile notes a file that may have been left, and says where its rows come from.
func (w *Writer) newFile(set rowSet, p part, place place, written catalog.DataFile, storesRowIDs bool) catalog.NewFile {
	if written.Path != "" {
		w.Begun = append(w.Begun, written.Path)
	}
	written.TableID = w.Table.ID
	written.PartitionID = set.partitionID
	written.PartitionValues = place.values
	origin := set.origin(p)
	origin.StoresRowIDs = storesRowIDs
	return catalog.NewFile{Written: written, Origin: origin}
}

func explainMemory(err error) error {
	if !engine.OutOfMemory(err) {
		return err
	}
	failed := problem.New("writing the rows needs more memory than the limit allows, so they were left as they are").Because(err)
	if strings.Contains(err.Error(), "max_temp_directory_size") {
		return failed.Hint("give %s more room, or raise %s", remedy.TempDir, remedy.MemoryLimit)
	}
	return failed.Hint("raise %s", remedy.MemoryLimit)
}

func explainAltered(columns []catalog.Column) error {
	for _, column := range columns {
		if column.Contains("int128", "uint128", "interval", "timetz") {
			const message = "Parquet would change a value, probably in the column %s of type %s, so the rows were left as they are"
			return problem.New(message, catalog.DisplayName(column.Name), column.SQLType()).
				Hint("keep such values as DECIMAL or VARCHAR, or leave the table out with %s", remedy.NoAutoCompact).
				Because(datafile.ErrAltered)
		}
	}
	return problem.New("%v, so the rows were left as they are", datafile.ErrAltered).
		Hint("check the storage; if it is sound, please report this").Because(datafile.ErrAltered)
}
