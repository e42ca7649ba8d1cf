package write

import (
	"context"
	"errors"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// mergeDirectly fetches the inputs, and joins them if that takes no DuckDB at all.
func (w *Writer) mergeDirectly(ctx context.Context, sharers int) (done bool, err error) {
	c := w.Task.Compaction
	w.Result.Replaced = c.Files
	if w.source, w.removeCopies, err = w.tools.Files.Fetch(ctx, Source(w.Table, c)); err != nil || !w.MayBeDirect() {
		return false, err
	}
	keys, _ := w.sortColumns()
	merge, err := w.tools.Files.Inspect(ctx, w.Table.Target(), w.source, native.Work{SortBy: keys, Whole: true}, sharers)
	if merge == nil {
		return false, err
	}
	whole := wholeOf(c.Files)
	if merge.HasRowIDs || len(keys) > 0 {
		whole.firstRow = catalog.Optional{}
	}
	whole.sortBy = keys
	return true, w.writeNatively(w.mergedSet(), []part{whole}, func(outputs []datafile.Output) ([]datafile.Written, error) {
		return merge.Write(ctx, outputs, nil)
	})
}

// sortColumns returns a compaction's sort order if each key is a column without fields. Any other order takes DuckDB.
func (w *Writer) sortColumns() (keys []native.SortKey, plain bool) {
	present, written := w.Table.Columns.At(catalog.Present), w.Table.Columns.At(w.Task.Compaction.Version)
	for _, key := range w.Table.SortOrder {
		tokens := sqltext.Parse(key.Expression).Tokens
		if len(tokens) != 1 || !tokens[0].IsName() {
			return nil, false
		}
		at := slices.IndexFunc(present, func(c catalog.Column) bool { return engine.SameName(c.Name, tokens[0].Text) })
		if at < 0 || !slices.ContainsFunc(written, func(c catalog.Column) bool { return c.ID == present[at].ID && len(c.Children) == 0 }) {
			return nil, false
		}
		keys = append(keys, native.SortKey{Column: present[at].ID, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return keys, true
}

// writeNatively writes a file for each part. They check themselves.
func (w *Writer) writeNatively(set rowSet, parts []part, write func([]datafile.Output) ([]datafile.Written, error)) error {
	outputs, places := make([]datafile.Output, len(parts)), make([]place, len(parts))
	for i, p := range parts {
		var err error
		if places[i], err = set.place(p.partition); err != nil {
			return err
		}
		outputs[i] = set.output(p, datafile.NewTarget(places[i].dir, w.Table.Writing))
	}
	files, err := write(outputs)
	for i, file := range files {
		p := parts[i]
		if p.startsLater {
			p.firstInserted.V = file.FirstInserted
		}
		added := w.newFile(set, p, places[i], file.DataFile, outputs[i].RowIDs)
		if err == nil {
			w.Result.Added = append(w.Result.Added, added)
			w.Unsynced = append(w.Unsynced, file.Path)
		}
	}
	if errors.Is(err, datafile.ErrAltered) {
		return explainAltered(nil)
	}
	return err
}

func (s rowSet) output(p part, to datafile.Target) datafile.Output {
	content := s.content(p, p.consecutive())
	return datafile.Output{To: to, Count: p.rows, Output: native.Output{
		RowIDs:    content.RowIDs,
		FirstRow:  p.firstRow.V,
		Snapshots: content.Snapshots,
		Snapshot:  s.origin(p).Begin(),
		Rows:      p.numbers,
		SortBy:    p.sortBy,
	}}
}
