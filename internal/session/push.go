package session

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const probeName = ".lakectl-probe"

// CheckConditions refuses a store that ignores conditional writes, where one
// writer would overwrite another's commit. It keeps a small object beside url to try them on.
func CheckConditions(ctx context.Context, store *storage.Client, url string) error {
	lax := func(fault string) error {
		return problem.New("the store of %s %s conditional writes, so two writers could erase each other's commits", url, fault).
			Hint("keep the catalog in PostgreSQL or a local file, and share it with `lakectl publish`").Because(catalog.ErrReadOnly)
	}
	put := func(condition storage.Condition) error {
		condition.Atomic = true
		// Each has a content of its own, by which it is known if its answer is lost.
		content := "lakectl tests conditional writes on this object. " + uuid.NewString() + "\n"
		_, err := store.Put(ctx, storage.Join(storage.Parent(url), probeName), strings.NewReader(content), condition)
		return err
	}
	err := put(storage.Condition{IfAbsent: true})
	if err == nil {
		err = put(storage.Condition{IfAbsent: true})
	}
	if errors.Is(err, storage.ErrConditionFailed) {
		err = put(storage.Condition{IfMatch: `"1"`})
	}
	switch {
	case errors.Is(err, storage.ErrConditionFailed):
		return nil
	case failure.Why(err) == failure.Unsupported:
		return lax("has no")
	case err != nil:
		return err
	}
	return lax("ignores")
}

// push uploads the copy if it has changed, unless another writer has been first.
func (o *object) push(ctx context.Context, c *catalog.Catalog) error {
	if o.lost != nil {
		return o.lost
	}
	if err := c.CheckpointFile(ctx); err != nil {
		return err
	}
	digest, err := digestOf(o.location.Path)
	if err != nil || bytes.Equal(digest, o.digest) {
		return err
	}
	if o.etag == "" {
		return problem.New("the store gave no ETag for %s, so it cannot be replaced safely", o.location).
			Hint("keep the catalog in PostgreSQL or a local file")
	}
	id, err := c.StampUpload(ctx)
	if err != nil {
		return err
	}
	if digest, err = digestOf(o.location.Path); err != nil {
		return err
	}
	o.lost = o.upload(ctx, id)
	if o.lost == nil {
		o.digest = digest
	}
	return o.lost
}

func (o *object) upload(ctx context.Context, id string) error {
	file, err := os.Open(o.location.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	written, err := o.store.Put(ctx, o.location.URL, file, storage.Condition{IfMatch: o.etag, Atomic: true})
	overtaken, unanswered := errors.Is(err, storage.ErrConditionFailed), errors.Is(err, problem.ErrInDoubt)
	switch {
	case err == nil:
		o.etag = written.ETag
		return nil
	case overtaken && unanswered:
		return o.lookUp(ctx, id)
	case overtaken:
		return o.errOvertaken()
	case unanswered:
		return o.errInDoubt(err)
	}
	return err
}

// lookUp asks the catalog that has replaced the pulled one whether it was built on an upload.
// If so the commits are saved, and the outdated ETag makes any later push lose.
func (o *object) lookUp(ctx context.Context, id string) error {
	later := filepath.Join(o.scratch, "later")
	if err := o.store.Copy(ctx, o.location.URL, later); err != nil {
		return o.errInDoubt(err)
	}
	saved, err := catalog.FollowsUpload(ctx, later, id)
	if err != nil {
		return o.errInDoubt(err)
	}
	if !saved {
		return o.errOvertaken()
	}
	return nil
}

func (o *object) errOvertaken() error {
	return problem.New("another writer changed %s meanwhile, so these changes were not saved", o.location).
		Hint("run the command again").Kind(problem.ErrBusy).Because(problem.ErrConflict)
}

func (o *object) errInDoubt(cause error) error {
	const message = "the store did not confirm the upload of %s, and it is unknown whether these changes were saved: %v"
	return problem.New(message, o.location, cause).
		Hint("look at `lakectl snapshots` before you repeat the command").Kind(problem.ErrInDoubt)
}

func digestOf(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return sum.Sum(nil), err
}
