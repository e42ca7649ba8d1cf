package ducklake

import (
	"context"
	"database/sql"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/usersql"
)

// Query runs read-only SQL on the lake as it is now. The lake is the default database.
// The query may follow statements that prepare it, such as SET or CREATE TEMP MACRO, and last for this call.
//
// args are the values of the query's parameters: ?, $1, or $name with [sql.Named].
// They may be what database/sql takes, a [time.Duration] for an interval, a slice for a list, a map[string]any for
// a struct, and any other map for a MAP. A nil pointer, slice or map is NULL. A DATE or TIMESTAMP takes a [time.Time] in UTC.
//
// Query reads the whole result into memory before it returns, and [Options.MemoryLimit] does not bound that.
// For a result that may not fit, write a file with [Lake.Exec] and COPY (...) TO, or use `lakectl query`, which streams.
func (l *Lake) Query(ctx context.Context, query string, args ...any) (*Rows, error) {
	return l.QueryAt(ctx, nil, query, args...)
}

// QueryAt is [Lake.Query] on the lake as it was at a snapshot, which [Lake.Resolve] finds. nil means the present.
func (l *Lake) QueryAt(ctx context.Context, at *Point, query string, args ...any) (*Rows, error) {
	var snapshot *int64
	if at != nil {
		if err := l.readAt(ctx, at, func(*catalog.Tx) error { return nil }); err != nil {
			return nil, err
		}
		snapshot = &at.ID
	}
	result, err := usersql.Query(ctx, l, query, snapshot, args)
	if err != nil {
		return nil, err
	}
	rows, err := result.Rows() //nolint:rowserrcheck // the caller has Rows.Err
	if err != nil {
		return nil, err
	}
	columns := make([]ResultColumn, len(result.Columns))
	for i, column := range result.Columns {
		columns[i] = ResultColumn(column)
	}
	return &Rows{rows: rows, columns: columns}, nil
}

// ResultColumn is a column of a query's result.
type ResultColumn struct {
	// Name may repeat.
	Name string
	// Type is DuckDB's, such as BIGINT, DECIMAL(12,2) or VARCHAR[].
	Type string
}

// Rows is a query's result, which is used as [sql.Rows] is. It holds nothing
// of the lake, so other calls may be made while it is open, [Lake.Close] included.
type Rows struct {
	rows    *sql.Rows
	columns []ResultColumn
}

// Columns returns the result's columns.
func (r *Rows) Columns() []ResultColumn { return r.columns }

// Next moves to the next row, the first one included, and reports whether there is one.
func (r *Rows) Next() bool { return r.rows.Next() }

// Scan copies the row's values to dest, and converts them as [sql.Rows.Scan] does. NULL needs a pointer or an [sql.Null].
//
// Numbers have the Go type of their size, dates and times are [time.Time], and a BLOB is a []byte. DECIMAL, HUGEINT
// and UUID are exact text; the first two also scan into a float64, and into an integer if they are written as one.
// JSON and TIME_NS are text too. A VARIANT, a struct without names, and what holds any of these four, are JSON text.
// Otherwise a list is a []any and a struct a map[string]any. What they hold, and all other types, are as the driver
// github.com/duckdb/duckdb-go gives them. A cast to VARCHAR gives any value as text.
func (r *Rows) Scan(dest ...any) error { return r.rows.Scan(dest...) }

// Err returns the error that ended [Rows.Next], if any.
func (r *Rows) Err() error { return r.rows.Err() }

// Close frees the rows that have not been read. It may be called again.
func (r *Rows) Close() error { return r.rows.Close() }
