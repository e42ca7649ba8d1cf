package resultset

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
)

// Fetch runs a statement that cannot be a subquery, such as EXPLAIN or PRAGMA. Their results are small and plain.
func Fetch(ctx context.Context, conn *engine.Conn, statement string, sink Sink) error {
	result, err := Read(ctx, conn, statement)
	if err != nil {
		return err
	}
	if err := sink.Columns(result.Columns); err != nil {
		return err
	}
	row := make([]Value, len(result.Columns))
	for _, values := range result.rows {
		for i, value := range values {
			if row[i], err = cellOf(value, sink.JSON()); err != nil {
				return fmt.Errorf("encode column %s: %w", result.Columns[i].Name, err)
			}
		}
		if err := sink.Row(row); err != nil {
			return err
		}
	}
	return nil
}

func cellOf(value any, asJSON bool) (Value, error) {
	if !asJSON {
		return Value{Null: value == nil, Text: fmt.Sprint(value)}, nil
	}
	encoded, err := json.Marshal(value)
	return Value{Null: value == nil, Text: string(encoded)}, err
}
