package load

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/tabular"
)

var formats = map[string]string{
	".csv": tabular.FormatCSV, ".tsv": tabular.FormatCSV,
	".json": tabular.FormatJSON, ".jsonl": tabular.FormatJSON, ".ndjson": tabular.FormatJSON,
}

// input is one file of a load. Once fetched, its Path can be read more than once: it is a local file, or Parquet in a bucket.
type input struct {
	tabular.File
	source string
	// record is what the commit says of it.
	record catalog.LoadedFile
	// hasOwnPath means that its path stands for one file, as that of a pipe or of a URL with a query does not.
	hasOwnPath bool
	// inPlace is set if it is read where it lies, and tells whether it has changed since.
	inPlace *storage.Object
	parquet bool
	// repeats is set if the table has its bytes already.
	repeats *Skipped
}

func (p *Plan) newInput(source string) *input {
	in := &input{File: tabular.File{Name: source, Path: source}, source: source}
	in.record = catalog.LoadedFile{Path: source, Sheet: p.request.Text.Sheet}
	switch {
	case source == standardInput:
		in.Name, in.record.Path = "standard input", "standard input"
	case isWeb(source):
		var hasQuery bool
		in.Name, _, hasQuery = strings.Cut(secret.Mask(source), "?") // a query may hold a signature
		in.record.Path, in.hasOwnPath = in.Name, !hasQuery
	case storage.IsLocal(source):
		info, err := os.Stat(source)
		in.hasOwnPath = err == nil && info.Mode().IsRegular()
		if in.hasOwnPath {
			in.record.Path = storage.Canonical(source)
		}
	default:
		in.record.Path, in.hasOwnPath = storage.Canonical(source), true
	}
	in.record.Path = strings.ToValidUTF8(in.record.Path, "\ufffd")
	in.Format = cmp.Or(p.request.Text.Format, formats[strings.ToLower(path.Ext(in.Name))])
	return in
}

// eachInput works on a few files at a time, and explains the first failure.
func eachInput(ctx context.Context, inputs []*input, work func(context.Context, *input) error) error {
	const atOnce = 4
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, in := range inputs {
		group.Go(func() error { return in.explain(cmp.Or(groupCtx.Err(), work(groupCtx, in))) })
	}
	err := group.Wait()
	return cmp.Or(context.Cause(ctx), err)
}

func (in *input) explain(err error) error {
	_, explained := errors.AsType[*problem.Error](err)
	switch {
	case err == nil || explained:
		return err
	case errors.Is(err, fs.ErrNotExist):
		return problem.New("there is no file %s", in.Name).Hint("check the path").Kind(problem.ErrNotFound).Because(err)
	}
	return problem.New("cannot read %s: %v", in.Name, err).Hint("check that the file is complete and readable").Because(err)
}

func (p *Plan) open(ctx context.Context, in *input) (io.ReadCloser, storage.Object, error) {
	switch {
	case in.source == standardInput && p.request.Stdin == nil:
		return nil, storage.Object{}, problem.Usage("there is no standard input to read").Hint("set Request.Stdin")
	case in.source == standardInput:
		return io.NopCloser(p.request.Stdin), storage.Object{}, nil
	case storage.IsLocal(in.source) && !in.hasOwnPath:
		pipe, err := os.Open(in.source)
		return pipe, storage.Object{}, err
	}
	return p.session.Storage.Open(ctx, in.source)
}

// fetch finds a file's size, and copies it if it cannot be read again where it is. It leaves a local file's digest for later.
func (p *Plan) fetch(ctx context.Context, in *input) error {
	if in.record.SHA256 != "" || in.inPlace != nil {
		return nil
	}
	ctx, release := context.WithCancel(ctx)
	defer release()
	body, object, err := p.open(ctx, in)
	if err != nil {
		return err
	}
	defer body.Close()
	isFile := storage.IsLocal(in.source) && in.hasOwnPath
	digest := sha256.New()
	content := bufio.NewReaderSize(io.TeeReader(interruptible(ctx, body, isFile), digest), 256<<10)
	start, _ := content.Peek(magicSize)
	in.parquet = isParquet(string(start))
	if inBucket(in.source) {
		in.record.ETag = object.ETag
	}
	switch {
	case isFile:
		in.inPlace, in.record.Size = &object, object.Size
		return nil
	case in.parquet && inBucket(in.source):
		in.inPlace = &object
		in.record.Size, err = io.Copy(struct{ io.Writer }{io.Discard}, content)
	default:
		in.record.Size, err = p.spool(in, content)
	}
	in.record.SHA256 = hex.EncodeToString(digest.Sum(nil))
	return err
}

// digest takes that of a local file, unless it is known.
func (p *Plan) digest(ctx context.Context, in *input) error {
	if in.record.SHA256 != "" {
		return nil
	}
	file, err := os.Open(in.source)
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, interruptible(ctx, file, true))
	in.record.SHA256 = hex.EncodeToString(digest.Sum(nil))
	return err
}

func inBucket(source string) bool { return !storage.IsLocal(source) && !isWeb(source) }

// spool makes a temporary copy the input's file.
func (p *Plan) spool(in *input, content io.Reader) (size int64, err error) {
	copied, err := os.CreateTemp(p.scratch, "input-")
	if err != nil {
		return 0, err
	}
	size, err = io.Copy(copied, content)
	in.Path = copied.Name()
	return size, errors.Join(err, copied.Close())
}

// checkUnchanged finds a file that was still being written, of which the digest, the checks and the rows may each have seen another part.
func (p *Plan) checkUnchanged(ctx context.Context, in *input) error {
	if in.inPlace == nil {
		return nil
	}
	now, err := p.session.Storage.Stat(ctx, in.source)
	if err != nil {
		return err
	}
	hasChanged := now.ETag != in.inPlace.ETag
	if storage.IsLocal(in.source) {
		hasChanged = !now.Modified.Equal(in.inPlace.Modified)
	}
	if hasChanged || now.Size != in.record.Size {
		return problem.New("%s changed while it was read, and nothing was loaded", in.Name).Hint("load it when it is complete")
	}
	return nil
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
