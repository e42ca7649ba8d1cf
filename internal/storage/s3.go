package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/lakectl/lakectl/internal/problem"
)

// s3Object is a path taken apart, with the way to reach it.
type s3Object struct {
	link              *s3Link
	limits            limits
	path, bucket, key string
	dialect
}

func splitBucket(path string) (bucket, key string) {
	_, rest := splitScheme(path)
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key
}

func (s *s3Store) locate(ctx context.Context, path string) (s3Object, error) {
	bucket, key := splitBucket(path)
	if bucket == "" {
		return s3Object{}, problem.Usage("%s names no bucket", path).Hint("write it as s3://bucket/folder/")
	}
	link, err := s.connect(ctx)
	return s3Object{link, s.limits, path, bucket, key, s.dialect}, err
}

// send makes a request in the bucket's own region, which S3 names when it is asked in another.
func send[T any](ctx context.Context, o s3Object, verb string, request func(*s3.Client) (T, error)) (answer T, err error) {
	client := o.link.clientFor(o.bucket)
	if isAnonymous(client) && verb != "read" && verb != "list" {
		return answer, errNoCredentials
	}
	answer, err = request(client)
	if region := regionNamedIn(err); region != "" && region != client.Options().Region {
		client = s3.New(client.Options(), func(o *s3.Options) { o.Region = region })
		o.link.elsewhere.Store(o.bucket, client)
		answer, err = request(client)
	}
	return answer, o.explain(ctx, verb, err)
}

// sendWithRetries is [send] for a request that the [Client] does not repeat.
func sendWithRetries[T any](ctx context.Context, o s3Object, verb string, request func(*s3.Client) (T, error)) (T, error) {
	var answer T
	err := o.limits.retry(ctx, func() (err error) {
		answer, err = send(ctx, o, verb, request)
		return err
	})
	return answer, err
}

func (s *s3Store) stat(ctx context.Context, path string) (Object, error) {
	o, err := s.locate(ctx, path)
	if err != nil {
		return Object{}, err
	}
	if o.key == "" || strings.HasSuffix(o.key, "/") { // some stores answer for folders
		return Object{}, &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	head, err := send(ctx, o, "read", func(c *s3.Client) (*s3.HeadObjectOutput, error) {
		return c.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &o.bucket, Key: &o.key})
	})
	if err != nil {
		return Object{}, err
	}
	return Object{path, aws.ToInt64(head.ContentLength), aws.ToTime(head.LastModified), aws.ToString(head.ETag)}, nil
}

func (s *s3Store) open(ctx context.Context, path string, part span) (io.ReadCloser, Object, error) {
	o, err := s.locate(ctx, path)
	if err != nil {
		return nil, Object{}, err
	}
	input := &s3.GetObjectInput{Bucket: &o.bucket, Key: &o.key}
	if part != (span{}) {
		input.Range = new(part.header())
	}
	got, err := send(ctx, o, "read", func(c *s3.Client) (*s3.GetObjectOutput, error) { return c.GetObject(ctx, input) })
	if err != nil {
		return nil, Object{}, err
	}
	return got.Body, Object{path, aws.ToInt64(got.ContentLength), aws.ToTime(got.LastModified), aws.ToString(got.ETag)}, nil
}

func (s *s3Store) put(ctx context.Context, path string, body io.ReadSeeker, cond Condition) (Object, error) {
	o, err := s.locate(ctx, path)
	if err != nil {
		return Object{}, err
	}
	size, err := body.Seek(0, io.SeekEnd)
	if err != nil {
		return Object{}, err
	}
	etag, err := o.upload(ctx, body, size, cond)
	if cond.IfMatch != "" && errors.Is(err, fs.ErrNotExist) {
		return Object{}, &fs.PathError{Op: "write", Path: path, Err: ErrConditionFailed}
	}
	if err != nil {
		return Object{}, err
	}
	return Object{Path: path, Size: size, ETag: aws.ToString(etag)}, nil
}

func (s *s3Store) list(ctx context.Context, dir string, yield func(Object) bool) error {
	o, err := s.locate(ctx, Join(dir, ""))
	if err != nil {
		return err
	}
	input := &s3.ListObjectsV2Input{Bucket: &o.bucket, Prefix: &o.key}
	for {
		page, err := sendWithRetries(ctx, o, "list", func(c *s3.Client) (*s3.ListObjectsV2Output, error) {
			return c.ListObjectsV2(ctx, input)
		})
		if err != nil {
			return err
		}
		for _, item := range page.Contents {
			key := aws.ToString(item.Key)
			if strings.HasSuffix(key, "/") { // a folder's placeholder
				continue
			}
			path := o.path + strings.TrimPrefix(key, o.key)
			if !yield(Object{path, aws.ToInt64(item.Size), aws.ToTime(item.LastModified), aws.ToString(item.ETag)}) {
				return nil
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return nil
		}
		// The files that a listing leaves out would count as missing.
		next := aws.ToString(page.NextContinuationToken)
		if next == "" || next == aws.ToString(input.ContinuationToken) {
			return problem.New("%s gave only a part of the listing of %s, and no way to the rest", o.name, o.path).
				Hint("the store must support ListObjectsV2")
		}
		input.ContinuationToken = page.NextContinuationToken
	}
}
