package tabular

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/lakectl/lakectl/internal/problem"
)

const (
	bufferSize = 256 << 10
	byteOrder  = "\ufeff"
	// Western text has a few accented letters in a row at most. Cyrillic, Greek and Asian encodings have long runs.
	maxAccentRun = 3
)

// readSample returns the start of a file, and whether that is all of it.
func readSample(path string) (sample string, whole bool, err error) {
	file, text, err := openText(path)
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(text, 4*bufferSize))
	return string(start), len(start) < 4*bufferSize, err
}

// openText reads past a UTF-8 byte-order mark.
func openText(path string) (io.Closer, *bufio.Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	text := bufio.NewReaderSize(file, bufferSize)
	if start, _ := text.Peek(len(byteOrder)); string(start) == byteOrder {
		_, _ = text.Discard(len(byteOrder))
	}
	return file, text, nil
}

// decode points the source at a UTF-8 copy of its file, unless that is UTF-8 already.
func (t *Table) decode(ctx context.Context, s *source, scratch string) error {
	name, err := t.encodingOf(ctx, s)
	if err != nil || name == "utf-8" {
		return err
	}
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return err
	}
	original, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer original.Close()
	copied, err := os.CreateTemp(scratch, "utf8-")
	if err != nil {
		return err
	}
	defer copied.Close()
	s.Path = copied.Name()
	line := 1
	err = eachChunk(ctx, encoding.NewDecoder().Reader(original), func(chunk []byte) error {
		// Decoders put this character for bytes that they do not know.
		if before, _, bad := bytes.Cut(chunk, []byte("\ufffd")); bad {
			return s.problemAt(line+bytes.Count(before, []byte("\n")), "this is not valid %s text", name).Hint(encodingHint)
		}
		line += bytes.Count(chunk, []byte("\n"))
		_, err := copied.Write(chunk)
		return err
	})
	return errors.Join(err, copied.Close())
}

const encodingHint = "name the file's encoding with --encoding, such as windows-1252, windows-1251, shift_jis or gbk"

func (t *Table) encodingOf(ctx context.Context, s *source) (string, error) {
	name := "utf-8"
	if given := t.options.Encoding; given != "" {
		encoding, err := htmlindex.Get(strings.Replace(given, "latin-", "latin", 1))
		if err != nil {
			return "", problem.Usage("unknown encoding %q", given).Hint(encodingHint)
		}
		name, _ = htmlindex.Name(encoding)
	}
	sample, _, err := readSample(s.Path)
	if err != nil {
		return "", err
	}
	switch {
	case strings.HasPrefix(sample, "\xff\xfe\x00\x00"), strings.HasPrefix(sample, "\x00\x00"):
		return "", problem.New("%s is binary or UTF-32, which lakectl does not read", s.Name).Hint("save it as UTF-8")
	case strings.HasPrefix(sample, "\xfe\xff"), len(sample) > 3 && sample[0] == 0 && sample[2] == 0:
		return "utf-16be", nil
	case strings.HasPrefix(sample, "\xff\xfe"), len(sample) > 3 && sample[1] == 0 && sample[3] == 0:
		return "utf-16le", nil
	case name != "utf-8":
		return name, nil
	}
	found, err := survey(ctx, s.Path)
	switch {
	case err != nil || found.invalidLine == 0:
		return name, err
	case found.control:
		return "", problem.New("%s is not a text or Parquet file", s.Name).Hint("export it as CSV, JSON or Parquet")
	case found.multibyte || found.longestRun > maxAccentRun || t.options.Encoding != "":
		return "", s.problemAt(found.invalidLine, "this is not valid UTF-8 text").Hint(encodingHint)
	}
	t.note("%s is not UTF-8, and was read as Windows-1252 (--encoding names another)", s.Name)
	return "windows-1252", nil
}

type findings struct {
	invalidLine        int
	longestRun         int
	multibyte, control bool
}

func survey(ctx context.Context, path string) (found findings, err error) {
	file, err := os.Open(path)
	if err != nil {
		return found, err
	}
	defer file.Close()
	line := 1
	err = eachChunk(ctx, file, func(chunk []byte) error {
		if utf8.Valid(chunk) {
			found.multibyte = found.multibyte || utf8.RuneCount(chunk) < len(chunk)
			line += bytes.Count(chunk, []byte("\n"))
		} else {
			line = found.inspect(chunk, line)
		}
		return nil
	})
	return found, err
}

func (f *findings) inspect(chunk []byte, line int) int {
	for run := 0; len(chunk) > 0; {
		r, size := utf8.DecodeRune(chunk)
		chunk = chunk[size:]
		if r < utf8.RuneSelf {
			run = 0
			f.control = f.control || r < '\t'
			if r == '\n' {
				line++
			}
			continue
		}
		run += size
		f.longestRun, f.multibyte = max(f.longestRun, run), f.multibyte || size > 1
		if size == 1 && f.invalidLine == 0 {
			f.invalidLine = line
		}
	}
	return line
}

// eachChunk never splits a UTF-8 character between two chunks.
func eachChunk(ctx context.Context, r io.Reader, visit func([]byte) error) error {
	text := bufio.NewReaderSize(r, bufferSize)
	for ctx.Err() == nil {
		chunk, err := text.Peek(bufferSize)
		if errors.Is(err, io.EOF) {
			return visit(chunk)
		} else if err != nil {
			return err
		}
		end := len(chunk) - 1
		for end > len(chunk)-utf8.UTFMax && !utf8.RuneStart(chunk[end]) {
			end--
		}
		if err := visit(chunk[:end]); err != nil {
			return err
		}
		_, _ = text.Discard(end)
	}
	return ctx.Err()
}
