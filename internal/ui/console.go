// Package ui renders results on standard output, and notes, progress and errors
// on standard error. A terminal gets colour, relative times and human sizes; a
// pipe gets exact values and no escape codes.
package ui

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
)

// Console is the program's two output streams. Notes and progress may come from any goroutine.
type Console struct {
	Format Format
	// Quiet drops everything but warnings, errors and the report of a failure.
	Quiet bool
	// SafeCells keeps users' rows in CSV and TSV from being read as spreadsheet formulas, as reports always are.
	SafeCells bool

	out, err stream
	now      func() time.Time
	log      *slog.Logger // set by [Console.LogJSON]

	mu       sync.Mutex
	progress *progress
}

type stream struct {
	io.Writer
	// width is the terminal's number of columns, or 0 for a pipe or a file.
	width  int
	colour bool
	// isFile tells a file from a pipe, whose reader may well write to the terminal.
	isFile bool
}

// New returns a console that writes tables. LAKECTL_FORCE_TTY=COLUMNS makes it
// treat both streams as terminals of that width.
func New(stdout, stderr io.Writer) *Console {
	return &Console{Format: Table, out: newStream(stdout), err: newStream(stderr), now: time.Now}
}

func newStream(w io.Writer) stream {
	s := stream{Writer: w}
	if forced, err := strconv.Atoi(os.Getenv("LAKECTL_FORCE_TTY")); err == nil && forced > 0 {
		s.width = forced
	} else if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if s.width, _, err = term.GetSize(int(file.Fd())); err != nil || s.width == 0 {
			s.width = 80
		}
	}
	if file, ok := w.(*os.File); ok {
		info, err := file.Stat()
		s.isFile = err == nil && info.Mode().IsRegular()
	}
	s.colour = s.terminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return s
}

func (s stream) terminal() bool { return s.width > 0 }

var (
	bold   = lipgloss.NewStyle().Bold(true)
	faint  = lipgloss.NewStyle().Faint(true)
	red    = lipgloss.NewStyle().Foreground(lipgloss.Red).Bold(true)
	yellow = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	green  = lipgloss.NewStyle().Foreground(lipgloss.Green)
)

func (s stream) paint(style lipgloss.Style, text string) string {
	if !s.colour {
		return text
	}
	return style.Render(text)
}

// Width is that of the terminal that results go to, or 0.
func (c *Console) Width() int { return c.out.width }

// ForPerson reports whether results go to a terminal as a table.
func (c *Console) ForPerson() bool { return c.out.terminal() && c.Format == Table }

// Note tells the user something on standard error, unless the console is quiet.
func (c *Console) Note(format string, args ...any) {
	if !c.Quiet {
		c.writeMessage(slog.LevelInfo, "", c.sprintf(c.err, format, args))
	}
}

// Warn tells of something wrong that does not stop the command.
func (c *Console) Warn(format string, args ...any) {
	c.writeMessage(slog.LevelWarn, c.err.paint(yellow, "warning:")+" ", c.sprintf(c.err, format, args))
}

// Trace shows a statement that is about to run.
func (c *Console) Trace(sql string) {
	c.writeMessage(slog.LevelDebug, c.err.paint(faint, "sql:")+" ", escapeLines(strings.TrimSpace(sql)))
}

// Fail shows an error and the next step to take.
func (c *Console) Fail(err error) {
	c.Done()
	if c.logged(slog.LevelError, err.Error(), "hint", secret.Mask(problem.HintOf(err))) {
		return
	}
	c.writeMessage(slog.LevelError, c.err.paint(red, "error:")+" ", escapeLines(err.Error()))
	if hint := problem.HintOf(err); hint != "" {
		c.writeMessage(slog.LevelError, c.err.paint(yellow, "hint:")+" ", escapeLines(hint))
	}
}

func (c *Console) writeMessage(level slog.Level, prefix, text string) {
	if c.logged(level, text) {
		return
	}
	// SQL keeps its layout: a trace, and the excerpt below an error.
	text = prefix + secret.Mask(text)
	if level != slog.LevelDebug {
		first, _, _ := strings.Cut(text, "\n")
		text = Fold(first, c.err.width, 2) + text[len(first):]
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eraseProgress()
	_, _ = fmt.Fprintln(c.err, text) // There is nowhere left to report a failure.
}

// sprintf shows times and sizes as the stream prefers, and keeps the result on one line.
func (c *Console) sprintf(s stream, format string, args []any) string {
	shown := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case time.Time, Exact, time.Duration, Share, Count:
			arg = c.text(arg, s.terminal())
		case Bytes:
			arg = c.text(arg, s.terminal())
			if !s.terminal() {
				arg = fmt.Sprint(arg, " bytes")
			}
		}
		shown[i] = arg
	}
	return escape(fmt.Sprintf(format, shown...))
}
