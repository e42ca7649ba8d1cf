package iceberg

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/valuetext"
)

// valueText spells a partition value. Writers differ in which Avro logical types they declare.
func valueText(value any, transform, sourceType string) string {
	const day = 24 * 60 * 60
	if transform != "identity" && !strings.HasPrefix(transform, "truncate") {
		if date, ok := value.(time.Time); ok {
			value = date.Unix() / day
		}
		return fmt.Sprint(value)
	}
	switch v := value.(type) {
	case time.Time:
		return valuetext.Time(v, sourceType)
	case time.Duration:
		return valuetext.Time(time.Unix(0, int64(v)), "time")
	case int32:
		if strings.HasPrefix(sourceType, "timestamp") { // a date, before its column was promoted
			return valuetext.Time(time.Unix(int64(v)*day, 0), sourceType)
		}
		return valueText(int64(v), transform, sourceType)
	case int64:
		switch sourceType {
		case "date":
			return valuetext.Time(time.Unix(v*day, 0), sourceType)
		case "time", "timestamp", "timestamptz":
			return valuetext.Time(time.UnixMicro(v), sourceType)
		case "timestamp_ns":
			return valuetext.Time(time.Unix(0, v), sourceType)
		}
	case float32:
		return fmt.Sprint(float64(v))
	case *big.Rat:
		return v.FloatString(valuetext.Scale(sourceType))
	case [16]byte:
		return valueText(v[:], transform, sourceType)
	case []byte:
		return bytesText(v, sourceType)
	}
	return fmt.Sprint(value)
}

func bytesText(data []byte, sourceType string) string {
	switch {
	case sourceType == "uuid" && len(data) == 16:
		return uuid.UUID(data).String()
	case sourceType == "varchar":
		return string(data)
	case strings.HasPrefix(sourceType, "decimal") && len(data) > 0:
		return valuetext.Decimal(valuetext.TwosComplement(data), valuetext.Scale(sourceType))
	}
	return valuetext.Blob(data)
}
