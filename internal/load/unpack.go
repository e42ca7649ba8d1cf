package load

import (
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tabular"
)

// magicSize is how many of its first bytes tell a file's kind, whatever its name.
const magicSize = 10

func isParquet(magic string) bool {
	return strings.HasPrefix(magic, "PAR1") && strings.ContainsFunc(magic, func(r rune) bool { return r < '\t' || r == 0x15 })
}

// unpack undoes a fetched file's compression.
func (p *Plan) unpack(ctx context.Context, in *input) error {
	const maxLayers = 3
	for range maxLayers {
		if in.parquet {
			return nil
		}
		packed := in.Path
		if err := p.unpackOnce(ctx, in); err != nil || in.Path == packed {
			return err
		}
		if packed != in.source {
			_ = os.Remove(packed) // It only takes room until the plan is closed.
		}
	}
	return problem.New("%s is packed too many times over", in.Name).Hint("unpack it first")
}

func (p *Plan) unpackOnce(ctx context.Context, in *input) error {
	file, err := os.Open(in.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	content := bufio.NewReader(file)
	start, _ := content.Peek(magicSize)
	var plain io.Reader
	switch magic := string(start); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		if plain, err = gzip.NewReader(content); err != nil {
			return err
		}
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(content)
		if err != nil {
			return err
		}
		defer decoder.Close()
		plain = decoder
	case strings.HasPrefix(magic, "BZh") && strings.HasSuffix(magic, "1AY&SY"):
		plain = bzip2.NewReader(content)
	case strings.HasPrefix(magic, "\xfd7zXZ"), strings.HasPrefix(magic, "\x04\x22\x4d\x18"), strings.HasPrefix(magic, "7z\xbc\xaf"):
		return problem.New("%s is compressed in a way that lakectl does not read", in.Name).
			Hint("unpack it, or use gzip, zstd, bzip2 or zip")
	case strings.HasPrefix(magic, "\xd0\xcf\x11\xe0"):
		return problem.New("%s is an old .xls workbook, or one with a password", in.Name).Hint("save it as .xlsx without a password")
	case strings.HasPrefix(magic, "PK\x03\x04"):
		return p.unzip(ctx, in)
	default:
		in.parquet = isParquet(magic)
		return nil
	}
	_, err = p.spool(in, interruptible(ctx, plain, true))
	return err
}

func (p *Plan) unzip(ctx context.Context, in *input) error {
	archive, err := zip.OpenReader(in.Path)
	if err != nil {
		return err
	}
	defer archive.Close()
	if slices.ContainsFunc(archive.File, func(f *zip.File) bool { return strings.EqualFold(f.Name, "xl/workbook.xml") }) {
		in.Format = tabular.FormatWorkbook
		return nil
	}
	noData := func(f *zip.File) bool { return f.FileInfo().IsDir() || isHidden(path.Base(f.Name)) }
	entries := slices.DeleteFunc(slices.Clone(archive.File), noData)
	if len(entries) != 1 {
		return problem.New("%s is a spreadsheet other than .xlsx, or an archive of several files", in.Name).
			Hint("save the sheet as .xlsx or CSV, or unpack the archive")
	}
	content, err := entries[0].Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = p.spool(in, interruptible(ctx, content, true))
	return err
}
