package storage

import (
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	// partSize keeps each request far below S3's limit of 5 GiB, and a retry cheap.
	partSize      = 64 << 20
	maxParts      = 10_000
	parallelParts = 4
)

func (c Condition) headers() (ifMatch, ifNoneMatch *string) {
	if c.IfMatch != "" {
		ifMatch = &c.IfMatch
	}
	if c.IfAbsent {
		ifNoneMatch = new("*")
	}
	return ifMatch, ifNoneMatch
}

func (o s3Object) upload(ctx context.Context, body io.ReadSeeker, size int64, cond Condition) (etag *string, err error) {
	if random, ok := body.(io.ReaderAt); ok && size > partSize {
		return o.uploadParts(ctx, random, size, cond)
	}
	input := &s3.PutObjectInput{Bucket: &o.bucket, Key: &o.key, Body: body, ContentLength: &size}
	input.IfMatch, input.IfNoneMatch = cond.headers()
	written, err := o.client.PutObject(ctx, input)
	if err != nil {
		return nil, err
	}
	return written.ETag, nil
}

func (o s3Object) uploadParts(ctx context.Context, body io.ReaderAt, size int64, cond Condition) (etag *string, err error) {
	upload, err := o.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &o.bucket, Key: &o.key})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil { // parts left behind are billed; the first error is the one to report
			_, _ = o.client.AbortMultipartUpload(context.WithoutCancel(ctx),
				&s3.AbortMultipartUploadInput{Bucket: &o.bucket, Key: &o.key, UploadId: upload.UploadId})
		}
	}()
	each := max(partSize, size/maxParts+1)
	parts := make([]types.CompletedPart, (size+each-1)/each)
	group, partCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for i := range parts {
		group.Go(func() error {
			offset, number := int64(i)*each, int32(i+1)
			sent, err := o.client.UploadPart(partCtx, &s3.UploadPartInput{
				Bucket: &o.bucket, Key: &o.key, UploadId: upload.UploadId, PartNumber: &number,
				Body: io.NewSectionReader(body, offset, min(each, size-offset)),
			})
			if err == nil {
				parts[i] = types.CompletedPart{ETag: sent.ETag, PartNumber: &number}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	input := &s3.CompleteMultipartUploadInput{
		Bucket: &o.bucket, Key: &o.key, UploadId: upload.UploadId,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}
	input.IfMatch, input.IfNoneMatch = cond.headers()
	done, err := o.client.CompleteMultipartUpload(ctx, input)
	if err != nil {
		return nil, err
	}
	return done.ETag, nil
}
