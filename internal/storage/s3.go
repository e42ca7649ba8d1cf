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

// s3Object is a path taken apart, with the client that reaches it.
type s3Object struct {
	client            *s3.Client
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
	client, err := s.connect(ctx)
	return s3Object{client, path, bucket, key, s.dialect}, err
}

func (s *s3Store) stat(ctx context.Context, path string) (Object, error) {
	o, err := s.locate(ctx, path)
	if err != nil {
		return Object{}, err
	}
	if o.key == "" || strings.HasSuffix(o.key, "/") { // some stores answer for folders
		return Object{}, &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	head, err := o.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &o.bucket, Key: &o.key})
	if err != nil {
		return Object{}, o.explain(ctx, "read", err)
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
	got, err := o.client.GetObject(ctx, input)
	if err != nil {
		return nil, Object{}, o.explain(ctx, "read", err)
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
	if _, err := body.Seek(0, io.SeekStart); err != nil {
		return Object{}, err
	}
	etag, err := o.upload(ctx, body, size, cond)
	if err != nil {
		err = o.explain(ctx, "write", err)
		if cond.IfMatch != "" && errors.Is(err, fs.ErrNotExist) {
			err = &fs.PathError{Op: "write", Path: path, Err: ErrConditionFailed}
		}
		return Object{}, err
	}
	return Object{Path: path, Size: size, ETag: aws.ToString(etag)}, nil
}

func (s *s3Store) list(ctx context.Context, dir string, yield func(Object) bool) error {
	o, err := s.locate(ctx, Join(dir, ""))
	if err != nil {
		return err
	}
	pages := s3.NewListObjectsV2Paginator(o.client, &s3.ListObjectsV2Input{Bucket: &o.bucket, Prefix: &o.key})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return o.explain(ctx, "list", err)
		}
		for _, item := range page.Contents {
			key := aws.ToString(item.Key)
			if strings.HasSuffix(key, "/") { // a folder's marker
				continue
			}
			path := o.path + strings.TrimPrefix(key, o.key)
			if !yield(Object{path, aws.ToInt64(item.Size), aws.ToTime(item.LastModified), aws.ToString(item.ETag)}) {
				return nil
			}
		}
	}
	return nil
}
