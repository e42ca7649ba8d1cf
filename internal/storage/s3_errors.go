package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// explain turns the SDK's error into a problem. It shows the server's error
// code and never its message, which may echo a key or a signed request.
func (o s3Object) explain(ctx context.Context, verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errNoCredentials):
		return errNoCredentials
	}
	if unsent, ok := errors.AsType[*url.Error](err); ok {
		endpoint := "of " + o.path
		if address, err := url.Parse(unsent.URL); err == nil {
			endpoint = address.Host
		}
		return problem.New("cannot reach the %s endpoint %s: %v", o.name, endpoint, unsent.Err).Because(err).
			Hint("check %s and the network", o.endpoint)
	}
	answer, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return fmt.Errorf("%s %s: %w", verb, o.path, err)
	}
	status := answer.HTTPStatusCode()
	code := fmt.Sprintf("HTTP %d", status)
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
	}
	reason := failure.OfAnswer(status, code)
	switch {
	case code == "NoSuchBucket":
		return o.errNoBucket()
	case reason == failure.NoFile && code != "NoSuchKey":
		return o.explainBare404(ctx, verb)
	case reason == failure.NoFile:
		return &fs.PathError{Op: verb, Path: o.path, Err: fs.ErrNotExist}
	case reason == failure.LostRace:
		return fmt.Errorf("%s %s: %w", verb, o.path, ErrConditionFailed)
	case failure.Of(err) == failure.Denied && isAnonymous(o.link.client):
		return errNoCredentials
	case failure.Of(err) == failure.Denied:
		return problem.New("%s refused the credentials to %s %s (%s)", o.name, verb, o.path, code).Because(fs.ErrPermission).
			Hint("check %s, and that they grant access to the bucket", o.keys)
	case reason == failure.Throttled:
		return problem.New("%s is too busy to %s %s (%s)", o.name, verb, o.path, code).Because(err).Hint("try again later")
	}
	return problem.New("%s failed to %s %s (%s)", o.name, verb, o.path, code).Because(err)
}

func (o s3Object) errNoBucket() error {
	return problem.New("the %s bucket %q does not exist", o.name, o.bucket).Kind(problem.ErrNotFound).
		Hint("check its name and %s, or create the bucket", o.endpoint)
}

// explainBare404 asks for the bucket. The answer to HEAD has no code, so with a wrong endpoint every file would seem lost.
func (o s3Object) explainBare404(ctx context.Context, verb string) error {
	if _, known := o.link.present.Load(o.bucket); !known {
		_, err := o.link.clientFor(o.bucket).HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &o.bucket})
		answer, answered := errors.AsType[*smithyhttp.ResponseError](err)
		if answered && answer.HTTPStatusCode() == http.StatusNotFound {
			return o.errNoBucket()
		}
		if ctx.Err() != nil || failure.Of(err) == failure.Transient {
			return o.explain(ctx, verb, err)
		}
		o.link.present.Store(o.bucket, true)
	}
	return &fs.PathError{Op: verb, Path: o.path, Err: fs.ErrNotExist}
}

// regionNamedIn is the region to which a refusal points, or "".
func regionNamedIn(err error) string {
	answer, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || answer.HTTPStatusCode() != http.StatusMovedPermanently && answer.HTTPStatusCode() != http.StatusBadRequest {
		return ""
	}
	return answer.Response.Header.Get("X-Amz-Bucket-Region")
}
