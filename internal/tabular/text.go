package tabular

import (
	"cmp"
	"context"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lakectl/lakectl/internal/problem"
)

const (
	sampleSize   = 1 << 20
	bom          = "\ufeff"
	encodingHint = "name the file's encoding with --encoding, such as windows-1252, windows-1250, utf-16le, shift_jis or gbk"
)

// findEncoding takes the names of the WHATWG Encoding Standard. UTF-8 needs no decoding, and keeps its mistakes for [source.checkText].
func findEncoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(strings.Replace(cmp.Or(name, "utf-8"), "latin-", "latin", 1))
	if err != nil {
		return nil, problem.Usage("unknown encoding %q", name).Hint(encodingHint)
	}
	if found == unicode.UTF8 {
		return encoding.Nop, nil
	}
	return found, nil
}

// decode reads text as its byte order mark says, or else by the file's encoding.
func (s *source) decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(s.encoding.NewDecoder()))
}

// readSample returns the start of the text, and whether that is all of it.
func (s *source) readSample() (sample string, whole bool, err error) {
	file, err := os.Open(s.Path)
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	mark := make([]byte, len(bom))
	_, _ = file.ReadAt(mark, 0) // A shorter file has none.
	isUTF16 := string(mark[:2]) == "\xff\xfe" || string(mark[:2]) == "\xfe\xff"
	s.decoded = isUTF16 || (s.encoding != encoding.Nop && string(mark) != bom)
	s.irregular = s.decoded || (string(mark) == bom && s.Format != FormatCSV)
	start, err := io.ReadAll(io.LimitReader(s.decode(file), sampleSize))
	return string(start), len(start) < sampleSize, err
}

// checkText finds bytes that are no text in the file's encoding. A decoder puts U+FFFD for them, while UTF-8 may hold that character.
func (s *source) checkText(text string, line int) error {
	kind, isValid := "UTF-8 text", utf8.ValidString
	if s.decoded {
		kind, isValid = "text in the file's encoding", func(text string) bool { return !strings.ContainsRune(text, utf8.RuneError) }
	}
	if isValid(text) {
		return nil
	}
	for part := range strings.Lines(text) {
		if !isValid(part) {
			break
		}
		line++
	}
	return s.problemAt(line, "this is not valid %s", kind).Hint(encodingHint)
}

// looksLikeJSON is not fooled by a header such as [id],[name].
var looksLikeJSON = regexp.MustCompile(`^(\{\s*["}]|\[\s*[{\]])`).MatchString

// open finds a file's format, and the layout of its table.
func (t *Table) open(ctx context.Context, s *source) error {
	if s.Format == FormatWorkbook {
		return t.openWorkbook(ctx, s)
	}
	if t.options.Sheet != "" {
		return problem.Usage("%s is no workbook, and has no sheets", s.Name).Hint("leave out --sheet")
	}
	sample, whole, err := s.readSample()
	if err != nil {
		return err
	}
	// UTF-16 without a byte order mark passes for UTF-8, with a NUL beside each letter.
	if first, _, _ := strings.Cut(sample, "\n"); strings.Contains(first, "\x00") {
		return problem.New("%s is binary, or text in UTF-16 or UTF-32", s.Name).
			Hint("export it as CSV, JSON or Parquet, or " + encodingHint)
	}
	wholeLines := sample
	if !whole {
		wholeLines = sample[:strings.LastIndexByte(sample, '\n')+1]
	}
	if err := s.checkText(wholeLines, 1); err != nil {
		return err
	}
	start := strings.TrimSpace(sample)
	switch {
	case start == "":
		return problem.New("%s is empty", s.Name).Hint("check the export that wrote it")
	case strings.HasPrefix(start, "```") && t.options.Skip == nil:
		return problem.New("%s is wrapped in a Markdown code fence", s.Name).Hint("remove the lines that begin with ```")
	case s.Format == FormatJSON, s.Format == "" && looksLikeJSON(start):
		s.irregular = s.irregular || start[0] == '['
		return nil
	case s.Format == "" && start[0] == '<':
		return problem.New("%s looks like HTML or XML, not like a table", s.Name).Hint("if it is CSV, say --input-format csv")
	}
	return t.findDialect(s, sample, whole)
}
