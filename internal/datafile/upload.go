package datafile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"os"

	"github.com/lakectl/lakectl/internal/storage"
)

// upload puts a local file in a remote store, and reads it back from there.
func (f *Files) upload(ctx context.Context, from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	sent, stored := sha256.New(), sha256.New()
	if _, err := io.Copy(sent, file); err != nil {
		return err
	}
	if _, err := f.store.Put(ctx, to, file, storage.Condition{}); err != nil {
		return err
	}
	body, _, err := f.store.Open(ctx, to)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(stored, body); err != nil {
		return err
	}
	if !bytes.Equal(sent.Sum(nil), stored.Sum(nil)) {
		return ErrAltered
	}
	return nil
}
