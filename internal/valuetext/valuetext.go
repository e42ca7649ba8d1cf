// Package valuetext spells values as DuckDB casts them to text.
package valuetext

import (
	"database/sql"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Of is a value that is not NULL.
func Of(text string) sql.NullString { return sql.NullString{String: text, Valid: true} }

// Time spells a moment as a value of a date, time or timestamp type.
func Time(t time.Time, columnType string) string {
	t = t.UTC()
	switch columnType {
	case "date":
		return t.Format(time.DateOnly)
	case "time":
		return t.Format("15:04:05.999999")
	case "timestamptz":
		return t.Format("2006-01-02 15:04:05.999999-07")
	}
	return t.Format("2006-01-02 15:04:05.999999999")
}

// Blob spells bytes as a blob.
func Blob(data []byte) string {
	var text strings.Builder
	for _, b := range data {
		if b >= ' ' && b <= '~' && b != '\\' && b != '\'' && b != '"' {
			text.WriteByte(b)
		} else {
			fmt.Fprintf(&text, `\x%02X`, b)
		}
	}
	return text.String()
}

// TwosComplement reads a big-endian signed number of at least one byte.
func TwosComplement(raw []byte) *big.Int {
	v := new(big.Int).SetBytes(raw)
	if raw[0]&0x80 != 0 {
		v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return v
}

// Decimal spells a decimal.
func Decimal(unscaled *big.Int, scale int) string {
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(unscaled, divisor).FloatString(scale)
}

// Scale is the digits that a decimal type has after the point, and zero for any other type.
func Scale(columnType string) int {
	_, after, _ := strings.Cut(strings.TrimSuffix(columnType, ")"), ",")
	scale, _ := strconv.Atoi(after)
	return scale
}
