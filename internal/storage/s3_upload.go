package storage

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakectl/lakectl/internal/problem"
)

const (
	maxRequestSize     = 5 << 30 // S3's limit
	multipartThreshold = 64 << 20
	// The transfer manager holds in memory each part that is under way.
	partSize      = 8 << 20
	parallelParts = 4
	// abortTimeout lets an interrupted upload remove its parts, which would be billed.
	abortTimeout = time.Minute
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

// withMD5 has the store verify an upload. Under Object Lock, S3 takes none without a checksum.
var withMD5 = s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware)

// upload sends a conditional write in one request if it can: some stores ignore the condition of an upload in parts.
func (o s3Object) upload(ctx context.Context, body io.ReadSeeker, size int64, cond Condition) (etag *string, err error) {
	if cond.Atomic && size > maxRequestSize {
		return nil, problem.New("%s would be larger than 5 GiB, which is the limit for a catalog in a bucket", o.path).
			Hint("move the catalog to PostgreSQL with `lakectl migrate catalog`")
	}
	conditional := cond != Condition{}
	if size > maxRequestSize || size > multipartThreshold && !conditional {
		return o.uploadParts(ctx, body, cond)
	}
	input := &s3.PutObjectInput{Bucket: &o.bucket, Key: &o.key, Body: body, ContentLength: &size}
	input.IfMatch, input.IfNoneMatch = cond.headers()
	written, err := send(ctx, o, "write", func(c *s3.Client) (*s3.PutObjectOutput, error) {
		if _, err := body.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		return c.PutObject(ctx, input, withMD5)
	})
	if err != nil {
		return nil, err
	}
	return written.ETag, nil
}

func (o s3Object) uploadParts(ctx context.Context, body io.ReadSeeker, cond Condition) (etag *string, err error) {
	written, err := send(ctx, o, "write", func(c *s3.Client) (*transfermanager.UploadObjectOutput, error) {
		if _, err := body.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		input := &transfermanager.UploadObjectInput{Bucket: &o.bucket, Key: &o.key, Body: body}
		input.IfMatch, input.IfNoneMatch = cond.headers()
		return transfermanager.New(partClient{c, o}, tuneTransfer).UploadObject(ctx, input)
	})
	if err != nil {
		return nil, err
	}
	return written.ETag, nil
}

func tuneTransfer(o *transfermanager.Options) {
	o.PartSizeBytes = partSize
	o.MultipartUploadThreshold = partSize
	o.Concurrency = parallelParts
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired // see tuneS3
	o.FailTimeout = abortTimeout
}

// partClient gives each part of an upload its checksum, and its own retries.
type partClient struct {
	*s3.Client
	object s3Object
}

func (c partClient) UploadPart(ctx context.Context, part *s3.UploadPartInput, options ...func(*s3.Options)) (*s3.UploadPartOutput, error) {
	var sent *s3.UploadPartOutput
	err := c.object.limits.retry(ctx, func() error {
		_, err := part.Body.(io.Seeker).Seek(0, io.SeekStart)
		if err != nil {
			return err
		}
		sent, err = c.Client.UploadPart(ctx, part, slices.Concat(options, []func(*s3.Options){withMD5})...)
		return err
	})
	return sent, err
}
