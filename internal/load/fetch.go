package load

import (
	"archive/zip"
	"bufio"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/tabular"
)

var formats = map[string]string{".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}

// input is a file that can be read more than once: a plain local one, or Parquet in a bucket.
type input struct {
	tabular.File
	parquet bool
	layers  int // of download and compression, undone so far
}

func (p *Plan) fetch(ctx context.Context) ([]input, error) {
	sources, err := p.expand(ctx)
	if err != nil {
		return nil, err
	}
	inputs := make([]input, len(sources))
	for i, source := range sources {
		in := &inputs[i]
		in.Name, in.Path = source, source
		if source == standardInput {
			in.Name = "standard input"
		} else if isWeb(source) {
			in.Name, _, _ = strings.Cut(secret.Mask(source), "?") // a query may hold a signature
		}
		in.Format = cmp.Or(p.request.Text.Format, formats[strings.ToLower(path.Ext(in.Name))])
		err := p.localise(ctx, in)
		_, explained := errors.AsType[*problem.Error](err)
		switch {
		case explained || ctx.Err() != nil:
			return nil, cmp.Or(err, context.Cause(ctx))
		case errors.Is(err, fs.ErrNotExist):
			return nil, problem.New("there is no file %s", in.Name).Hint("check the path").Kind(problem.ErrNotFound).Because(err)
		case err != nil:
			return nil, problem.New("cannot read %s: %v", in.Name, err).Hint("check that the file is complete and readable").Because(err)
		}
	}
	return inputs, nil
}

func (p *Plan) open(ctx context.Context, source string) (_ io.ReadCloser, rereadable bool, err error) {
	switch {
	case source == standardInput && p.request.Stdin == nil:
		return nil, false, problem.Usage("there is no standard input to read").Hint("set Request.Stdin")
	case source == standardInput:
		return io.NopCloser(p.request.Stdin), false, nil
	case !storage.IsLocal(source):
		body, _, err := p.session.Storage.Open(ctx, source)
		return body, false, err
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, false, err
	}
	info, err := file.Stat()
	return file, err == nil && info.Mode().IsRegular(), nil
}

// localise unpacks or downloads an input where it must. Its content tells its kind, whatever its name.
func (p *Plan) localise(ctx context.Context, in *input) error {
	ctx, release := context.WithCancel(ctx)
	defer release()
	body, rereadable, err := p.open(ctx, in.Path)
	if err != nil {
		return err
	}
	defer body.Close()
	content := bufio.NewReader(interruptible(ctx, body, rereadable))
	start, _ := content.Peek(10)
	var plain io.Reader = content
	magic := string(start)
	switch {
	case strings.HasPrefix(magic, "PAR1") && strings.ContainsFunc(magic, func(r rune) bool { return r < '\t' || r == 0x15 }):
		in.parquet = true
		inBucket := !storage.IsLocal(in.Path) && !isWeb(in.Path)
		if rereadable || inBucket {
			return nil
		}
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
	case rereadable && strings.HasPrefix(magic, "PK\x03\x04"):
		return p.unzip(ctx, in)
	case rereadable:
		return nil
	}
	return p.spool(ctx, in, plain)
}

const maxLayers = 3

// spool makes a temporary copy the input's file, and looks at that in turn.
func (p *Plan) spool(ctx context.Context, in *input, content io.Reader) error {
	in.layers++
	if in.layers > maxLayers {
		return problem.New("%s is packed too many times over", in.Name).Hint("unpack it first")
	}
	copied, err := os.CreateTemp(p.scratch, "input-")
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, interruptible(ctx, content, true))
	if err = errors.Join(err, copied.Close()); err != nil {
		return err
	}
	in.Path = copied.Name()
	return p.localise(ctx, in)
}

func (p *Plan) unzip(ctx context.Context, in *input) error {
	archive, err := zip.OpenReader(in.Path)
	if err != nil {
		return err
	}
	defer archive.Close()
	noData := func(f *zip.File) bool { return f.FileInfo().IsDir() || isHidden(path.Base(f.Name)) }
	entries := slices.DeleteFunc(slices.Clone(archive.File), noData)
	if len(entries) != 1 {
		return problem.New("%s is a spreadsheet, or an archive of several files", in.Name).
			Hint("save the sheet as CSV, or unpack the archive")
	}
	content, err := entries[0].Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return p.spool(ctx, in, content)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

// interruptible ends a read when ctx does, even one that waits on a silent pipe, unless r is known to be prompt.
func interruptible(ctx context.Context, r io.Reader, prompt bool) io.Reader {
	if !prompt {
		out, in := io.Pipe()
		context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })
		go func() {
			_, err := io.Copy(in, r)
			in.CloseWithError(err)
		}()
		return out
	}
	return readerFunc(func(b []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return r.Read(b)
	})
}
