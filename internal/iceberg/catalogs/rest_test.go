package catalogs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/failure"
)

// lookUpAt finds the patterns in a catalog whose answers to all but its configuration are those of answer.
func lookUpAt(t *testing.T, answer func(r *http.Request) (status int, body string), patterns ...string) (string, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body := http.StatusOK, "{}"
		if r.URL.Path != "/v1/config" {
			status, body = answer(r)
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	defer server.Close()
	c, err := ConnectREST(t.Context(), nil, server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	listings, err := lookUp(t.Context(), c, patterns)
	return fmt.Sprint(listings), err
}

func TestHalfAListingIsAFailure(t *testing.T) {
	for name, below := range map[string]map[string]string{
		"a later page":    {"n": `{"namespaces": [["n", "a"]], "next-page-token": "2"}`, "n\x1fa": "{}"},
		"a nested parent": {"n": `{"namespaces": [["n", "a"]]}`},
	} {
		below[""] = `{"namespaces": [["n"]]}`
		found, err := lookUpAt(t, func(r *http.Request) (int, string) {
			page, known := below[r.FormValue("parent")]
			if !known || r.FormValue("pageToken") != "" {
				return http.StatusBadRequest, ""
			}
			return http.StatusOK, page
		}, "*")
		if StatusOf(err) != http.StatusBadRequest {
			t.Errorf("with %s refused, got %s and %v", name, found, err)
		}
	}
}

func TestNamesNeedNoRightToListTheTop(t *testing.T) {
	answer := func(r *http.Request) (int, string) {
		switch {
		case r.URL.Path == "/v1/namespaces/n/tables/t":
			return http.StatusOK, `{"metadata": {}}`
		case r.URL.Path == "/v1/namespaces/m/tables":
			return http.StatusOK, `{"identifiers": [{"name": "u"}]}`
		case r.FormValue("parent") == "m":
			return http.StatusBadRequest, "" // it does not nest
		}
		return http.StatusForbidden, ""
	}
	if found, err := lookUpAt(t, answer, "n.t", "m.*"); found != "[n.t m.u]" || err != nil {
		t.Errorf("got %s and %v", found, err)
	}
	if found, err := lookUpAt(t, answer, "n.*"); StatusOf(err) != http.StatusForbidden {
		t.Errorf("got %s and %v", found, err)
	}
}

func TestThrottlingIsWaitedOutWithinALimit(t *testing.T) {
	var requests atomic.Int64
	found, err := lookUpAt(t, func(*http.Request) (int, string) {
		if requests.Add(1) < 7 {
			return http.StatusTooManyRequests, ""
		}
		return http.StatusOK, `{"metadata": {}}`
	}, "n.t")
	if found != "[n.t]" || err != nil {
		t.Errorf("got %s and %v", found, err)
	}
	usual := retryTimeouts[failure.Throttled]
	defer func() { retryTimeouts[failure.Throttled] = usual }()
	retryTimeouts[failure.Throttled] = 20 * time.Millisecond
	unavailable := func(*http.Request) (int, string) { return http.StatusServiceUnavailable, "" }
	if _, err := lookUpAt(t, unavailable, "n.t"); StatusOf(err) != http.StatusServiceUnavailable {
		t.Errorf("got %v", err)
	}
}

func TestEndlessListingsAreRefused(t *testing.T) {
	for want, answer := range map[string]func(*http.Request) (int, string){
		"does not end": func(*http.Request) (int, string) { return http.StatusOK, `{"next-page-token": "again"}` },
		"nest more than": func(r *http.Request) (int, string) {
			child, _ := json.Marshal(append(strings.FieldsFunc(r.FormValue("parent"), func(r rune) bool { return r == '\x1f' }), "n"))
			return http.StatusOK, `{"namespaces": [` + string(child) + `]}`
		},
	} {
		if _, err := lookUpAt(t, answer, "*"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
