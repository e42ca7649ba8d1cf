package ui

import (
	"bytes"
	"encoding/json"
	"strings"

	"charm.land/lipgloss/v2"
)

// Outcome is what every report says besides its own fields.
type Outcome struct {
	// DryRun is nil for a command that changes nothing.
	DryRun *bool
	// Err is why the command failed, if it did.
	Err error
	// Fields, unless nil, is an object whose members JSON gets too.
	Fields any
}

// Report writes one result: value itself in the JSON formats, with dry_run and
// error added, and otherwise what text writes. A nil value writes nothing, and
// so does a quiet console unless the command failed.
func (c *Console) Report(value any, outcome Outcome, text func(*Text)) error {
	c.Done()
	if deref(value) == nil || c.Quiet && outcome.Err == nil {
		return nil
	}
	page := &Text{console: c}
	if c.Format.IsJSON() {
		page.err = c.writeDocument(&page.buffer, value, outcome)
	} else {
		text(page)
	}
	if page.err != nil {
		return page.err
	}
	_, err := page.buffer.WriteTo(resultWriter{c})
	return err
}

func (c *Console) writeDocument(out *bytes.Buffer, value any, outcome Outcome) error {
	document, err := marshal(value)
	if err != nil {
		return err
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(document), &fields) == nil {
		var members []string
		if outcome.DryRun != nil && fields["dry_run"] == nil {
			flag, _ := marshal(*outcome.DryRun) // A boolean always marshals, as does an error below.
			members = append(members, `"dry_run":`+flag)
		}
		if len(fields) > 0 {
			members = append(members, document[1:len(document)-1])
		}
		if outcome.Fields != nil {
			further, err := marshal(outcome.Fields)
			if err != nil {
				return err
			}
			members = append(members, further[1:len(further)-1])
		}
		if outcome.Err != nil && fields["error"] == nil {
			message, _ := marshal(outcome.Err)
			members = append(members, `"error":`+message)
		}
		document = "{" + strings.Join(members, ",") + "}"
	}
	if c.Format == JSONLines {
		_, err := out.WriteString(document + "\n")
		return err
	}
	return json.Indent(out, []byte(document+"\n"), "", "  ")
}

// Text is a report for people. Whatever is passed to it is escaped. Give times,
// durations, [Bytes], [Count] and [Share] to the verb %v.
type Text struct {
	console *Console
	buffer  bytes.Buffer
	err     error
}

// Sprintf formats as [Text.Line] does, for a value of [Text.Fields].
func (t *Text) Sprintf(format string, args ...any) string {
	return t.console.sprintf(t.console.out, format, args)
}

// Line writes one line.
func (t *Text) Line(format string, args ...any) {
	t.buffer.WriteString(t.console.escapeFormulas(t.console.out.fold(t.Sprintf(format, args...))) + "\n")
}

// Heading starts a section, after an empty line if anything came before.
func (t *Text) Heading(format string, args ...any) {
	if t.buffer.Len() > 0 {
		t.buffer.WriteString("\n")
	}
	t.styled(bold, format, args)
}

// Good writes a line that says all is well.
func (t *Text) Good(format string, args ...any) { t.styled(green, format, args) }

// Bad writes a line that needs attention.
func (t *Text) Bad(format string, args ...any) { t.styled(yellow, format, args) }

func (t *Text) styled(style lipgloss.Style, format string, args []any) {
	for line := range strings.SplitSeq(t.console.escapeFormulas(t.console.out.fold(t.Sprintf(format, args...))), "\n") {
		t.buffer.WriteString(t.console.out.paint(style, line) + "\n")
	}
}

// Command writes a command line, indented. It is never folded, so that it can be copied.
func (t *Text) Command(line string) {
	t.buffer.WriteString("  " + t.console.out.paint(bold, escape(line)) + "\n")
}

// Verbatim writes text of several lines, such as a script or a query plan.
func (t *Text) Verbatim(text string) {
	for line := range strings.Lines(text) {
		t.buffer.WriteString(escape(strings.TrimSuffix(line, "\n")) + "\n")
	}
}

// Fields writes names and values, given in turn, side by side. It leaves out a nil or empty value.
func (t *Text) Fields(namesAndValues ...any) {
	var names, values []string
	for i := 0; i+1 < len(namesAndValues); i += 2 {
		value := deref(namesAndValues[i+1])
		if t.console.text(value, false) == "" {
			continue
		}
		if list, ok := value.([]string); ok {
			value = strings.Join(list, ", ")
		}
		names = append(names, escape(t.console.text(namesAndValues[i], false)))
		values = append(values, t.console.sprintf(t.console.out, "%v", []any{value}))
	}
	if len(names) > 0 {
		t.buffer.WriteString(t.console.escapeFormulas(t.console.out.fields(names, values)))
	}
}

// Table writes the rows that fill adds to a listing with these columns.
func (t *Text) Table(columns []string, fill func(*Listing)) {
	listing := t.console.list(&t.buffer, t.console.Format, columns)
	fill(listing)
	if err := listing.Close(); err != nil {
		t.err = err
	}
}
