package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
)

func TestMain(m *testing.M) { laketest.Main(m) }

func TestS3(t *testing.T) { testStore(t, New(), laketest.S3(t)) }

func TestS3UploadsALargeFileInParts(t *testing.T) {
	c, path := New(), laketest.S3(t)+"large"
	body := append(make([]byte, multipartThreshold-2), "seam"...)
	_, err := c.Put(t.Context(), path, bytes.NewReader(body), Condition{})
	must(t, err)
	seam, err := c.ReadRange(t.Context(), path, multipartThreshold-2, 4)
	if err != nil || string(seam) != "seam" {
		t.Fatalf("read %q, %v", seam, err)
	}
}

func TestS3AccessIsWhatTheClientUses(t *testing.T) {
	laketest.S3(t)
	access, err := New().S3Access(t.Context())
	must(t, err)
	if access.Secret != laketest.S3Secret || !strings.HasPrefix(access.Endpoint, "127.0.0.1:") || !access.PathStyle || access.UseSSL {
		t.Errorf("got %+v", access)
	}
}

func TestS3FailuresNameTheirCause(t *testing.T) {
	root := laketest.S3(t)
	closed := httptest.NewServer(nil)
	closed.Close()
	for _, c := range []struct{ variable, value, dir, want string }{
		{"AWS_SECRET_ACCESS_KEY", "wrong-s3cret", root, "refused the credentials"},
		{"AWS_ACCESS_KEY_ID", "", root, "no usable S3 credentials"},
		{"AWS_ENDPOINT_URL", closed.URL, root, "cannot reach the S3 endpoint"},
		{"AWS_ENDPOINT_URL", "127.0.0.1:1", root, "not an http:// or https:// URL"},
		{"AWS_REGION", "us-east-1", "s3://no-such-bucket/x", `bucket "no-such-bucket" does not exist`},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			var err error
			for _, err = range newClient(limits{silence: time.Minute}).List(t.Context(), c.dir) {
				break
			}
			if err == nil || !strings.Contains(err.Error(), c.want) || problem.HintOf(err) == "" ||
				strings.Contains(err.Error(), "s3cret") || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestS3DeleteRetriesOnlyPassingFailures(t *testing.T) {
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		failures := ""
		requests = append(requests, string(body))
		if len(requests) == 1 {
			failures = "<Error><Key>slow</Key><Code>SlowDown</Code></Error><Error><Key>denied</Key><Code>AccessDenied</Code></Error>"
		}
		w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
		fmt.Fprintf(w, "<DeleteResult>%s</DeleteResult>", failures)
	}))
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", "key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	failures := New().Delete(t.Context(), []string{"s3://b/fine", "s3://b/slow", "s3://b/denied"})
	if len(failures) != 1 || failures["s3://b/denied"] == nil || len(requests) != 2 || strings.Count(requests[1], "<Key>") != 1 {
		t.Errorf("failures %v after requests %q", failures, requests)
	}
}
