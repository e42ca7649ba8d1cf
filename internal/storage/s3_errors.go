package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakectl/lakectl/internal/problem"
)

// explain turns the SDK's error into a problem. It shows the server's error
// code and never its message, which may echo a key or a signed request.
func (o s3Object) explain(ctx context.Context, verb string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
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
	region := answer.Response.Header.Get("X-Amz-Bucket-Region")
	switch {
	case code == "NoSuchBucket":
		return problem.New("the %s bucket %q does not exist", o.name, o.bucket).Kind(problem.ErrNotFound).
			Hint("check its name and %s, or create the bucket", o.endpoint)
	case status == http.StatusNotFound:
		return &fs.PathError{Op: verb, Path: o.path, Err: fs.ErrNotExist}
	case status == http.StatusPreconditionFailed || code == "ConditionalRequestConflict":
		return fmt.Errorf("%s %s: %w", verb, o.path, ErrConditionFailed)
	case region != "" && (status == http.StatusMovedPermanently || code == "AuthorizationHeaderMalformed"):
		return problem.New("the S3 bucket %q is in region %s", o.bucket, region).Hint("set AWS_REGION=%s", region)
	case status == http.StatusForbidden || status == http.StatusUnauthorized || code == "ExpiredToken" || code == "InvalidToken":
		return problem.New("%s refused the credentials to %s %s (%s)", o.name, verb, o.path, code).Because(fs.ErrPermission).
			Hint("check %s, and that they grant access to the bucket", o.keys)
	}
	return problem.New("%s failed to %s %s (%s)", o.name, verb, o.path, code).Because(err)
}
