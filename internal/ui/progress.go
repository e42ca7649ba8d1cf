package ui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/lakectl/lakectl/internal/secret"
)

const (
	// Work that ends sooner than this never shows a progress line.
	progressDelay = 300 * time.Millisecond
	redrawEvery   = 100 * time.Millisecond
	barWidth      = 20
)

type progress struct {
	label       string
	done, total int64
	started     time.Time
	timer       *time.Timer
	visible     bool
}

// Progress shows what is being done on one line of standard error, with a bar
// when total is positive. It does nothing off a terminal, and is cheap to call
// often. The line goes when a result is written, or at [Console.Done].
func (c *Console) Progress(label string, done, total int64) {
	if c.Quiet || !c.err.terminal() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress == nil {
		p := &progress{started: c.now()}
		p.timer = time.AfterFunc(progressDelay, func() { c.redraw(p) })
		c.progress = p
	}
	c.progress.label, c.progress.done, c.progress.total = label, done, total
}

// Done removes the progress line.
func (c *Console) Done() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress != nil {
		c.eraseProgress()
		c.progress.timer.Stop()
		c.progress = nil
	}
}

func (c *Console) redraw(p *progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress != p {
		return
	}
	elapsed := c.now().Sub(p.started)
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")[elapsed/redrawEvery%10]
	line := fmt.Sprintf("%c %s", spinner, escape(secret.Mask(p.label)))
	if p.total > 0 {
		share := min(max(float64(p.done)/float64(p.total), 0), 1)
		filled := int(share * barWidth)
		bar := c.err.paint(green, strings.Repeat("█", filled)) + strings.Repeat("░", barWidth-filled)
		line += fmt.Sprintf(" %s %.0f%%", bar, share*100)
	}
	line += " " + elapsed.Truncate(time.Second).String()
	_, _ = io.WriteString(c.err, "\r"+ansi.Truncate(line, c.err.width-1, "…")+ansi.EraseLineRight)
	p.visible = true
	p.timer.Reset(redrawEvery)
}

func (c *Console) eraseProgress() {
	if c.progress != nil && c.progress.visible {
		_, _ = io.WriteString(c.err, "\r"+ansi.EraseLineRight)
		c.progress.visible = false
	}
}
