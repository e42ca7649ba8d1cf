package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/ui"
)

// rowPrinter is the [resultset.Sink] that writes to standard output.
type rowPrinter struct {
	app *app
	cmd *cobra.Command
	// appended, if set, gives each row further cells, under appendedNames.
	appended      func([]resultset.Value) []any
	appendedNames []string

	listing *ui.Listing
	numeric []bool
	cells   []any
	isPlan  bool
	count   int64
}

func (p *rowPrinter) JSON() bool { return p.app.console.Format.IsJSON() }

func (p *rowPrinter) Columns(columns []resultset.Column) error {
	names := namesOfColumns(columns)
	p.numeric = make([]bool, len(columns))
	p.cells = make([]any, len(columns))
	for i, column := range columns {
		p.numeric[i] = column.IsNumber()
	}
	if p.JSON() {
		makeUnique(names)
	}
	// A name that the rows have stays theirs, in every format.
	all := slices.Concat(names, p.appendedNames)
	makeUnique(all)
	names = append(names, all[len(names):]...)
	p.isPlan = p.app.console.Format == ui.Table && slices.Equal(names, []string{"explain_key", "explain_value"})
	p.listing = p.app.console.List(names...)
	p.listing.Null, p.listing.Data = "NULL", true
	return nil
}

// makeUnique numbers repeated names, since a reader of JSON would keep only one of them.
func makeUnique(names []string) {
	for i, name := range names {
		for n := 1; slices.Contains(names[:i], names[i]); n++ {
			numbered := fmt.Sprintf("%s_%d", name, n)
			if !slices.Contains(names, numbered) {
				names[i] = numbered
			}
		}
	}
}

func (p *rowPrinter) Row(values []resultset.Value) error {
	if p.isPlan {
		return p.app.report(p.cmd, values, nil, func(t *ui.Text) { t.Verbatim(values[1].Text) })
	}
	isJSON := p.JSON()
	for i, value := range values {
		switch {
		case value.Null:
			p.cells[i] = nil
		case isJSON:
			p.cells[i] = ui.Encoded(value.Text)
		case p.numeric[i]:
			p.cells[i] = ui.Number(value.Text)
		default:
			p.cells[i] = value.Text
		}
	}
	if p.appended != nil {
		p.cells = append(p.cells[:len(values)], p.appended(values)...)
	}
	p.count++
	p.listing.Add(p.cells...)
	return p.listing.Err()
}

// finish takes the query's outcome. After a failure JSON stays unclosed, so that no reader takes it for the whole result.
func (p *rowPrinter) finish(err error) error {
	if err != nil || p.listing == nil || p.isPlan {
		return err
	}
	if err := p.listing.Close(); err != nil {
		return err
	}
	if p.app.console.ForPerson() {
		p.app.console.Note("%s", ui.Plural(p.count, "row"))
	}
	return nil
}
