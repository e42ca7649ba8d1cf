package datafile

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"math"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// checksumsAtOnce is how many files are read side by side.
const checksumsAtOnce = 16

// ErrChanged means that a file's bytes are not those of which a checksum was recorded.
var ErrChanged = errors.New("the file has changed")

// Checksum reads a file and returns the checksum of its bytes. It guards against
// damage, not against forgery: whoever can forge a file can mostly change the catalog too.
func Checksum(ctx context.Context, store *storage.Client, path string) (string, error) {
	sum, _, err := checksumAndTail(ctx, store, path, math.MaxInt64)
	return sum, err
}

// checksumAndTail also returns the bytes from an offset on, which spares a store another request for them.
func checksumAndTail(ctx context.Context, store *storage.Client, path string, offset int64) (checksum string, tail []byte, err error) {
	body, _, err := store.Open(ctx, path)
	if err != nil {
		return "", nil, err
	}
	defer body.Close()
	sum := xxh3.New()
	if _, err := io.Copy(sum, io.LimitReader(body, offset)); err != nil {
		return "", nil, err
	}
	if tail, err = io.ReadAll(io.TeeReader(body, sum)); err != nil {
		return "", nil, err
	}
	return spellChecksum(sum.Sum128().Bytes()), tail, nil
}

func spellChecksum(sum [16]byte) string { return "xxh128:" + hex.EncodeToString(sum[:]) }

// Checksums returns the [Checksum] of each of the files.
func Checksums(ctx context.Context, store *storage.Client, files []catalog.File) ([]string, error) {
	sums := make([]string, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(checksumsAtOnce)
	for i, file := range files {
		group.Go(func() (err error) {
			sums[i], err = Checksum(ctx, store, file.Path)
			return err
		})
	}
	return sums, group.Wait()
}

// VerifyChecksums fails with [ErrChanged] if a file that has a checksum does not match it.
// copies, if not nil, says where each file is to be read in place of its own path.
func VerifyChecksums(ctx context.Context, store *storage.Client, files []catalog.File, copies []string) error {
	var recorded []catalog.File
	var names []string
	for i, file := range files {
		if file.Checksum == "" {
			continue
		}
		names = append(names, file.Path)
		if copies != nil {
			file.Path = copies[i]
		}
		recorded = append(recorded, file)
	}
	sums, err := Checksums(ctx, store, recorded)
	if err != nil {
		return err
	}
	for i, file := range recorded {
		if sums[i] != file.Checksum {
			return problem.New("the file %s has changed since its checksum was recorded", names[i]).
				Hint("put it back from a backup; %s lists all such files", remedy.DeepCheck).Because(ErrChanged)
		}
	}
	return nil
}
