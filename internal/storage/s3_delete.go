package storage

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

const (
	deleteBatch = 1000 // S3's limit
	// S3 slows a client down past 3,500 deletions a second under one prefix.
	batchesAtOnce = 3
)

func (s *s3Store) remove(ctx context.Context, paths []string) map[string]error {
	buckets := map[string][]string{}
	for _, path := range paths {
		bucket, _ := splitBucket(path)
		buckets[bucket] = append(buckets[bucket], path)
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(batchesAtOnce)
	failures := map[string]error{}
	for _, paths := range buckets {
		for batch := range slices.Chunk(paths, deleteBatch) {
			group.Go(func() error {
				failed := s.removeWithRetries(ctx, batch)
				mu.Lock()
				defer mu.Unlock()
				maps.Copy(failures, failed)
				return nil
			})
		}
	}
	_ = group.Wait() // the failures are by path
	return failures
}

func (s *s3Store) removeWithRetries(ctx context.Context, batch []string) map[string]error {
	failures := map[string]error{}
	err := s.limits.retry(ctx, func() error {
		batch = s.removeBatch(ctx, batch, failures)
		if len(batch) == 0 {
			return nil
		}
		return failures[batch[0]]
	})
	if ctx.Err() != nil {
		failAll(failures, batch, err)
	}
	return failures
}

// removeBatch records each path's outcome in failures and returns those worth
// another try. S3 reports a key's failure inside a successful answer.
func (s *s3Store) removeBatch(ctx context.Context, paths []string, failures map[string]error) (again []string) {
	o, err := s.locate(ctx, paths[0])
	if err != nil {
		failAll(failures, paths, err)
		return nil
	}
	byKey := map[string][]string{}
	objects := make([]types.ObjectIdentifier, len(paths))
	for i, path := range paths {
		_, key := splitBucket(path)
		byKey[key] = append(byKey[key], path)
		objects[i].Key = &key
		delete(failures, path)
	}
	answer, err := sendWithRetries(ctx, o, "delete", func(c *s3.Client) (*s3.DeleteObjectsOutput, error) {
		return c.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &o.bucket, Delete: &types.Delete{Objects: objects, Quiet: new(true)}})
	})
	if api, ok := errors.AsType[smithy.APIError](err); ok && slices.Contains(noBatchDelete, api.ErrorCode()) {
		maps.Copy(failures, s.removeSingly(ctx, paths))
		return nil
	} else if err != nil {
		failAll(failures, paths, err)
		return nil
	}
	for _, failed := range answer.Errors {
		code := aws.ToString(failed.Code)
		reason := failure.OfAnswer(0, code)
		if reason == failure.NoFile {
			continue
		}
		for _, path := range byKey[aws.ToString(failed.Key)] {
			failures[path] = failure.WithReason(reason, problem.New("S3 failed to delete %s (%s)", path, code))
			if failure.Of(failures[path]) == failure.Transient {
				again = append(again, path)
			}
		}
	}
	return again
}

// noBatchDelete are the answers of stores that lack batched deletion, or want an MD5 header for it.
var noBatchDelete = []string{"NotImplemented", "MissingContentMD5", "InvalidRequest"}

func (s *s3Store) removeSingly(ctx context.Context, paths []string) map[string]error {
	return s.limits.removeEach(ctx, paths, func(path string) error {
		o, err := s.locate(ctx, path)
		if err != nil {
			return err
		}
		_, err = send(ctx, o, "delete", func(c *s3.Client) (*s3.DeleteObjectOutput, error) {
			return c.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key})
		})
		return err
	})
}

// removeEach deletes several paths at a time, for a store that takes one in each request.
// Once the store has timed out for one, the others fail with it.
func (l limits) removeEach(ctx context.Context, paths []string, remove func(path string) error) map[string]error {
	const parallel = 16
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	failures := map[string]error{}
	for _, path := range paths {
		group.Go(func() error {
			err := context.Cause(ctx)
			if err == nil {
				err = l.retry(ctx, func() error { return remove(path) })
			}
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			failures[path] = err
			if failure.Of(err) == failure.Transient {
				return err
			}
			return nil
		})
	}
	_ = group.Wait() // the failures are by path
	return failures
}
