package bench

import (
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// storeProxy stands before the S3 server, and delays and counts requests.
type storeProxy struct {
	url string

	mu       sync.Mutex
	requests map[string]int // by method, with listings as LIST
}

func newStoreProxy(tb testing.TB, delay time.Duration) *storeProxy {
	server, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	must(tb, err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.Transport = &http.Transport{MaxIdleConnsPerHost: 128}
	p := &storeProxy{requests: map[string]int{}}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind := r.Method
		if r.URL.Query().Has("list-type") {
			kind = "LIST"
		}
		p.mu.Lock()
		p.requests[kind]++
		p.mu.Unlock()
		time.Sleep(delay)
		forward.ServeHTTP(w, r)
	}))
	tb.Cleanup(listener.Close)
	p.url = listener.URL
	return p
}

// take returns the counts, and starts them afresh.
func (p *storeProxy) take() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer clear(p.requests)
	return maps.Clone(p.requests)
}

// countRoundTrips returns a location that reaches the same PostgreSQL database
// through a proxy, which counts each time that a client speaks after the server has.
func countRoundTrips(tb testing.TB, location string) (string, *atomic.Int64) {
	server, err := url.Parse(location)
	must(tb, err)
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	must(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	var trips atomic.Int64
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				upstream, err := new(net.Dialer).DialContext(tb.Context(), "tcp", server.Host)
				if err != nil {
					return
				}
				defer upstream.Close()
				var waiting atomic.Bool
				go func() { _, _ = io.Copy(client, tap{upstream, func() { waiting.Store(false) }}) }()
				_, _ = io.Copy(upstream, tap{client, func() {
					if !waiting.Swap(true) {
						trips.Add(1)
					}
				}})
			}()
		}
	}()
	return strings.Replace(location, server.Host, listener.Addr().String(), 1), &trips
}

// tap calls heard whenever there is something to read.
type tap struct {
	io.Reader
	heard func()
}

func (t tap) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	if n > 0 {
		t.heard()
	}
	return n, err
}
