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
		if len(row) != len(values) {
			err = fmt.Errorf("a row has %d values, not %d", len(row), len(values))
		}
		for i := 0; err == nil && i < len(row); i++ {
			values[i], err = Text(row[i])
		}
		if err == nil {
			err = appender.AppendRow(values...)
		}
		if err != nil {
			return errors.Join(err, appender.Close())
		}
	}
	return appender.Close()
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
