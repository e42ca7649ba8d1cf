package rewrite

import (
	"context"

	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// mostAtOnce is how many small tasks are written side by side. In a bucket they mostly wait.
const mostAtOnce = 16

// task is one on its way from being written to being committed.
type task struct {
	write.Writer
	table *table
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
	inlined := w.inlined[planned.Flush]
	delete(w.inlined, planned.Flush)
	t := &task{table: to, Writer: write.Writer{Table: to.plan.Table, Task: planned, Held: inlined.rows}}
	if inlined.err != nil {
		return w.giveUp(ctx, t, inlined.err)
	}
	if footprint := t.Footprint(); footprint.Small() && t.MayBeDirect() {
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
	done, err := t.Directly(ctx, tools, 1)
	return w.finishWriting(ctx, t, directResult{done, err})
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
	for !w.hasRoom(footprint) || w.oldestIsWritten() {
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
	go func() {
		w.turns <- struct{}{}
		defer func() { <-w.turns }()
		done, err := t.Directly(ctx, tools, mostAtOnce)
		result <- directResult{done, err}
	}()
	return nil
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

func (w *rewriter) oldestIsWritten() bool { return len(w.writing) > 0 && len(w.writing[0].result) > 0 }

func (w *rewriter) finishOldest(ctx context.Context) error {
	oldest := w.writing[0]
	w.writing = w.writing[1:]
	return w.finishWriting(ctx, oldest.task, <-oldest.result)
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
	var begun []string
	for _, t := range w.writing {
		<-t.result
		t.Close()
		begun = append(begun, t.Begun...)
	}
	w.writing = nil
	w.run.Discard(ctx, begun)
}
