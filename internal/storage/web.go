package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// web reads files from any HTTP server.
type web struct{ client *http.Client }

func (w web) stat(ctx context.Context, path string) (Object, error) {
	body, object, err := w.request(ctx, http.MethodHead, path, span{})
	if err != nil {
		return Object{}, err
	}
	return object, body.Close()
}

func (w web) open(ctx context.Context, path string, part span) (io.ReadCloser, Object, error) {
	return w.request(ctx, http.MethodGet, path, part)
}

func (s span) header() string { return fmt.Sprintf("bytes=%d-%d", s.offset, s.offset+s.length-1) }

func (w web) request(ctx context.Context, method, path string, part span) (io.ReadCloser, Object, error) {
	request, err := http.NewRequestWithContext(ctx, method, path, nil)
	if err != nil {
		return nil, Object{}, problem.Usage("%s is not a valid URL", redact(path))
	}
	if part != (span{}) {
		request.Header.Set("Range", part.header())
	}
	response, err := w.client.Do(request) //nolint:bodyclose // the caller gets the body
	if err != nil {
		return nil, Object{}, problem.New("cannot reach %s: %v", redact(path), withoutURL(err)).Because(err).
			Hint("check the address and the network")
	}
	body := response.Body
	status := response.StatusCode
	switch {
	case status == http.StatusNotFound || status == http.StatusGone:
		err = &fs.PathError{Op: "read", Path: redact(path), Err: fs.ErrNotExist}
	case status != http.StatusOK && status != http.StatusPartialContent:
		err = failure.WithReason(failure.OfAnswer(status, ""), problem.New("the server answered %s for %s", response.Status, redact(path)))
	case status == http.StatusOK && part != (span{}): // a server that ignores ranges
		_, err = io.CopyN(io.Discard, body, part.offset)
		body = partReader{io.LimitReader(body, part.length), body}
	}
	if err != nil {
		_ = body.Close()
		return nil, Object{}, err
	}
	modified, _ := http.ParseTime(response.Header.Get("Last-Modified")) // optional
	return body, Object{Path: path, Size: response.ContentLength, Modified: modified, ETag: response.Header.Get("ETag")}, nil
}

// withoutURL leaves out the address, whose query may hold a signature.
func withoutURL(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

func readOnly(path string) error {
	return problem.New("%s is on a web server, where files can only be read by name", redact(path)).
		Hint("use the location's s3:// URL or a local path")
}

func (web) put(_ context.Context, path string, _ io.ReadSeeker, _ Condition) (Object, error) {
	return Object{}, readOnly(path)
}

func (web) list(_ context.Context, dir string, _ func(Object) bool) error { return readOnly(dir) }

func (web) remove(_ context.Context, paths []string) map[string]error {
	return failAll(map[string]error{}, paths, readOnly(paths[0]))
}
