package engine

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/duckdb/duckdb-go/v2"
)

func appendRows(conn any, statement string, types []duckdb.TypeInfo, rows [][]any) error {
	driverConn, ok := conn.(driver.Conn)
	if !ok {
		return fmt.Errorf("unexpected connection type %T", conn)
	}
	appender, err := duckdb.NewQueryAppender(driverConn, statement, "", types, nil)
	if err != nil {
		return err
	}
	values := make([]driver.Value, len(types))
	for _, row := range rows {
		if err := appendRow(appender, row, values); err != nil {
			return errors.Join(err, appender.Close())
		}
	}
	return appender.Close()
}

// appendRow uses values as its buffer.
func appendRow(appender *duckdb.Appender, row []any, values []driver.Value) (err error) {
	if len(row) != len(values) {
		return fmt.Errorf("a row has %d values, not %d", len(row), len(values))
	}
	for i, value := range row {
		if values[i], err = Text(value); err != nil {
			return err
		}
	}
	return appender.AppendRow(values...)
}

// Text spells a value as a string that DuckDB casts to the value's own type,
// or returns nil for NULL. Booleans are 0 and 1, since SQLite stores them as integers.
func Text(value any) (driver.Value, error) {
	value, err := driver.DefaultParameterConverter.ConvertValue(value)
	if err != nil {
		return nil, err
	}
	switch v := value.(type) {
	case nil, string:
		return v, nil
	case int64:
		return strconv.FormatInt(v, 10), nil
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64), nil
	case bool:
		if v {
			return "1", nil
		}
		return "0", nil
	case time.Time:
		return TimeText(v), nil
	}
	return nil, fmt.Errorf("cannot insert a value of type %T", value)
}
