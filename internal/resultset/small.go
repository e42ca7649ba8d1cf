package resultset

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
)

// Fetch runs a statement that cannot be a subquery, such as EXPLAIN or PRAGMA. Their results are small and plain.
func Fetch(ctx context.Context, conn *engine.Conn, statement string, sink Sink) error {
	conn.Engine().Trace(statement)
	rows, err := conn.Raw().QueryContext(ctx, statement)
	if err != nil {
		return conn.Engine().Explain(ctx, err)
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	columns, targets, row := make([]Column, len(types)), make([]any, len(types)), make([]Value, len(types))
	values := make([]any, len(types))
	for i, t := range types {
		columns[i], targets[i] = Column{Name: t.Name(), Type: t.DatabaseTypeName()}, &values[i]
	}
	if err := sink.Columns(columns); err != nil {
		return err
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, value := range values {
			if row[i] = (Value{Null: value == nil, Text: fmt.Sprint(value)}); sink.JSON() {
				encoded, err := json.Marshal(value)
				if err != nil {
					return err
				}
				row[i].Text = string(encoded)
			}
		}
		if err := sink.Row(row); err != nil {
			return err
		}
	}
	return conn.Engine().Explain(ctx, rows.Err())
}
