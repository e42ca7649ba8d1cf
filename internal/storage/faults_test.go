package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
)

// faulty returns a client with short timeouts whose requests to the S3 server pass through handle, and an empty prefix.
func faulty(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, store http.Handler)) (*Client, string) {
	root := laketest.S3(t)
	endpoint, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	must(t, err)
	store := httputil.NewSingleHostReverseProxy(endpoint)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, store) }))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	return newClient(limits{throttled: time.Minute, unavailable: 100 * time.Millisecond, silence: time.Second}), root
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func put(t *testing.T, c *Client, path, content string, cond Condition) error {
	_, err := c.Put(t.Context(), path, strings.NewReader(content), cond)
	return err
}

func wantContent(t *testing.T, c *Client, path, want string) {
	t.Helper()
	if got, err := c.ReadFile(t.Context(), path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func TestEveryRequestOutlastsThrottlingAndFindsItsRegion(t *testing.T) {
	var requests atomic.Int32
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/"):
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
		case requests.Add(1)%7 != 0:
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
		case r.Method == http.MethodPut && r.Header.Get("Content-Md5") == "": // as under Object Lock
			refuse(w, http.StatusBadRequest, "InvalidRequest")
		default:
			store.ServeHTTP(w, r)
		}
	})
	must(t, put(t, c, root+"f", "0123456789", Condition{IfAbsent: true}))
	testReading(t, c, root+"f")
	wantListing(t, c, root, root+"f")
	must(t, c.Delete(t.Context(), []string{root + "f"})[root+"f"])
	wantListing(t, c, root)
}

func TestAWriteWhoseAnswerIsLostIsLookedUp(t *testing.T) {
	var lose atomic.Bool
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method == http.MethodPut && lose.Swap(false) {
			store.ServeHTTP(httptest.NewRecorder(), r)
			refuse(w, http.StatusInternalServerError, "InternalError")
			return
		}
		store.ServeHTTP(w, r)
	})
	lose.Store(true)
	must(t, put(t, c, root+"f", "ours", Condition{IfAbsent: true}))
	lose.Store(true)
	err := put(t, c, root+"f", "late", Condition{IfAbsent: true})
	if !errors.Is(err, ErrConditionFailed) || !errors.Is(err, problem.ErrInDoubt) {
		t.Errorf("an unanswered write on another's file: %v", err)
	}
	err = put(t, c, root+"f", "ours", Condition{IfAbsent: true})
	if !errors.Is(err, ErrConditionFailed) || errors.Is(err, problem.ErrInDoubt) {
		t.Errorf("a refused write of the same content: %v", err)
	}
	wantContent(t, c, root+"f", "ours")
}

func TestAStoreWithoutConditionsStillKeepsItsFiles(t *testing.T) {
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Header.Get("If-None-Match") != "" {
			refuse(w, http.StatusNotImplemented, "NotImplemented")
			return
		}
		store.ServeHTTP(w, r)
	})
	must(t, put(t, c, root+"f", "first", Condition{IfAbsent: true}))
	if err := put(t, c, root+"f", "second", Condition{IfAbsent: true}); !errors.Is(err, ErrConditionFailed) {
		t.Errorf("a write over a file: %v", err)
	}
	if err := put(t, c, root+"g", "", Condition{IfAbsent: true, Atomic: true}); failure.Why(err) != failure.Unsupported {
		t.Errorf("an atomic write: %v", err)
	}
	wantContent(t, c, root+"f", "first")
}

func TestALargeConditionalWriteIsOneRequest(t *testing.T) {
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.Method != http.MethodPut || r.Header.Get("If-Match") == "" {
			refuse(w, http.StatusBadRequest, "Unconditional")
		}
	})
	_, err := c.Put(t.Context(), root+"f", bytes.NewReader(make([]byte, multipartThreshold+1)), Condition{IfMatch: `"1"`})
	must(t, err)
}

