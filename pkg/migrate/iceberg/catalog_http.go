package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
)

const (
	requestTimeout = time.Minute
	attempts       = 4
	// maxPages stops a catalog whose page tokens never end.
	maxPages = 100_000
)

// call is one request to a catalog.
type call struct {
	method, url string
	header      http.Header
	body        []byte
	sign        func(ctx context.Context, request *http.Request, body []byte) error
}

// refusal is an answer other than 200 or 204. It is for code to look at: servers may echo secrets in it.
type refusal struct {
	status int
	body   []byte
}

func (r *refusal) Error() string { return http.StatusText(r.status) }

// Redirects are not followed, so that no token goes anywhere but where it was sent.
var catalogClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// do decodes the answer into result, and tries again while the server is busy.
func (c call) do(ctx context.Context, result any) error {
	for attempt := 1; ; attempt++ {
		err := c.once(ctx, result)
		refused, ok := errors.AsType[*refusal](err)
		busy := ok && (refused.status == http.StatusTooManyRequests || refused.status > http.StatusNotImplemented ||
			bytes.Contains(refused.body, []byte("ThrottlingException")))
		if !busy || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond << attempt):
		}
	}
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
	} else if unsent, ok := errors.AsType[*url.Error](err); ok {
		return problem.New("cannot reach the Iceberg catalog at %s: %v", request.URL.Host, unsent.Err).Hint("check the address and the network")
	}
	defer response.Body.Close()
	body, err := foreign.ReadLimited(where, response.Body, 0)
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusNoContent {
		return nil
	} else if response.StatusCode != http.StatusOK {
		return problem.New("the Iceberg catalog answered %s for %s", response.Status, where).Because(&refusal{response.StatusCode, body})
	}
	if err := json.Unmarshal(body, result); err != nil {
		return problem.New("the answer for %s is not an Iceberg catalog's", where).Hint("check the address")
	}
	return nil
}

// statusOf returns the status of a refusal, or 0.
func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return 0
}

// eachPage fetches pages until one gives no token for the next.
func eachPage(fetch func(token string) (next string, err error)) error {
	seen := map[string]bool{}
	for token := ""; !seen[token] && len(seen) < maxPages; {
		seen[token] = true
		var err error
		if token, err = fetch(token); err != nil || token == "" {
			return err
		}
	}
	return problem.New("the Iceberg catalog's pages never end")
}
