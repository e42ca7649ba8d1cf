package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
)

// Unordered lets the statements of work give rows in any order that their SQL
// leaves open. Keeping the order of thousands of small files takes three times as long.
func (c *Conn) Unordered(ctx context.Context, work func() error) error {
	return c.withSetting(ctx, "SET preserve_insertion_order = false", "RESET preserve_insertion_order", work)
}

// Unoptimized is for statements so plain that optimizing them takes longer than running them.
func (c *Conn) Unoptimized(ctx context.Context, work func() error) error {
	return c.withSetting(ctx, "PRAGMA disable_optimizer", "PRAGMA enable_optimizer", work)
}

// OnOneThread runs work in the least memory: each thread of a sort holds buffers that it cannot spill.
func (c *Conn) OnOneThread(ctx context.Context, work func() error) error {
	var threads int
	if err := c.Get(ctx, "SELECT current_setting('threads')", &threads); err != nil {
		return err
	}
	if threads == 1 {
		return work()
	}
	return c.withSetting(ctx, "SET threads = 1", fmt.Sprint("SET threads = ", threads), work)
}

func (c *Conn) withSetting(ctx context.Context, set, reset string, work func() error) error {
	if err := c.Exec(ctx, set); err != nil {
		return err
	}
	defer func() {
		c.resets = append(c.resets, reset)
		c.resetSettings(ctx)
	}()
	return work()
}

func (c *Conn) resetSettings(ctx context.Context) {
	for len(c.resets) > 0 && c.Exec(context.WithoutCancel(ctx), c.resets[0]) == nil {
		c.resets = c.resets[1:]
	}
}

// TrimCache frees blocks that were read from attached DuckDB files, once they take more than so many bytes.
// DuckDB keeps them until it reaches its memory limit, so that is lowered for a moment.
func (e *Engine) TrimCache(ctx context.Context, most int64) error {
	// On a connection of its own, since a limit that cannot be met would abort a transaction.
	conn, err := e.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var cached, used int64
	var limit string
	const query = `
		SELECT (sum(memory_usage_bytes) FILTER (tag = 'BASE_TABLE'))::BIGINT, sum(memory_usage_bytes)::BIGINT,
		       current_setting('memory_limit')
		FROM duckdb_memory()`
	if err := conn.Get(ctx, query, &cached, &used, &limit); err != nil || cached <= most {
		return err
	}
	kept := most / 4 * 3
	_ = conn.Exec(ctx, fmt.Sprintf("SET memory_limit = '%dB'", used-cached+kept)) // if it fails, the blocks stay
	return conn.restoreLimit(ctx, limit)
}

// restoreLimit sets the memory limit as DuckDB has shown it.
func (c *Conn) restoreLimit(ctx context.Context, shown string) error {
	// That is cut to one decimal. Without two more, it would fall by a tenth each time.
	return c.Exec(context.WithoutCancel(ctx), "SET memory_limit = "+Literal(strings.Replace(shown, " ", "01 ", 1)))
}

// ReturnMemory gives the system what DuckDB and Go have freed. Each keeps that for itself, where the other cannot use it.
func (c *Conn) ReturnMemory(ctx context.Context) error {
	debug.FreeOSMemory()
	var limit string
	if err := c.Get(ctx, "SELECT current_setting('memory_limit')", &limit); err != nil {
		return err
	}
	return c.restoreLimit(ctx, limit) // DuckDB gives it back whenever the limit is set
}

// WithinMemory runs work under a lower limit, and has what it frees given back to the system.
func (c *Conn) WithinMemory(ctx context.Context, bytes int64, work func() error) error {
	const flush, sharesToFlush = "allocator_bulk_deallocation_flush_threshold", 8
	var limit string
	if err := c.Get(ctx, "SELECT current_setting('memory_limit')", &limit); err != nil {
		return err
	}
	defer func() { _, _ = c.restoreLimit(ctx, limit), c.Exec(context.WithoutCancel(ctx), "RESET "+flush) }() // only a broken engine cannot
	if err := c.Exec(ctx, fmt.Sprintf("SET %s = '%dB'; SET memory_limit = '%dB'", flush, bytes/sharesToFlush, bytes)); err != nil {
		return err
	}
	return work()
}