func TestADownloadThatStallsGoesOnOnlyWithTheSameFile(t *testing.T) {
	var stall, replace atomic.Bool
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if !stall.Swap(false) {
			store.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		store.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		if replace.Load() {
			w.Header().Set("ETag", `"an earlier version"`)
		}
		_, _ = w.Write(answer.Body.Bytes()[:4])
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	must(t, put(t, c, root+"f", "0123456789", Condition{}))
	stall.Store(true)
	wantContent(t, c, root+"f", "0123456789")
	stall.Store(true)
	replace.Store(true)
	if content, err := c.ReadFile(t.Context(), root+"f"); failure.Of(err) != failure.Transient {
		t.Errorf("read %q, %v", content, err)
	}
}

func TestOnlyTheStoreCanSayThatAFileIsAbsent(t *testing.T) {
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.URL.Query().Has("list-type") {
			fmt.Fprint(w, "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>")
			return
		}
		store.ServeHTTP(w, r)
	})
	wantDoubt := func(what string, err error) {
		if err == nil || errors.Is(err, fs.ErrNotExist) || failure.Of(err) == failure.NotFound {
			t.Errorf("%s: %v", what, err)
		}
	}
	var err error
	for _, err = range c.List(t.Context(), root) {
		break
	}
	wantDoubt("a listing that breaks off", err)
	_, err = c.Stat(t.Context(), "s3://no-such-bucket/f")
	wantDoubt("a missing bucket", err)

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/r")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", t.TempDir()+"/missing")
	_, err = New().Stat(t.Context(), root+"f")
	wantDoubt("a missing token file", err)
}

func TestAPartThatFailsIsSentAgainAlone(t *testing.T) {
	var uploads, secondParts atomic.Int32
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		query := r.URL.Query()
		if query.Has("uploads") {
			uploads.Add(1)
		}
		switch {
		case query.Has("partNumber") && r.Header.Get("Content-Md5") == "": // as under Object Lock
			refuse(w, http.StatusBadRequest, "InvalidRequest")
		case query.Get("partNumber") == "2" && secondParts.Add(1) == 1:
			_, _ = io.Copy(io.Discard, r.Body)
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
		default:
			store.ServeHTTP(w, r)
		}
	})
	c.s3.limits.silence = time.Minute
	must(t, put(t, c, root+"f", strings.Repeat("x", multipartThreshold+1), Condition{}))
	if uploads.Load() != 1 || secondParts.Load() != 2 {
		t.Errorf("began %d uploads, and sent the second part %d times", uploads.Load(), secondParts.Load())
	}
}

func TestAnInterruptedUploadIsAborted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var aborted atomic.Bool
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.URL.Query().Has("partNumber") {
			interrupt()
		}
		if r.Method == http.MethodDelete {
			aborted.Store(true)
		}
		store.ServeHTTP(w, r)
	})
	_, err := c.Put(ctx, root+"f", bytes.NewReader(make([]byte, multipartThreshold+1)), Condition{})
	if !errors.Is(err, context.Canceled) || !aborted.Load() {
		t.Errorf("got %v, and aborted is %t", err, aborted.Load())
	}
}

// Only a file above 5 GiB has both a condition and parts, so this goes below Put.
func TestAnUploadInPartsKeepsItsCondition(t *testing.T) {
	c, root := faulty(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		completes := r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
		if completes && r.Header.Get("If-None-Match")+r.Header.Get("If-Match") != "" {
			refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
			return
		}
		store.ServeHTTP(w, r)
	})
	c.s3.limits.silence = time.Minute
	object, err := c.s3.locate(t.Context(), root+"f")
	must(t, err)
	for _, cond := range []Condition{{IfAbsent: true}, {IfMatch: `"1"`}} {
		_, err := object.uploadParts(t.Context(), bytes.NewReader(make([]byte, partSize+1)), cond)
		if !errors.Is(err, ErrConditionFailed) {
			t.Errorf("under %+v: %v", cond, err)
		}
	}
}
