package engine

import "context"

// CopyStats runs a COPY with RETURN_STATS, and scans what it reports of its one file:
// the rows, the file's size, the footer's size and the columns' statistics.
func (c *Conn) CopyStats(ctx context.Context, statement string, rows, size, footerSize, columns any) error {
	if !c.engine.selectsFromCopy() {
		return c.Get(ctx, statement, new(any), rows, size, footerSize, columns, new(any))
	}
	// A DuckDB that allows this also reports VARIANT values, for which the driver would refuse the whole row.
	query := "WITH written AS (" + statement + ") SELECT count, file_size_bytes, footer_size_bytes, column_statistics FROM written"
	return c.Get(ctx, query, rows, size, footerSize, columns)
}

// probeSelectFromCopy reports whether COPY may stand in a WITH clause. It writes nothing.
func (e *Engine) probeSelectFromCopy() bool {
	_, err := e.db.ExecContext(context.Background(), "PREPARE probe AS WITH written AS (COPY (SELECT 1) TO 'probe.csv') FROM written")
	return err == nil
}
