package ui

import (
	"math"
	"strings"

	"charm.land/lipgloss/v2"
)

// Bar is the value of a table's last column, which has no name. It shows parts of a whole, and is for a terminal only.
type Bar struct {
	// Parts follow one another, each in the look of [Text.Legend] for its position.
	Parts []int64
	// Of is the whole, which would fill the column.
	Of int64
	// Track shows what the parts leave of the whole.
	Track bool
}

const (
	maxBarWidth = 30
	// minBarWidth is the width below which a bar tells nothing.
	minBarWidth = 5
)

// barLooks differ without colour too.
var barLooks = []struct {
	glyph string
	style lipgloss.Style
}{
	{"█", lipgloss.NewStyle().Foreground(lipgloss.Cyan)},
	{"▓", lipgloss.NewStyle().Foreground(lipgloss.Red)},
	{"▒", yellow},
	{"▚", lipgloss.NewStyle().Foreground(lipgloss.Magenta)},
	{"░", green},
}

// Legend writes one line of the key to some bars: how the part at a position looks, and what it is.
func (t *Text) Legend(part int, format string, args ...any) {
	out, look := t.console.out, barLooks[part]
	line := Fold(look.glyph+" "+t.Sprintf(format, args...), out.width, 2)
	t.buffer.WriteString(out.paint(look.style, look.glyph) + strings.TrimPrefix(line, look.glyph) + "\n")
}

// bar rounds where each part ends, so that the errors do not add up. What is not zero gets at least one column in all.
func (s stream) bar(b Bar, width int) string {
	var text strings.Builder
	var sum, total int64
	largest := 0
	for i, part := range b.Parts {
		total += part
		if part > b.Parts[largest] {
			largest = i
		}
	}
	columns := func(amount int64) int {
		return min(width, int(math.Round(float64(amount)/float64(max(b.Of, 1))*float64(width))))
	}
	drawn := 0
	for i, part := range b.Parts {
		sum += part
		length := columns(sum) - drawn
		if columns(total) == 0 && part > 0 && i == largest {
			length = 1
		}
		if length > 0 {
			text.WriteString(s.paint(barLooks[i].style, strings.Repeat(barLooks[i].glyph, length)))
			drawn += length
		}
	}
	if b.Track && drawn < width {
		text.WriteString(s.paint(faint, strings.Repeat("·", width-drawn)))
	}
	return text.String()
}

// drawWithBars gives the bars the room that the other columns leave, or does without them.
func (t *tableRows) drawWithBars(header []string) error {
	out, last := t.listing.console.out, len(header)-1
	room := out.width - len(gap)*len(header)
	for _, width := range t.widths[:last] {
		room -= width
	}
	if room < minBarWidth {
		narrower := tableRows{listing: t.listing, widths: t.widths[:last], numeric: t.numeric[:last], started: t.started}
		for _, cells := range t.page {
			narrower.page = append(narrower.page, cells[:last])
		}
		return narrower.drawOrList(header[:last])
	}
	t.widths[last] = min(room, maxBarWidth)
	for i, bar := range t.bars {
		t.page[i][last] = out.bar(bar, t.widths[last])
	}
	return t.draw(header, t.widths)
}
