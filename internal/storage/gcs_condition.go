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
	return func(stack *middleware.Stack) error {
		show := middleware.DeserializeMiddlewareFunc("ShowGeneration", func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
			middleware.DeserializeOutput, middleware.Metadata, error,
		) {
			out, metadata, err := next.HandleDeserialize(ctx, in)
			if response, ok := out.RawResponse.(*smithyhttp.Response); ok && err == nil {
				if generation := response.Header.Get("X-Goog-Generation"); generation != "" {
					response.Header.Set("ETag", `"`+generation+`"`)
				}
			}
			return out, metadata, err
		})
		require := editRequest("RequireGeneration", func(r *smithyhttp.Request) {
			if r.Header.Get("If-None-Match") != "" {
				requireGeneration(r.Request, "0", keys)
			} else if etag := r.Header.Get("If-Match"); etag != "" {
				requireGeneration(r.Request, strings.Trim(etag, `"`), keys)
			}
		})
		return errors.Join(stack.Deserialize.Add(show, middleware.After), stack.Finalize.Insert(require, "Signing", middleware.After))
	}
}

// requireGeneration signs a PUT again in Google's own form of Signature Version 4, since
// GCS refuses a request with both x-amz and x-goog headers. Generation 0 is an absent object.
func requireGeneration(r *http.Request, generation string, keys aws.Credentials) {
	payload, now := r.Header.Get("X-Amz-Content-Sha256"), time.Now().UTC().Format("20060102T150405Z")
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") || strings.HasPrefix(name, "If-") {
			r.Header.Del(name)
		}
	}
	r.URL.RawQuery = "" // the SDK's name for the operation

	names, lines := "host", "host:"+r.URL.Host+"\n"
	r.Host = r.URL.Host
	for _, header := range [][2]string{{"x-goog-content-sha256", payload}, {"x-goog-date", now}, {"x-goog-if-generation-match", generation}} {
		r.Header.Set(header[0], header[1])
		names, lines = names+";"+header[0], lines+header[0]+":"+header[1]+"\n"
	}
	const algorithm = "GOOG4-HMAC-SHA256"
	scope := now[:8] + "/auto/storage/goog4_request"
	canonical := strings.Join([]string{r.Method, r.URL.EscapedPath(), "", lines, names, payload}, "\n")
	signature := []byte("GOOG4" + keys.SecretAccessKey)
	for _, part := range append(strings.Split(scope, "/"), fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, now, scope, sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	r.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, keys.AccessKeyID, scope, names, signature))
}
