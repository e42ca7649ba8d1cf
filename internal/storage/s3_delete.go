package storage

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/problem"
)

const (
	deleteBatch = 1000 // S3's limit
	// S3 slows a client down past 3,500 deletions a second under one prefix.
	batchesAtOnce = 3
	attempts      = 5
)

// backoff waits about two seconds over all attempts, so a dead endpoint is reported soon.
func backoff(attempt int) time.Duration {
	base := 50 * time.Millisecond << attempt
	return base + rand.N(base/2)
}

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
				failed := s.removePatiently(ctx, batch)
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

func (s *s3Store) removePatiently(ctx context.Context, batch []string) map[string]error {
	failures := map[string]error{}
	for attempt := 1; len(batch) > 0 && attempt <= attempts; attempt++ {
		if attempt > 1 {
			time.Sleep(backoff(attempt - 1))
		}
		batch = s.removeBatch(ctx, batch, failures)
	}
	return failures
}

// removeBatch records each path's outcome in failures and returns those worth
// another try: S3 reports a key's failure inside a successful answer, which the
// SDK does not retry.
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
	answer, err := o.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{
		Bucket: &o.bucket, Delete: &types.Delete{Objects: objects, Quiet: new(true)},
	})
	if api, ok := errors.AsType[smithy.APIError](err); ok && slices.Contains(noBatchDelete, api.ErrorCode()) {
		maps.Copy(failures, s.removeSingly(ctx, paths))
		return nil
	} else if err != nil {
		failAll(failures, paths, o.explain(ctx, "delete", err))
		return nil
	}
	for _, failed := range answer.Errors {
		code := aws.ToString(failed.Code)
		if code == "NoSuchKey" {
			continue
		}
		for _, path := range byKey[aws.ToString(failed.Key)] {
			failures[path] = problem.New("S3 failed to delete %s (%s)", path, code)
			if code == "InternalError" || code == "SlowDown" || code == "ServiceUnavailable" {
				again = append(again, path)
			}
		}
	}
	return again
}

// noBatchDelete are the answers of stores that lack batched deletion, or want an MD5 header for it.
var noBatchDelete = []string{"NotImplemented", "MissingContentMD5", "InvalidRequest"}

func (s *s3Store) removeSingly(ctx context.Context, paths []string) map[string]error {
	return removeEach(paths, func(path string) error {
		o, err := s.locate(ctx, path)
		if err != nil {
			return err
		}
		if _, err := o.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key}); err != nil {
			return o.explain(ctx, "delete", err)
		}
		return nil
	})
}

// removeEach deletes several paths at a time, for a store that takes one in each request.
func removeEach(paths []string, remove func(path string) error) map[string]error {
	const parallel = 16
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(parallel)
	failures := map[string]error{}
	for _, path := range paths {
		group.Go(func() error {
			if err := remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				mu.Lock()
				defer mu.Unlock()
				failures[path] = err
			}
			return nil
		})
	}
	_ = group.Wait() // the failures are by path
	return failures
}
