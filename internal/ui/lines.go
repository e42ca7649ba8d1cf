package ui

import (
	"regexp"
	"slices"
	"strings"
)

// lineRows writes the formats that put each row on a line of its own as it comes.
type lineRows struct {
	listing                *Listing
	start, separator, end  string
	cell                   func(value any) string
	isMarkdown, hasStarted bool
}

func newLineRows(l *Listing, format Format) *lineRows {
	switch format {
	case Markdown:
		return &lineRows{listing: l, start: "| ", separator: " | ", end: " |\n", cell: l.markdownCell, isMarkdown: true}
	case TSV:
		return &lineRows{listing: l, separator: "\t", end: "\n", cell: l.tsvCell}
	default:
		return &lineRows{listing: l, separator: ",", end: "\n", cell: l.csvCell}
	}
}

func (r *lineRows) row(values []any) error {
	r.header()
	r.line(values)
	return nil
}

func (r *lineRows) flush(bool) error {
	r.header()
	return nil
}

func (r *lineRows) header() {
	if r.hasStarted {
		return
	}
	r.hasStarted = true
	names := make([]any, len(r.listing.columns))
	for i, name := range r.listing.columns {
		names[i] = name
	}
	r.line(names)
	if r.isMarkdown {
		r.line(slices.Repeat([]any{"---"}, len(names)))
	}
}

func (r *lineRows) line(values []any) {
	before := r.start
	for _, value := range values {
		r.listing.write(before, r.cell(value))
		before = r.separator
	}
	r.listing.write(r.end)
}

// csvCell quotes an empty string, which encoding/csv cannot, to tell it from NULL.
func (l *Listing) csvCell(value any) string {
	text := l.delimitedText(value)
	if l.console.out.terminal() {
		text = escape(text)
	}
	if _, isText := value.(string); isText && text == "" || strings.ContainsAny(text, ",\"\r\n") {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

var tsvEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

func (l *Listing) tsvCell(value any) string {
	text := tsvEscapes.Replace(l.delimitedText(value))
	if l.console.out.terminal() {
		return escape(text)
	}
	return text
}

func (l *Listing) delimitedText(value any) string {
	text := l.console.text(value, false)
	if l.Data && !l.console.SafeCells || isNumber(value) {
		return text
	}
	if start := strings.TrimLeft(text, " "); start != "" && strings.ContainsAny(start[:1], "\t\r\n") {
		text = "'" + text
	}
	return formulaInCell.ReplaceAllString(text, "$1'$2")
}

const formulaStart = `([ "]*[-=+@＝＋－＠])`

var (
	// In many countries a spreadsheet splits CSV at semicolons, whatever its quotes.
	formulaInCell = regexp.MustCompile(`(^|;)` + formulaStart)
	formulaInLine = regexp.MustCompile(`(?m)(^|[,;\t])` + formulaStart)
)

// escapeFormulas is for the sentences of a report, which a spreadsheet splits into cells like its tables.
func (c *Console) escapeFormulas(text string) string {
	if c.Format != CSV && c.Format != TSV {
		return text
	}
	return formulaInLine.ReplaceAllString(text, "$1'$2")
}

var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "|", `\|`, "*", `\*`, "`", "\\`", "[", `\[`, "]", `\]`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "\r\n", "<br>", "\n", "<br>")

func (l *Listing) markdownCell(value any) string {
	if value == nil {
		return l.Null
	}
	text := escape(markdownEscapes.Replace(l.console.text(value, false)))
	// An underscore inside a word is not emphasis, and names are easier to read without the backslash.
	var b strings.Builder
	for i := range len(text) {
		if text[i] == '_' && (i == 0 || i == len(text)-1 || !isAlphanumeric(text[i-1]) || !isAlphanumeric(text[i+1])) {
			b.WriteByte('\\')
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

func isAlphanumeric(c byte) bool {
	return c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}
