package storage

import (
	"context"
	"errors"
	"io"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// download is a remote file's body. After a break it goes on where it stopped, if the file is still the same.
type download struct {
	ctx    context.Context
	client *Client
	object Object
	body   io.ReadCloser
	// rest is what has not been read. Its length is negative if the server has not told it.
	rest span
	// resumed is set from a break until the next byte.
	resumed bool
}

func (d *download) Read(p []byte) (int, error) {
	for {
		n, err := d.body.Read(p)
		d.rest.offset += int64(n)
		d.rest.length -= int64(n)
		d.resumed = d.resumed && n == 0
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		if d.rest.length == 0 {
			return n, io.EOF
		}
		if err := d.resume(err); err != nil || n > 0 {
			return n, err
		}
	}
}

func (d *download) resume(cause error) error {
	if d.ctx.Err() != nil {
		return d.ctx.Err()
	}
	// The cause is not wrapped, or an unexpected end would pass for a file that is too short.
	broken := failure.WithReason(failure.Unavailable,
		problem.New("the download of %s broke off: %v", redact(d.object.Path), cause).Hint("check the network, and run the command again"))
	if d.resumed || d.rest.length < 0 || d.object.ETag == "" {
		return broken
	}
	body, object, err := d.client.request(d.ctx, d.object.Path, d.rest)
	if err != nil {
		return broken
	}
	if object.ETag != d.object.ETag {
		_ = body.Close()
		return broken
	}
	_ = d.body.Close()
	d.body, d.resumed = body, true
	return nil
}

func (d *download) Close() error { return d.body.Close() }
