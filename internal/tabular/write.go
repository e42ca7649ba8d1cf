package tabular

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strconv"
	"strings"
)

// Write gives every row as CSV without a header: the file's index, the line,
// then each column's value as DuckDB spells it. Nothing stands for NULL, and ""
// for empty text. It fails at the first value that its column cannot hold exactly.
func (t *Table) Write(ctx context.Context, w io.Writer) error {
	out := bufio.NewWriterSize(w, bufferSize)
	for index, s := range t.sources {
		positions := make([]int, len(t.Columns)) // counted from 1
		for i, f := range s.fields {
			if f != nil {
				positions[f.column] = i + 1
			}
		}
		var row []byte
		err := t.each(ctx, s, func(r record) error {
			row = strconv.AppendInt(row[:0], int64(index), 10)
			row = append(row, ',')
			row = strconv.AppendInt(row, int64(r.line), 10)
			for column, position := range positions {
				row = append(row, ',')
				if position == 0 || position > len(r.cells) {
					continue
				}
				c, value := t.Columns[column], r.cells[position-1]
				var why string
				row, why = t.appendValue(row, value, c.target, s.fields[position-1])
				if why != "" {
					why, hint, _ := strings.Cut(why, "; ")
					return s.problemAt(r.line, "%s %s, and column %s is %s", Excerpt(value.text), why, c.Name, c.target.Type).
						Hint("%s", cmp.Or(hint, "mend the value, or change the column's type"))
				}
			}
			t.LongestRow = max(t.LongestRow, len(row))
			_, err := out.Write(append(row, '\n'))
			return err
		})
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

const nullHint = "; mend the value, or give it to --null if it means that there is none"

// appendValue may return why the value does not fit, and after a semicolon what to do.
func (t *Table) appendValue(out []byte, c cell, target Target, f *field) (_ []byte, why string) {
	text := strings.TrimSpace(c.text)
	switch {
	case c.kind == null:
		return out, ""
	case target.Class == Text:
		return appendQuoted(out, c.text), ""
	case target.quotesLongNumbers && c.raw != "":
		return appendQuoted(out, quoteLongNumbers(c.raw)), ""
	case target.Class == JSON && c.raw != "":
		return appendQuoted(out, c.raw), ""
	case text == "":
		return out, ""
	}
	switch target.Class {
	case Number, Float:
		if c.kind == jsonScalar {
			return appendNumber(out, text, target, point)
		}
		return appendNumber(out, text, target, f.separators)
	case Date, Timestamp:
		return t.appendDateTime(out, text, target, f.order)
	case Time:
		if clock, ok := parseClock(text); ok && clock.zone == "" && len(clock.fraction) <= target.Scale {
			return clock.appendTo(out), ""
		}
		return out, "is not a time of day" + nullHint
	case JSON:
		if !json.Valid([]byte(text)) {
			return out, "is not JSON"
		}
	}
	return appendQuoted(out, text), ""
}

func appendQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	out = append(out, strings.ReplaceAll(text, `"`, `""`)...)
	return append(out, '"')
}

func appendNumber(out []byte, text string, target Target, separator decimalSeparators) (_ []byte, why string) {
	parsed, _ := parseAmount(text)
	switch n := parsed.as(separator); {
	case parsed.separators == 0, n.special && target.Class == Number:
		return out, "is not a number" + nullHint
	case parsed.separators&separator == 0:
		return out, "has another decimal mark than expected; mend the value, or correct --decimal"
	case n.isIdentifier() && !target.Stated:
		return out, "would lose how it starts; make the column VARCHAR, or accept the loss with --type COLUMN=" + target.Type
	case target.Class == Number && n.scale() > target.Scale:
		return out, "would be rounded"
	case target.Class == Float && n.fraction == "" && !target.Stated && !n.fitsDouble():
		return out, "would lose digits"
	default:
		return n.appendTo(out), ""
	}
}

func (t *Table) appendDateTime(out []byte, text string, target Target, order dateOrders) (_ []byte, why string) {
	m, ok := parseDate(text, t.options.DateOrder)
	if !ok {
		m, ok = parseSerial(text, t.options.SerialDates)
		if ok && t.options.SerialDates == 0 {
			return out, "is a number; if a spreadsheet wrote it for a date, " +
				"say --serial-dates 1900, or 1904 for a workbook with that date system"
		}
	}
	if !ok {
		if strings.EqualFold(strings.TrimPrefix(text, "-"), "infinity") {
			return append(out, text...), ""
		}
		if _, short := parseDate(text, "dmy"); short {
			return out, "has a year of two digits; say --date-order dmy, mdy or ymd to read it as 1969 to 2068"
		}
		return out, "is not a date" + nullHint
	}
	if m.clock.zone == "+00:00" && !target.Zoned {
		m.clock.zone = ""
	}
	switch {
	case m.orders&order == 0:
		return out, "has day and month in another order than expected; mend the value, or correct --date-order"
	case target.Class == Date && m.clock != clock{}:
		return out, "would lose its time of day"
	case m.clock.zone != "" && !target.Zoned:
		return out, "would lose its time zone"
	case len(m.clock.fraction) > target.Scale && !target.Stated:
		return out, "would lose part of a second; accept the loss with --type COLUMN=" + target.Type
	}
	out = m.as(order).appendTo(out)
	if target.Class == Timestamp {
		out = m.clock.appendTo(append(out, ' '))
	}
	return out, ""
}
