package storage

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// conditionsByGeneration gives GCS conditional writes. It compares an object's
// generation, not its ETag, so the generation stands in for the ETag of every single object.
func conditionsByGeneration(keys aws.Credentials) func(*middleware.Stack) error {
	show := middleware.DeserializeMiddlewareFunc("ShowGeneration", showGeneration)
	require := editRequest("RequireGeneration", func(r *smithyhttp.Request) {
		if r.Header.Get("If-None-Match") != "" {
			requireGeneration(r.Request, "0", keys)
		} else if etag := r.Header.Get("If-Match"); etag != "" {
			requireGeneration(r.Request, strings.Trim(etag, `"`), keys)
		}
	})
	return func(stack *middleware.Stack) error {
		return errors.Join(
			stack.Deserialize.Add(show, middleware.After),
			stack.Finalize.Insert(require, "Signing", middleware.After))
	}
}

func showGeneration(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
	middleware.DeserializeOutput, middleware.Metadata, error,
) {
	out, metadata, err := next.HandleDeserialize(ctx, in)
	response, ok := out.RawResponse.(*smithyhttp.Response)
	if err != nil || !ok {
		return out, metadata, err
	}
	if generation := response.Header.Get("X-Goog-Generation"); generation != "" {
		response.Header.Set("ETag", `"`+generation+`"`)
	}
	return out, metadata, nil
}

// requireGeneration turns a signed PUT into Google's form, since GCS refuses a request with both
// x-amz and x-goog headers. Generation 0 is an absent object.
func requireGeneration(r *http.Request, generation string, keys aws.Credentials) {
	payload := r.Header.Get("X-Amz-Content-Sha256")
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") || strings.HasPrefix(name, "If-") {
			r.Header.Del(name)
		}
	}
	r.URL.RawQuery = "" // the SDK's name for the operation
	r.Host = r.URL.Host
	now := time.Now().UTC()
	r.Header.Set("X-Goog-Content-Sha256", payload)
	r.Header.Set("X-Goog-Date", now.Format("20060102T150405Z"))
	r.Header.Set("X-Goog-If-Generation-Match", generation)
	signForGoogle(r, keys, now)
}

// signForGoogle is Google's form of Signature Version 4. Neither SDK has it: Google's signs
// only with RSA keys, and AWS's always adds x-amz-date.
func signForGoogle(r *http.Request, keys aws.Credentials, now time.Time) {
	const algorithm = "GOOG4-HMAC-SHA256"
	signed := []string{"x-goog-content-sha256", "x-goog-date", "x-goog-if-generation-match"}
	names := "host;" + strings.Join(signed, ";")
	lines := []string{r.Method, r.URL.EscapedPath(), "", "host:" + r.Host}
	for _, name := range signed {
		lines = append(lines, name+":"+r.Header.Get(name))
	}
	lines = append(lines, "", names, r.Header.Get("X-Goog-Content-Sha256"))
	request := strings.Join(lines, "\n")
	scope := now.Format("20060102") + "/auto/storage/goog4_request"
	text := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, r.Header.Get("X-Goog-Date"), scope, sha256.Sum256([]byte(request)))

	key := []byte("GOOG4" + keys.SecretAccessKey)
	for part := range strings.SplitSeq(scope, "/") {
		key = hmacSHA256(key, part)
	}
	r.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x",
		algorithm, keys.AccessKeyID, scope, names, hmacSHA256(key, text)))
}

func hmacSHA256(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
