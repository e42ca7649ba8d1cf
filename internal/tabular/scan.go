package tabular

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/engine"
)

// span is a range of a file's bytes.
type span struct{ from, to int64 }

var wholeFile = span{0, math.MaxInt64}

// spanSize is the least that is worth a goroutine of its own.
var spanSize int64 = 4 << 20

var errIrregular = errors.New("the span has an irregular row")

// scan fills in a file's contents. It cuts a large file at line ends, to use every core. A cut within
// a row leaves the span before it unfinished, which like any other irregularity has the file scanned whole.
func (t *Table) scan(ctx context.Context, s *source) error {
	spans, err := s.cut()
	if err != nil {
		return err
	}
	if len(spans) > 1 && t.options.SkipFooter == nil {
		parts, err := t.scanSpans(ctx, s, spans)
		// Only the last span looks for a total, and so must have the last row.
		isUnfit := func(part *source) bool { return part.lineEnd != parts[0].lineEnd || part.rows == 0 }
		if err == nil && !slices.ContainsFunc(parts, isUnfit) {
			s.contents = parts[0].contents
			for _, part := range parts[1:] {
				s.merge(part.contents)
			}
			return nil
		}
	}
	return t.each(ctx, s, wholeFile, s.observe)
}

func (s *source) cut() (spans []span, err error) {
	if s.irregular {
		return nil, nil
	}
	file, err := os.Open(s.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	count := min(int64(runtime.GOMAXPROCS(0)), size/spanSize)
	last := wholeFile
	for i := int64(1); i < count; i++ {
		at := max(last.from, size/count*i)
		sample, err := io.ReadAll(io.NewSectionReader(file, at, sampleSize))
		if err != nil {
			return nil, err
		}
		if start := s.likelyRowStart(string(sample)); start > 0 {
			spans = append(spans, span{last.from, at + int64(start)})
			last.from = at + int64(start)
		}
	}
	return append(spans, last), nil
}

// likelyRowStart returns the offset of the first line of a text that seems not to lie within a value. It returns 0 if there is none.
func (s *source) likelyRowStart(text string) int {
	const mostLines = 1000
	at := 0
	for range mostLines {
		feed := strings.IndexByte(text[at:], '\n')
		at += feed + 1
		if feed < 0 || at == len(text) {
			break
		}
		if s.layout == nil || s.startsWithRows(text[at:]) {
			return at
		}
	}
	return 0
}

// startsWithRows reports whether the first rows of some CSV are regular, as they seldom are from within a quoted value on.
func (s *source) startsWithRows(text string) bool {
	const rows = 10
	for range rows {
		var r record
		size := s.layout.split(text, false, &r)
		if size == 0 {
			break
		}
		if r.bad() || r.irregular || (len(r.cells) != len(s.fields) && hasValue(r.cells)) {
			return false
		}
		text = text[size:]
	}
	return true
}

func (t *Table) scanSpans(ctx context.Context, s *source, spans []span) ([]*source, error) {
	group, ctx := errgroup.WithContext(ctx)
	parts := make([]*source, len(spans))
	for i, span := range spans {
		group.Go(func() error {
			// Made here, they share no cache line with another goroutine's.
			part := *s
			part.fields, part.provisional = nil, len(t.options.Nulls) == 0
			for _, f := range s.fields {
				part.fields = append(part.fields, new(*f))
			}
			parts[i] = &part
			return t.each(ctx, &part, span, func(r *record) error {
				if r.bad() {
					return errIrregular
				}
				return part.observe(r)
			})
		})
	}
	return parts, group.Wait()
}

func (s *source) observe(r *record) error {
	s.rows++
	if r.bad() && s.firstFault == nil {
		s.firstFault = s.faultAt(r.line, r.fault)
	}
	if r.bad() {
		s.hasDoubtful = s.hasDoubtful || r.doubtful
		return nil
	}
	for i := range r.cells {
		value, f := &r.cells[i], s.fields[i]
		s.hasUnquoted = s.hasUnquoted || value.kind != quoted
		if f == nil || f.countAgain(value) {
			continue
		}
		f.seen = f.seen || value.json != ""
		if value.json != "" && !s.provisional {
			f.jsonSchema.add(value.json, 0, 0)
		}
		if value.kind != null {
			f.add(value, r)
		}
	}
	return nil
}

// HasDoubtfulRows reports whether a bad row leaves open what the next rows are, so that it cannot be set aside.
func (t *Table) HasDoubtfulRows() bool {
	return slices.ContainsFunc(t.sources, func(s *source) bool { return s.hasDoubtful })
}

// merge adds the span that follows.
func (c *contents) merge(next contents) {
	for _, other := range next.fields {
		i := slices.IndexFunc(c.fields, func(f *field) bool { return engine.SameName(f.name, other.name) })
		if i < 0 {
			i = len(c.fields)
			c.fields = append(c.fields, &field{name: other.name, key: other.key, quotedKey: other.quotedKey})
		}
		c.irregular = c.irregular || c.fields[i].key != other.key
		c.fields[i].merge(other.profile, c.lines)
		c.fields[i].jsonSchema.merge(&other.jsonSchema)
	}
	c.rows += next.rows
	c.emptyRows += next.emptyRows
	c.lines += next.lines
	c.irregular = c.irregular || next.irregular
	c.hasLineEnds = c.hasLineEnds || next.hasLineEnds
	c.hasMisleadingQuote = c.hasMisleadingQuote || next.hasMisleadingQuote
	c.hasUnquoted = c.hasUnquoted || next.hasUnquoted
}

// each visits the rows of data in a span of a file, bad ones too.
func (t *Table) each(ctx context.Context, s *source, within span, visit func(*record) error) error {
	row := func(r *record) error {
		if r.doubtful && t.options.KeepText {
			return s.problemAt(r.line, "%s, so the rows after it cannot be told apart", r.fault.Reason).Hint("%s", r.fault.Hint)
		}
		if len(t.options.Nulls) > 0 {
			t.blankOutNulls(r)
		}
		s.irregular = s.irregular || r.irregular || r.bad()
		return visit(r)
	}
	if s.Format == FormatWorkbook {
		return t.eachInTable(s, within, func(visit func(*record) error) error { return s.eachInSheet(s.layout.skip, visit) }, row)
	}
	file, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	var text io.Reader = io.NewSectionReader(file, within.from, within.to-within.from)
	if within.from == 0 {
		text = s.decode(text)
	}
	if s.layout == nil {
		return s.eachInJSON(ctx, text, row)
	}
	return t.eachInTable(s, within, func(visit func(*record) error) error { return t.eachInCSV(ctx, s, within, text, visit) }, row)
}

func (t *Table) blankOutNulls(r *record) {
	for i, c := range r.cells {
		trimmed := strings.TrimSpace(c.text)
		if c.kind != null && slices.Contains(t.options.Nulls, trimmed) {
			r.cells[i] = cell{}
			if c.json != "" {
				r.cells[i].json = "null"
			}
			r.irregular = r.irregular || c.kind != unquoted || trimmed != c.text
		}
	}
}
