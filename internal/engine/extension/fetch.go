package extension

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
)

const (
	officialRepository = "https://extensions.duckdb.org"
	defaultIndex       = "https://pypi.org/simple"
	maxFileSize        = 512 << 20
	// maxSilence ends a download that gets no bytes, however long a slow but steady one takes.
	maxSilence = 30 * time.Second
)

var errSilent = errors.New("the server stopped answering")

// A source writes an extension's file, unchecked, to dst.
type source struct {
	label    string
	download func(ctx context.Context, name string, dst *os.File) error
}

type fetcher struct {
	sources    []source
	repository string
	index      string
	key        *rsa.PublicKey
	maxSize    int64
	maxSilence time.Duration
	notify     func(string)
}

func newFetcher(sources, index string, notify func(string)) (*fetcher, error) {
	key, err := duckdbKey()
	if err != nil {
		return nil, err
	}
	f := &fetcher{
		repository: officialRepository, index: strings.TrimRight(cmp.Or(index, defaultIndex), "/"),
		key: key, maxSize: maxFileSize, maxSilence: maxSilence, notify: notify,
	}
	for name := range strings.SplitSeq(cmp.Or(sources, "official,pypi"), ",") {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "official":
			f.sources = append(f.sources, source{"DuckDB's repository", f.fromRepository})
		case "pypi":
			f.sources = append(f.sources, source{"the Python package index", f.fromIndex})
		case "none":
			f.sources = nil
			return f, nil
		default:
			return nil, problem.Usage("%s names the unknown source %q", sourcesVariable, name).
				Hint("use official, pypi, both with a comma between, or none")
		}
	}
	return f, nil
}

func (f *fetcher) install(ctx context.Context, name string, dirs []string) (string, error) {
	if len(f.sources) == 0 {
		return "", problem.New("the DuckDB extension %s is not installed, and %s forbids fetching it", name, sourcesVariable).
			Hint("put %s for DuckDB %s (%s) in %s", name+suffix, DuckDBVersion, platform(), dirs[0])
	}
	var failures []string
	for _, from := range f.sources {
		partial, err := createPartial(dirs, name)
		if err != nil {
			return "", problem.New("cannot store the DuckDB extension %s: %v", name, err).
				Hint("set %s to a folder that you can write to", dirVariable)
		}
		if f.notify != nil {
			f.notify(fmt.Sprintf("fetching the DuckDB extension %s from %s, once", name, from.label))
		}
		path := filepath.Join(filepath.Dir(partial.Name()), name+suffix)
		err = f.complete(ctx, from, name, partial, path)
		if err == nil {
			return path, nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		failures = append(failures, fmt.Sprintf("from %s (%v)", from.label, err))
	}
	return "", problem.New("cannot fetch the DuckDB extension %s %s", name, strings.Join(failures, " or ")).
		Hint("check the network, or run `lakectl extensions install` on a connected machine and copy the files into %s", dirs[0])
}

// createPartial makes a file of a name of its own, so that parallel first runs never share one.
func createPartial(dirs []string, name string) (partial *os.File, err error) {
	for _, dir := range dirs {
		if err = os.MkdirAll(dir, 0o755); err != nil {
			continue
		}
		partial, err = os.CreateTemp(dir, "."+name+"-*.part")
		if err == nil {
			break
		}
	}
	return partial, err
}

// complete fills and checks the partial file, and only then gives it its real name.
func (f *fetcher) complete(ctx context.Context, from source, name string, partial *os.File, path string) error {
	defer discard(partial)
	if err := from.download(ctx, name, partial); err != nil {
		return err
	}
	size, err := partial.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if err := checkBuild(partial.Name()); err != nil {
		return err
	}
	if err := checkSignature(partial, size, f.key); err != nil {
		return err
	}
	if err := errors.Join(partial.Chmod(0o644), partial.Sync()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

func discard(partial *os.File) {
	_ = partial.Close()
	_ = os.Remove(partial.Name())
}

func (f *fetcher) fromRepository(ctx context.Context, name string, dst *os.File) error {
	address := strings.Join([]string{f.repository, DuckDBVersion, platform(), name + suffix + ".gz"}, "/")
	return f.get(ctx, address, func(body io.Reader, _ *url.URL) error {
		plain, err := gzip.NewReader(body)
		if err != nil {
			return err
		}
		return f.copyBounded(dst, plain)
	})
}

func (f *fetcher) copyBounded(dst io.Writer, src io.Reader) error {
	n, err := io.Copy(dst, io.LimitReader(src, f.maxSize+1))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the download was cut short")
	case n > f.maxSize:
		return fmt.Errorf("it is larger than the limit of %d bytes", f.maxSize)
	}
	return err
}

// get hands read the body and the address it finally came from. Its errors
// never hold the address, in which an index's token may stand.
func (f *fetcher) get(ctx context.Context, address string, read func(io.Reader, *url.URL) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(f.maxSilence, func() { cancel(errSilent) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.New("its address is not a URL")
	}
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	body := watchedReader{response.Body, func() { watchdog.Reset(f.maxSilence) }}
	return read(body, response.Request.URL)
}

type watchedReader struct {
	io.Reader
	alive func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer r.alive()
	return r.Reader.Read(p)
}
