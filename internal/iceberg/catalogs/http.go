package catalogs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
)

const (
	requestTimeout = time.Minute
	// maxPages and maxNames stop a catalog whose listings never end.
	maxPages = 10_000
	maxNames = 1_000_000
)

// retryTimeouts is for how long a request is tried again.
var retryTimeouts = map[failure.Reason]time.Duration{failure.Throttled: 2 * time.Minute, failure.Unavailable: 5 * time.Second}

// call is one request to a catalog.
type call struct {
	method, url string
	header      http.Header
	body        []byte
	sign        func(ctx context.Context, request *http.Request, body []byte) error
}

// statusError is an answer other than the one asked for. Its body is never shown, since servers may echo secrets in it.
type statusError struct {
	status int
	body   []byte
	wait   time.Duration // that the server asks for
}

func (r *statusError) Error() string { return http.StatusText(r.status) }

var awsErrorType = regexp.MustCompile(`"__type"\s*:\s*"[\w.]*?#?(\w+)"`)

// code is the type of an AWS service's error, or "".
func (r *statusError) code() string {
	if match := awsErrorType.FindSubmatch(r.body); match != nil {
		return string(match[1])
	}
	return ""
}

// Redirects are not followed, so that no token goes anywhere but where it was sent.
var catalogClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// do decodes the answer into result, and tries again while the server is busy.
func (c call) do(ctx context.Context, result any) error {
	var notBefore time.Time
	return failure.Retry(ctx, func(err error) time.Duration { return retryTimeouts[reasonOf(err)] }, func() error {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Until(notBefore)):
		}
		err := c.once(ctx, result)
		if refused, ok := errors.AsType[*statusError](err); ok {
			notBefore = time.Now().Add(min(refused.wait, retryTimeouts[failure.Throttled]/4))
		}
		return err
	})
}

func reasonOf(err error) failure.Reason {
	if refused, ok := errors.AsType[*statusError](err); ok {
		return failure.OfAnswer(refused.status, refused.code())
	}
	return failure.Why(err)
}

func (c call) once(ctx context.Context, result any) error {
	request, err := http.NewRequestWithContext(ctx, c.method, c.url, bytes.NewReader(c.body))
	if err != nil || request.URL.Host == "" {
		return problem.Usage("the Iceberg catalog's address is not a valid URL").Hint("give it as rest:https://host/path")
	}
	request.Header = c.header.Clone()
	if c.sign != nil {
		if err := c.sign(ctx, request, c.body); err != nil {
			return err
		}
	}
	where := request.URL.Host + request.URL.Path
	response, err := catalogClient.Do(request)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if unsent, ok := errors.AsType[*url.Error](err); ok {
		return problem.New("cannot reach the Iceberg catalog at %s: %v", request.URL.Host, unsent.Err).
			Hint("check the address and the network").
			Because(failure.WithReason(failure.Unavailable, unsent.Err))
	}
	defer response.Body.Close()
	body, err := foreign.ReadLimited(where, response.Body, 0)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return failure.WithReason(failure.Unavailable, err)
	case err != nil:
		return err
	case response.StatusCode == http.StatusNoContent && c.method != http.MethodGet:
		return nil
	case response.StatusCode != http.StatusOK:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return problem.New("the Iceberg catalog answered %d %s for %s", response.StatusCode, http.StatusText(response.StatusCode), where).
			Because(&statusError{response.StatusCode, body, time.Duration(seconds) * time.Second})
	}
	if err := json.Unmarshal(body, result); err != nil {
		return problem.New("the answer for %s is not an Iceberg catalog's", where).Hint("check the address").Because(err)
	}
	return nil
}

// StatusOf returns the HTTP status with which a catalog refused a request, or 0.
func StatusOf(err error) int {
	if refused, ok := errors.AsType[*statusError](err); ok {
		return refused.status
	}
	return 0
}

func errEndless() error {
	return problem.New("the Iceberg catalog's listing does not end within %d pages or %d names", maxPages, maxNames).
		Hint("name the tables in full")
}

// eachPage fetches pages until one gives no token for the next.
func eachPage(fetch func(token string) (next string, err error)) error {
	seen := map[string]bool{}
	for token := ""; !seen[token] && len(seen) < maxPages; {
		seen[token] = true
		next, err := fetch(token)
		if err != nil || next == "" {
			return err
		}
		token = next
	}
	return errEndless()
}
