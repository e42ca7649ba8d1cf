package storage

import (
	"context"
	"fmt"
	"io"
	"os"
)

// Copy copies a file, between stores too, replacing whatever is at to.
// Within S3 the server does it, where it can.
func (c *Client) Copy(ctx context.Context, from, to string) error {
	if done, err := c.s3.copyWithin(ctx, from, to); done || err != nil {
		return err
	}
	body, _, err := c.Open(ctx, from)
	if err != nil {
		return err
	}
	defer body.Close()
	source, seekable := body.(io.ReadSeeker)
	switch {
	case IsLocal(to):
		_, err = writeFile(ctx, to, body, Condition{})
		return err
	case !seekable:
		// An upload is signed and retried, so it has to read its body more than once.
		spool, err := os.CreateTemp("", "lakectl-copy-")
		if err != nil {
			return err
		}
		defer os.Remove(spool.Name())
		defer spool.Close()
		if _, err := io.Copy(spool, body); err != nil {
			return fmt.Errorf("read %s: %w", redact(from), err)
		}
		source = spool
	}
	_, err = c.Put(ctx, to, source, Condition{})
	return err
}
