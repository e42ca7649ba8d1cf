package datafile

import (
	"context"

	"github.com/lakectl/lakectl/internal/units"
)

// ReadLimits asks the engine, whose defaults are those of the machine or the container. From
// then on [Files.Fetch], [Files.Inspect], [Merge.Write] and [Files.WriteRows] leave it alone, and may run side by side.
//
// Writing gets half of the memory. The rest is for the program itself, for garbage, and for the buffers that DuckDB does not count.
func (f *Files) ReadLimits(ctx context.Context) error {
	if f.threads > 0 {
		return nil
	}
	var setting string
	if err := f.conn.Get(ctx, "SELECT current_setting('memory_limit'), current_setting('threads')", &setting, &f.threads); err != nil {
		return err
	}
	limit, err := units.ParseSize(setting)
	f.memory = limit / 2
	return err
}

// OnOneThread is for work that has run out of memory. One thread has fewer buffers that DuckDB does not count, so it may count more.
func (f *Files) OnOneThread(ctx context.Context, work func() error) error {
	return f.conn.WithinMemory(ctx, f.memory/2*3, func() error { return f.conn.OnOneThread(ctx, work) })
}

// WithinMemory has DuckDB do work in the memory that writing gets, which the native writer gives up first.
func (f *Files) WithinMemory(ctx context.Context, work func() error) error {
	if err := f.ReadLimits(ctx); err != nil {
		return err
	}
	if err := f.conn.ReturnMemory(ctx); err != nil {
		return err
	}
	return f.conn.WithinMemory(ctx, f.memory, work)
}
