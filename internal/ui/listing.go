package ui

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
)

// ErrClosed means that the reader of standard output has seen enough, as head does.
var ErrClosed = errors.New("standard output is closed")

// Listing streams rows to standard output in the console's format, in bounded memory.
type Listing struct {
	// Null is how a table or Markdown shows an absent value.
	Null string
	// Empty is what a terminal shows in place of a table without rows.
	Empty string
	// Data means that the rows are users' own, whose CSV and TSV text stays exact unless the console has SafeCells.
	Data bool

	console *Console
	columns []string
	out     *bufio.Writer
	rows    rowWriter
	err     error
}

type rowWriter interface {
	row(values []any) error
	flush(last bool) error
}

// List starts a listing. The column names are also the keys of its JSON objects.
func (c *Console) List(columns ...string) *Listing {
	if c.Quiet {
		return c.list(io.Discard, c.Format, columns)
	}
	return c.list(resultWriter{c}, c.Format, columns)
}

func (c *Console) list(w io.Writer, format Format, columns []string) *Listing {
	l := &Listing{console: c, columns: columns, out: bufio.NewWriterSize(w, 64<<10)}
	switch format {
	case JSON, JSONLines:
		l.rows = newJSONRows(l)
	case CSV, TSV, Markdown:
		l.rows = newLineRows(l, format)
	default:
		l.rows = &tableRows{listing: l}
	}
	return l
}

// Add writes a row of strings, numbers, booleans, times, lists of strings, this
// package's value types, pointers to those, or nil. After a failure it does
// nothing, and [Listing.Err] and [Listing.Close] return that failure.
func (l *Listing) Add(values ...any) {
	if l.err != nil {
		return
	}
	if len(values) != len(l.columns) {
		l.err = fmt.Errorf("a row has %d values for the columns %s", len(values), strings.Join(l.columns, ", "))
		return
	}
	for i, value := range values {
		values[i] = deref(value)
	}
	l.keepFirstError(l.rows.row(values))
}

// Err returns the first failure to write.
func (l *Listing) Err() error { return l.err }

// Flush shows the rows so far, for a listing whose next row may be long in coming.
func (l *Listing) Flush() error { return l.flush(false) }

// Close ends the listing.
func (l *Listing) Close() error { return l.flush(true) }

func (l *Listing) flush(last bool) error {
	l.keepFirstError(l.rows.flush(last))
	l.keepFirstError(l.out.Flush())
	return l.err
}

func (l *Listing) write(texts ...string) {
	for _, text := range texts {
		_, err := l.out.WriteString(text)
		l.keepFirstError(err)
	}
}

func (l *Listing) keepFirstError(err error) {
	if l.err == nil {
		l.err = err
	}
}

// Output is standard output, for a result that is not text.
func (c *Console) Output() io.Writer { return resultWriter{c} }

// resultWriter is standard output. It takes the progress line away before anything that could reach the terminal.
type resultWriter struct{ console *Console }

func (r resultWriter) Write(p []byte) (int, error) {
	if !r.console.out.isFile {
		r.console.Done()
	}
	n, err := r.console.out.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		err = ErrClosed
	}
	return n, err
}
