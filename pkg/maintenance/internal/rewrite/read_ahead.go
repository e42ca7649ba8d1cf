package rewrite

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

// valuesPerRead bounds what is held of rows that wait to be written.
const valuesPerRead = 100_000

// leastShared tables are worth a second connection.
const leastShared = 64

// inlinedRead is the reading of the inlined rows of some flushes.
type inlinedRead struct {
	scans read.Scans
	// held is set when done is closed.
	held read.HeldRows
	done chan struct{}
}

// run holds nothing after a failure, which may be that of any of the tables. DuckDB then takes each alone, and only that one fails.
func (r *inlinedRead) run(ctx context.Context, lake *catalog.Catalog) {
	defer close(r.done)
	if held, err := r.scans.Read(ctx, lake); err == nil {
		r.held = held
	}
}

// then calls next when the rows have been read, and does not wait for that.
func (r *inlinedRead) then(next func()) {
	select {
	case <-r.done:
		next()
	default:
		go func() {
			<-r.done
			next()
		}()
	}
}

// readInlined reads the small inlined tables of the next few flushes, unless it has already.
// Unless there is no other work, a writer does so on a connection of its own.
func (w *rewriter) readInlined(ctx context.Context, next []*table) {
	if current := next[0].plan.Tasks[0].Flush; current == nil || w.inlined[current] != nil {
		return
	}
	reading := &inlinedRead{done: make(chan struct{})}
	tables := w.tasksPerCommit()
	// Nothing can be written until the first rows are read, so two connections share those of the first commit.
	if w.commits == 0 && len(w.written)+len(w.writing) < tables {
		tables = min(tables, max(len(w.Tables), leastShared)) / 2
	}
	for _, t := range next[:min(len(next), tables)] {
		flush := t.plan.Tasks[0].Flush
		w.inlined[flush] = reading
		reading.scans.Add(t.plan.Table, flush)
		if reading.scans.Values > valuesPerRead {
			break
		}
	}
	if isAlone := len(w.writing) == 0 && len(next) <= tables; isAlone || reading.scans.Values == 0 {
		reading.run(ctx, w.run.Catalog)
		return
	}
	fork, closeFork, err := w.run.Catalog.Fork(ctx)
	if err != nil {
		reading.run(ctx, w.run.Catalog)
		return
	}
	w.forks.Add(1)
	w.writers.add(func() {
		defer w.forks.Done()
		defer closeFork()
		reading.run(ctx, fork)
	})
}
