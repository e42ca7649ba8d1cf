package rewrite

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

// valuesPerRead bounds what is held of rows that wait to be written.
const valuesPerRead = 100_000

type inlinedRead struct {
	rows read.HeldRows
	err  error
}

// readInlined reads the small inlined tables of the next few flushes, unless it has
// already. One transaction serves them all, since on SQLite each parses the whole schema.
func (w *rewriter) readInlined(ctx context.Context, next []*table) {
	current := next[0].plan.Tasks[0].Flush
	if _, done := w.inlined[current]; done || current == nil {
		return
	}
	next = next[:min(len(next), w.tasksPerCommit())]
	readAll := func(tx *catalog.Tx) error {
		var values int64
		for _, t := range next {
			current = t.plan.Tasks[0].Flush
			rows, err := read.InlinedRows(ctx, tx, t.plan.Table, current)
			if err != nil {
				return err
			}
			w.inlined[current] = inlinedRead{rows: rows}
			values += rows.Values()
			if values > valuesPerRead {
				break
			}
		}
		return nil
	}
	err := w.run.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		return tx.Inlined().ScanMany(ctx, len(next), func() error { return readAll(tx) })
	})
	if err != nil { // it fails the table that was being read, and those after it get a transaction of their own
		w.inlined[current] = inlinedRead{err: err}
	}
}
