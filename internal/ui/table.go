package ui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const (
	// A table is laid out a page at a time, so that its memory does not grow with the result.
	pageRows  = 1000
	pageBytes = 4 << 20
	// minColumnWidth is the width below which wrapped text is harder to read than one field per line.
	minColumnWidth = 12
	// maxWordWidth tells a word from a path or a hash, which may as well be broken.
	maxWordWidth = 32
	// maxPadding keeps one long value from padding a whole column of a piped table.
	maxPadding = 120
	gap        = "  "
)

type tableRows struct {
	listing *Listing
	page    [][]string
	bytes   int
	widths  []int
	numeric []bool
	started bool
	// bars has the page's, which take no cell until it is known how much room the others leave.
	bars []Bar
}

func (t *tableRows) row(values []any) error {
	l := t.listing
	if t.numeric == nil {
		t.numeric = make([]bool, len(values))
	}
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = l.Null
		if bar, isBar := value.(Bar); isBar {
			t.bars = append(t.bars, bar)
		} else if value != nil {
			cells[i] = escape(l.console.text(value, l.console.out.terminal()))
		}
		t.numeric[i] = t.numeric[i] || isNumber(value)
		t.bytes += len(cells[i])
	}
	t.page = append(t.page, cells)
	if len(t.page) >= pageRows || t.bytes >= pageBytes {
		return t.flush(false)
	}
	return nil
}

func (t *tableRows) flush(last bool) error {
	if len(t.page) == 0 && (t.started || !last) {
		return nil
	}
	defer func() {
		t.page = t.page[:0]
		t.bars = nil
		t.bytes = 0
		t.started = true
	}()
	header := make([]string, len(t.listing.columns))
	for i, name := range t.listing.columns {
		header[i] = escape(name)
	}
	t.measure(header)
	out := t.listing.console.out
	if out.terminal() && len(t.page) == 0 && t.listing.Empty != "" {
		t.listing.write(out.fold(t.listing.Empty), "\n")
		return nil
	}
	if !out.terminal() {
		if !t.started {
			t.writePlain(header)
		}
		for _, cells := range t.page {
			t.writePlain(cells)
		}
		return nil
	}
	if len(t.bars) > 0 {
		return t.drawWithBars(header)
	}
	return t.drawOrList(header)
}

func (t *tableRows) drawOrList(header []string) error {
	if widths, ok := t.fit(t.listing.console.out.width); ok {
		return t.draw(header, widths)
	}
	t.writeRecords(header)
	return nil
}

func (t *tableRows) measure(header []string) {
	if t.widths == nil {
		t.widths = make([]int, len(header))
	}
	if t.numeric == nil {
		t.numeric = make([]bool, len(header))
	}
	for _, cells := range append(t.page, header) {
		for i, cell := range cells {
			t.widths[i] = max(t.widths[i], ansi.StringWidth(cell))
		}
	}
}

func (t *tableRows) writePlain(cells []string) {
	end := len(cells)
	for end > 1 && cells[end-1] == "" {
		end--
	}
	for i, cell := range cells[:end] {
		padding := strings.Repeat(" ", max(0, min(t.widths[i], maxPadding)-ansi.StringWidth(cell)))
		switch {
		case t.numeric[i]:
			t.listing.write(padding, cell)
		case i < end-1:
			t.listing.write(cell, padding)
		default:
			t.listing.write(cell)
		}
		if i < end-1 {
			t.listing.write(gap)
		}
	}
	t.listing.write("\n")
}

// fit narrows the widest text columns until a row fits the terminal. Numbers and words are never broken.
func (t *tableRows) fit(terminal int) ([]int, bool) {
	widths := make([]int, len(t.widths))
	excess := len(gap)*len(widths) - terminal
	for i, width := range t.widths {
		widths[i] = min(width, terminal)
		excess += widths[i]
	}
	for least := t.longestWords(); excess > 0; excess-- {
		widest := -1
		for i, width := range widths {
			if !t.numeric[i] && width > max(least[i], minColumnWidth) && (widest < 0 || width > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths, excess <= 0
}

func (t *tableRows) longestWords() []int {
	longest := make([]int, len(t.widths))
	for _, cells := range t.page {
		for i, cell := range cells {
			for word := range strings.SplitAfterSeq(strings.ReplaceAll(cell, " ", "/"), "/") {
				if width := ansi.StringWidth(word); width <= maxWordWidth {
					longest[i] = max(longest[i], width)
				}
			}
		}
	}
	return longest
}

func (t *tableRows) draw(header []string, widths []int) error {
	alignment := make(tw.Alignment, len(header))
	for i, name := range header {
		alignment[i] = tw.AlignLeft
		if t.numeric[i] {
			alignment[i] = tw.AlignRight
		}
		lines := wrap(name, widths[i])
		for j, line := range lines {
			lines[j] = t.listing.console.out.paint(bold, line)
		}
		header[i] = strings.Join(lines, "\n")
	}
	table := tablewriter.NewTable(t.listing.out,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleLight),
			Settings: tw.Settings{Separators: tw.Separators{BetweenColumns: tw.Off}, Lines: tw.Lines{ShowHeaderLine: tw.On}},
		})),
		tablewriter.WithHeaderAutoFormat(tw.Off), tablewriter.WithTrimSpace(tw.Off), tablewriter.WithAlignment(alignment),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone), tablewriter.WithRowAutoWrap(tw.WrapNone))
	table.Header(header)
	for _, cells := range t.page {
		for i, cell := range cells {
			cells[i] = strings.Join(wrap(cell, widths[i]), "\n")
		}
		if err := table.Append(cells); err != nil {
			return err
		}
	}
	return table.Render()
}

// writeRecords shows one field per line, for rows too wide to be a table.
func (t *tableRows) writeRecords(header []string) {
	if len(t.page) == 0 {
		t.listing.write(strings.Join(wrap(strings.Join(header, ", "), t.listing.console.out.width), "\n"), "\n")
	}
	for i, cells := range t.page {
		if i > 0 || t.started {
			t.listing.write("\n")
		}
		t.listing.write(t.listing.console.out.fields(header, cells))
	}
}
