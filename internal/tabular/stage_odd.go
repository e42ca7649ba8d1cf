package tabular

import (
	"strconv"
	"strings"
)

var oddColumns = []string{"'position': 'INTEGER'", "'odd0': 'VARCHAR'", "'times': 'BIGINT'"}

// oddValues sets aside the values that SQL is to classify. That is slow, so the first of several alike stands for them all.
type oddValues struct {
	out   *csvWriter
	alike map[oddKind]*oddValue
}

type oddKind struct {
	file, column int
	outline      string
}

type oddValue struct {
	text        string
	line, times int
}

func (o *oddValues) add(file, line, column int, c *cell) {
	if _, isPlain := plainShape(c); isPlain || c.blank() {
		return
	}
	kind := oddKind{file, column, outline(c.text)}
	if first := o.alike[kind]; first != nil {
		first.times++
		return
	}
	const mostHeld, longestHeld = 1 << 16, 100
	if o.alike == nil || len(o.alike) == mostHeld {
		o.flush()
	}
	if len(c.text) > longestHeld {
		o.write(kind, oddValue{c.text, line, 1})
		return
	}
	kind.outline = strings.Clone(kind.outline)
	o.alike[kind] = &oddValue{strings.Clone(c.text), line, 1}
}

// outline is equal only for values with the same shape.
// That of a short amount with a comma depends on no digit but its first and its zeros.
func outline(text string) string {
	// A date with a comma has a time or a month's name.
	mayBeDate := strings.ContainsFunc(text, func(r rune) bool { return ':' <= r && r <= 'z' })
	if mayBeDate || len(text) > safeDigits || !strings.Contains(text, ",") {
		return text
	}
	outlined, isFirst := []byte(text), true
	for i, b := range outlined {
		if '1' <= b && b <= '9' && !isFirst {
			outlined[i] = '1'
		}
		isFirst = isFirst && b-'0' > 9
	}
	return string(outlined)
}

func (o *oddValues) flush() {
	for kind, value := range o.alike {
		o.write(kind, *value)
	}
	o.alike = map[oddKind]*oddValue{}
}

func (o *oddValues) write(kind oddKind, value oddValue) {
	o.out.start(kind.file, value.line)
	o.out.add(strconv.Itoa(kind.column), false)
	o.out.add(value.text, false)
	o.out.add(strconv.Itoa(value.times), false)
	o.out.end()
}
