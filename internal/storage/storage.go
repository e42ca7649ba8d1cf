// Package storage reads, writes, lists and deletes files on disk and in
// object stores. A path is a local path or a URL, taken literally: nothing in
// it is percent-decoded or treated as a pattern.
package storage

import (
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
)

// Object describes one file.
type Object struct {
	Path     string
	Size     int64
	Modified time.Time
	ETag     string
}

// span is a part of a file. The zero value is the whole file.
type span struct{ offset, length int64 }

// backend is one kind of store. Each takes whole paths, scheme included, and
// reports an absent file as [fs.ErrNotExist].
// The client repeats stat, open and put; list and remove repeat their own requests.
type backend interface {
	stat(ctx context.Context, path string) (Object, error)
	open(ctx context.Context, path string, part span) (io.ReadCloser, Object, error)
	put(ctx context.Context, path string, body io.ReadSeeker, cond Condition) (Object, error)
	// list calls yield for each file below dir until it returns false.
	list(ctx context.Context, dir string, yield func(Object) bool) error
	remove(ctx context.Context, paths []string) map[string]error
}

// Client reaches every store. It is safe for concurrent use.
type Client struct {
	limits   limits
	s3       *s3Store
	gcs      gcsStore
	backends map[string]backend // by canonical scheme
}

// New returns a client. It reads no configuration until a remote path is used.
func New() *Client { return newClient(defaultLimits) }

func newClient(l limits) *Client {
	s3, gcs, web := newS3(l), newGCS(l), web{l.httpClient()}
	backends := map[string]backend{"": disk{}, "s3": s3, "gs": gcs, "az": &azureStore{limits: l}, "http": web, "https": web}
	return &Client{limits: l, s3: s3, gcs: gcs, backends: backends}
}

func (c *Client) backendOf(path string) (backend, error) {
	scheme, _ := splitScheme(path)
	if b, ok := c.backends[scheme]; ok {
		return b, nil
	}
	return nil, problem.New("lakectl cannot reach files at %s:// locations", scheme).
		Hint("use a local path or an s3://, gs:// or az:// URL")
}

// Stat describes a file. The error is [fs.ErrNotExist] when there is none.
func (c *Client) Stat(ctx context.Context, path string) (Object, error) {
	b, err := c.backendOf(path)
	if err != nil {
		return Object{}, err
	}
	var object Object
	err = c.limits.retry(ctx, func() (err error) {
		object, err = b.stat(ctx, path)
		return err
	})
	return object, err
}

// Open streams a file.
func (c *Client) Open(ctx context.Context, path string) (io.ReadCloser, Object, error) {
	return c.open(ctx, path, span{})
}

func (c *Client) open(ctx context.Context, path string, part span) (io.ReadCloser, Object, error) {
	body, object, err := c.request(ctx, path, part)
	if err != nil || IsLocal(path) {
		return body, object, err
	}
	if part == (span{}) {
		part.length = object.Size
	}
	return &download{ctx: ctx, client: c, object: object, body: body, rest: part}, object, nil
}

func (c *Client) request(ctx context.Context, path string, part span) (body io.ReadCloser, object Object, err error) {
	b, err := c.backendOf(path)
	if err != nil {
		return nil, Object{}, err
	}
	err = c.limits.retry(ctx, func() (err error) {
		body, object, err = b.open(ctx, path, part)
		return err
	})
	return body, object, err
}

// ReadFile returns a whole file.
func (c *Client) ReadFile(ctx context.Context, path string) ([]byte, error) {
	return c.read(ctx, path, span{})
}

// ReadRange returns exactly length bytes from offset, or an error.
func (c *Client) ReadRange(ctx context.Context, path string, offset, length int64) ([]byte, error) {
	if offset < 0 || length <= 0 {
		return nil, fmt.Errorf("read %s: no such range as %d bytes at offset %d", redact(path), length, offset)
	}
	data, err := c.read(ctx, path, span{offset, length})
	if err == nil && int64(len(data)) != length {
		return nil, fmt.Errorf("read %d bytes at offset %d of %s: %w", length, offset, redact(path), io.ErrUnexpectedEOF)
	}
	return data, err
}

func (c *Client) read(ctx context.Context, path string, part span) ([]byte, error) {
	body, _, err := c.open(ctx, path, part)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", redact(path), err)
	}
	return data, nil
}

// List streams every file below dir, each path spelled as dir is. An absent
// folder is empty, and symlinked folders below dir are not followed.
func (c *Client) List(ctx context.Context, dir string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		b, err := c.backendOf(dir)
		if err != nil {
			yield(Object{}, err)
			return
		}
		if err := b.list(ctx, dir, func(o Object) bool { return yield(o, nil) }); err != nil {
			yield(Object{}, err)
		}
	}
}

// Delete removes files and returns the failures by path. An absent file counts
// as removed. Only package reclaim may call it.
func (c *Client) Delete(ctx context.Context, paths []string) map[string]error {
	failures := map[string]error{}
	groups := map[backend][]string{}
	for _, path := range paths {
		b, err := c.backendOf(path)
		if err != nil {
			failures[path] = err
			continue
		}
		groups[b] = append(groups[b], path)
	}
	for b, group := range groups {
		maps.Copy(failures, b.remove(ctx, group))
	}
	return failures
}

func failAll(failures map[string]error, paths []string, err error) map[string]error {
	for _, path := range paths {
		failures[path] = err
	}
	return failures
}
