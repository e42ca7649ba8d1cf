package rewrite

import (
	"context"
	"runtime"

	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// mostAtOnce is how many small tasks are written side by side. In a bucket they mostly wait.
const mostAtOnce = 16

// catalogCores are kept for the commits. They take the longest, and would wait behind the writers at each statement.
const catalogCores = 1

// task is one on its way from being written to being committed.
type task struct {
	write.Writer
	table *table
	// inlined is set for a flush that has not begun.
	inlined *inlinedRead
}

func (t *task) writeDirectly(ctx context.Context, tools write.Tools, sharers int) directResult {
	if t.inlined != nil {
		<-t.inlined.done
		t.Held = t.inlined.held.Of(t.Task.Flush)
		t.inlined = nil
	}
	done, err := t.Directly(ctx, tools, sharers)
	return directResult{done, err}
}

// concurrentTask is a small one that is being written beside others, without DuckDB.
type concurrentTask struct {
	*task
	footprint write.Footprint
	result    chan directResult
}

type directResult struct {
	done bool
	err  error
}

// write has a task written, and committed now or with the next few. The
// outcome goes to its table; an error means that the run cannot go on.
func (w *rewriter) write(ctx context.Context, to *table, planned plan.Task) error {
	t := &task{table: to, Writer: write.Writer{Table: to.plan.Table, Task: planned}, inlined: w.inlined[planned.Flush]}
	delete(w.inlined, planned.Flush)
	if footprint := t.Footprint(); footprint.Small() && (planned.Flush != nil || t.MayBeDirect()) {
		return w.startConcurrent(ctx, t, footprint)
	}
	// A long write would keep the finished tasks from their commit.
	makeWay := w.finishConcurrent
	if planned.Estimate().BytesReplaced > write.MostBytesHeld {
		makeWay = w.commitAll
	}
	if err := makeWay(ctx); err != nil {
		return err
	}
	tools, err := w.tools(ctx, t)
	if err != nil {
		return w.giveUp(ctx, t, err)
	}
	return w.finishWriting(ctx, t, t.writeDirectly(ctx, tools, 1))
}

func (w *rewriter) tools(ctx context.Context, t *task) (write.Tools, error) {
	paths := []string{t.Table.Dir}
	for _, file := range t.Task.Inputs(t.Table).Files {
		paths = append(paths, file.Path)
	}
	files, err := w.run.Files(ctx, paths...)
	return write.Tools{Catalog: w.run.Catalog, Conn: w.run.Conn(), Files: files}, err
}

// finishWriting has DuckDB write what was decided to be its part. A failure is reported, and not tried another way.
func (w *rewriter) finishWriting(ctx context.Context, t *task, direct directResult) error {
	err := direct.err
	if err == nil && !direct.done {
		err = w.writeThroughDuckDB(ctx, t)
	}
	t.Close()
	if err != nil {
		return w.giveUp(ctx, t, err)
	}
	for _, note := range t.Notes {
		w.run.Note("%s", note)
	}
	return w.queue(ctx, t)
}

func (w *rewriter) writeThroughDuckDB(ctx context.Context, t *task) error {
	tools, err := w.tools(ctx, t)
	if err != nil {
		return err
	}
	return t.ThroughDuckDB(ctx, tools)
}

// startConcurrent begins to write a task, once there is room for it.
func (w *rewriter) startConcurrent(ctx context.Context, t *task, footprint write.Footprint) error {
	for !w.hasRoom(footprint) {
		if err := w.finishOldest(ctx); err != nil {
			return err
		}
	}
	tools, err := w.tools(ctx, t)
	if err != nil {
		return w.giveUp(ctx, t, err)
	}
	result := make(chan directResult, 1)
	w.writing = append(w.writing, concurrentTask{t, footprint, result})
	start := func() { w.writers.add(func() { result <- t.writeDirectly(ctx, tools, mostAtOnce) }) }
	if t.inlined == nil {
		start()
	} else {
		t.inlined.then(start)
	}
	return nil
}

// limitWriters lets them have all cores but so many. Tasks in a bucket mostly wait, and so are not held to that.
func (w *rewriter) limitWriters(coresLeft int) {
	most := mostAtOnce
	if storage.IsLocal(w.run.DataPath()) {
		most = min(max(runtime.GOMAXPROCS(0)-coresLeft, 1), most)
	}
	w.writers.setLimit(most)
}

// await returns when a task is written, and until then lends the writers the catalog's core.
func (w *rewriter) await(t concurrentTask) directResult {
	if len(t.result) == 0 {
		w.limitWriters(0)
		defer w.limitWriters(catalogCores)
	}
	return <-t.result
}

func (w *rewriter) hasRoom(footprint write.Footprint) bool {
	for _, other := range w.writing {
		footprint = footprint.Plus(other.footprint)
	}
	// Tasks that wait for their turn keep the writers busy during a commit. Under a deadline they could start too late.
	most := mostAtOnce
	if w.deadline.IsZero() {
		most = w.tasksPerCommit()
	}
	return len(w.writing) < most && footprint.Small()
}

func (w *rewriter) finishOldest(ctx context.Context) error {
	oldest := w.writing[0]
	w.writing = w.writing[1:]
	return w.finishWriting(ctx, oldest.task, w.await(oldest))
}

func (w *rewriter) finishConcurrent(ctx context.Context) error {
	for len(w.writing) > 0 {
		if err := w.finishOldest(ctx); err != nil {
			return err
		}
	}
	return nil
}

// abandonWriting tidies up after a step that has ended early.
func (w *rewriter) abandonWriting(ctx context.Context) {
	w.forks.Wait()
	var begun []string
	for _, t := range w.writing {
		w.await(t)
		t.Close()
		begun = append(begun, t.Begun...)
	}
	w.writing = nil
	w.run.Discard(ctx, begun)
}
