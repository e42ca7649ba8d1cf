package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakectl/lakectl/internal/problem"
)

// The variables that hold an HMAC key for Google Cloud Storage.
const (
	GCSKeyVariable      = "LAKECTL_GCS_KEY_ID"
	GCSSecretVariable   = "LAKECTL_GCS_SECRET"
	gcsEndpointVariable = "LAKECTL_GCS_ENDPOINT"
)

// gcsStore is Google Cloud Storage by its S3 interface, which lacks batched deletion and has conditions of its own.
// Google's SDK cannot replace it: that signs in with OAuth only, and takes no HMAC key.
type gcsStore struct{ *s3Store }

func newGCS(l limits) gcsStore {
	names := dialect{name: "GCS", endpoint: gcsEndpointVariable, keys: GCSKeyVariable + " and " + GCSSecretVariable}
	return gcsStore{&s3Store{limits: l, dial: dialGCS, dialect: names}}
}

// GCSAccess is [Client.S3Access] for gs:// paths.
func (c *Client) GCSAccess(ctx context.Context) (S3Access, error) { return c.gcs.access(ctx) }

func dialGCS(_ context.Context, l limits) (*s3Link, error) {
	keys := aws.Credentials{AccessKeyID: os.Getenv(GCSKeyVariable), SecretAccessKey: os.Getenv(GCSSecretVariable)}
	if !keys.HasKeys() {
		return nil, problem.New("found no GCS credentials").Hint("set %s and %s to an HMAC key", GCSKeyVariable, GCSSecretVariable)
	}
	endpoint := cmp.Or(os.Getenv(gcsEndpointVariable), "https://storage.googleapis.com")
	if _, err := parseEndpoint(endpoint); err != nil {
		return nil, problem.New("%s is not an http:// or https:// URL", gcsEndpointVariable).
			Hint("correct it, or unset it for Google's own")
	}
	return &s3Link{client: s3.New(s3.Options{
		BaseEndpoint: &endpoint, Region: "auto", HTTPClient: awshttp.NewBuildableClient().WithTransportOptions(l.tune),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
		APIOptions:  []func(*middleware.Stack) error{leaveEncodingUnsigned, conditionsByGeneration(keys)},
	}, tuneS3)}, nil
}

func editRequest(id string, change func(*smithyhttp.Request)) middleware.FinalizeMiddleware {
	return middleware.FinalizeMiddlewareFunc(id, func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		middleware.FinalizeOutput, middleware.Metadata, error,
	) {
		if request, ok := in.Request.(*smithyhttp.Request); ok {
			change(request)
		}
		return next.HandleFinalize(ctx, in)
	})
}

// leaveEncodingUnsigned keeps Accept-Encoding out of the signature, since Google's front end changes it.
func leaveEncodingUnsigned(stack *middleware.Stack) error {
	const header = "Accept-Encoding"
	remove := editRequest("RemoveEncoding", func(r *smithyhttp.Request) { r.Header.Del(header) })
	restore := editRequest("RestoreEncoding", func(r *smithyhttp.Request) { r.Header.Set(header, "identity") })
	return errors.Join(
		stack.Finalize.Insert(remove, "Signing", middleware.Before),
		stack.Finalize.Insert(restore, "Signing", middleware.After))
}

func (g gcsStore) put(ctx context.Context, path string, body io.ReadSeeker, cond Condition) (Object, error) {
	generation, _ := strconv.ParseInt(strings.Trim(cond.IfMatch, `"`), 10, 64)
	if cond.IfMatch != "" && generation <= 0 {
		return Object{}, &fs.PathError{Op: "write", Path: path, Err: ErrConditionFailed} // no object has it, and 0 would mean none
	}
	return g.s3Store.put(ctx, path, body, cond)
}

func (g gcsStore) remove(ctx context.Context, paths []string) map[string]error {
	return g.removeSingly(ctx, paths)
}
