package foreign

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// MaxFileSize limits each file of metadata, once decompressed, and each deletion vector.
const MaxFileSize = 256 << 20

func tooLarge(path string) error {
	return problem.New("%s is larger than the limit of %d MiB", path, MaxFileSize>>20).
		Hint("expire snapshots, rewrite manifests or write a checkpoint in the source, then try again")
}

// ReadFile returns a whole file that is within [MaxFileSize].
func ReadFile(ctx context.Context, store *storage.Client, path string) ([]byte, error) {
	body, object, err := store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if object.Size > MaxFileSize {
		return nil, tooLarge(path)
	}
	return ReadLimited(path, body, object.Size)
}

// ReadLimited reads up to [MaxFileSize] bytes, of which it expects so many.
func ReadLimited(path string, r io.Reader, expected int64) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, max(expected, 0)+bytes.MinRead))
	n, err := buffer.ReadFrom(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if n > MaxFileSize {
		return nil, tooLarge(path)
	}
	return buffer.Bytes(), nil
}
