package main

import (
	"context"
	"fmt"
	"html"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// The picture's terminal, and the size of its cells in pixels.
const columns, cellWidth, cellHeight, margin = 100, 8, 19, 16

var (
	unseen = [][]string{{"init"}, {"load", "orders", "orders-1.csv", "-m", "March orders"}}
	seen   = [][]string{
		{"load", "orders", "orders-2.csv", "-m", "April orders"},
		{"exec", "DELETE FROM orders WHERE o_orderstatus = 'P'", "--author", "nightly-job", "-m", "Tidy up"},
		{"snapshots"},
		{"revert", "3"},
		{"checkpoint", "--retain", "7d"},
	}
)

// drawPicture writes what a terminal shows of some commands as an SVG.
func drawPicture(ctx context.Context, binary, dir, target string) error {
	var screen strings.Builder
	for i, args := range slices.Concat(unseen, seen) {
		cmd := command(ctx, binary, dir, args)
		cmd.Env = append(os.Environ(), fmt.Sprint("LAKECTL_FORCE_TTY=", columns), "LAKECTL_AUTHOR=etl", "NO_COLOR=", "TERM=xterm")
		out, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("lakectl %s: %w", args[0], err)
		}
		if i >= len(unseen) {
			fmt.Fprintf(&screen, "\x1b[36m$ lakectl %s\x1b[m\n%s\n", spell(args), out)
		}
	}
	return os.WriteFile(target, []byte(svgOf(strings.Split(strings.TrimSpace(screen.String()), "\n"))), 0o644)
}

var (
	styledText = regexp.MustCompile(`(?:\x1b\[([\d;]*)m)?([^\x1b]*)`)
	styles     = map[string]string{"1": ` font-weight="bold"`, "32": ` fill="#7ee787"`, "33": ` fill="#e3b341"`, "36": ` fill="#79c0ff"`}
)

func svgOf(lines []string) string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" `+
		`font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="13" fill="#e6edf3">
<rect width="100%%" height="100%%" rx="6" fill="#161b22"/>
`, columns*cellWidth+2*margin, len(lines)*cellHeight+2*margin)
	for row, line := range lines {
		line = strings.TrimRight(line, " ")
		if ansi.Strip(line) == "" {
			continue
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" xml:space="preserve">`, margin, margin+(row+1)*cellHeight-5)
		for _, part := range styledText.FindAllStringSubmatch(line, -1) {
			if text, style := html.EscapeString(part[2]), styles[part[1]]; style == "" {
				svg.WriteString(text)
			} else {
				fmt.Fprintf(&svg, "<tspan%s>%s</tspan>", style, text)
			}
		}
		svg.WriteString("</text>\n")
	}
	return svg.String() + "</svg>\n"
}
