package laketest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// GCS is [S3] for a stand-in of Google Cloud Storage: it returns gs://bucket/name/.
func GCS(t testing.TB) string {
	t.Helper()
	prefix := S3(t)
	check(t, startGCS())
	return strings.Replace(prefix, "s3://", "gs://", 1)
}

// gcsFront puts the differences of Google's XML API in front of the S3 server.
type gcsFront struct {
	proxy *httputil.ReverseProxy

	mu sync.Mutex
	// A generation is a number given to each ETag that the S3 server has shown.
	generations, etags map[string]string
}

// startGCS serves until the process ends.
var startGCS = sync.OnceValue(func() error {
	behind, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	if err != nil {
		return err
	}
	front := &gcsFront{proxy: httputil.NewSingleHostReverseProxy(behind), generations: map[string]string{}, etags: map[string]string{}}
	front.proxy.ModifyResponse = front.addGeneration
	setenv(map[string]string{gcsVariable: httptest.NewServer(front).URL, "LAKECTL_GCS_KEY_ID": S3KeyID, "LAKECTL_GCS_SECRET": S3Secret})
	return nil
})

func (f *gcsFront) addGeneration(response *http.Response) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if etag := response.Header.Get("ETag"); etag != "" {
		if f.generations[etag] == "" {
			generation := strconv.Itoa(1_700_000_000 + len(f.etags))
			f.generations[etag] = generation
			f.etags[generation] = etag
		}
		response.Header.Set("X-Goog-Generation", f.generations[etag])
	}
	return nil
}

func (f *gcsFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	writes := r.Method != http.MethodGet && r.Method != http.MethodHead
	requiresETag := r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""
	generation := r.Header.Get("X-Goog-If-Generation-Match")
	status := http.StatusOK
	switch {
	case r.URL.Query().Has("delete"), writes && requiresETag:
		status = http.StatusNotImplemented
	case generation != "":
		status = f.translate(r, generation)
	}
	if status != http.StatusOK {
		w.WriteHeader(status)
		return
	}
	r.Header.Set("Accept-Encoding", "identity,gzip(gfe)")
	f.proxy.ServeHTTP(w, r)
}

// translate makes a write that requires a generation into one that requires an ETag, or returns Google's refusal.
func (f *gcsFront) translate(r *http.Request, generation string) int {
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") {
			return http.StatusBadRequest
		}
	}
	if r.URL.Query().Has("uploadId") || r.URL.Query().Has("uploads") {
		return http.StatusNotImplemented
	}
	if !signedForGoogle(r) {
		return http.StatusForbidden
	}
	f.mu.Lock()
	etag := f.etags[generation]
	f.mu.Unlock()
	payload := r.Header.Get("X-Goog-Content-Sha256")
	r.Header = http.Header{"X-Amz-Content-Sha256": {payload}}
	switch {
	case generation == "0":
		r.Header.Set("If-None-Match", "*")
	case etag == "":
		return http.StatusPreconditionFailed
	default:
		r.Header.Set("If-Match", etag)
	}
	keys := aws.Credentials{AccessKeyID: S3KeyID, SecretAccessKey: S3Secret}
	s3Signer := signer.NewSigner(func(o *signer.SignerOptions) { o.DisableURIPathEscaping = true })
	if err := s3Signer.SignHTTP(r.Context(), keys, r, payload, "s3", region, time.Now()); err != nil {
		return http.StatusInternalServerError
	}
	return http.StatusOK
}

var googleAuthorization = regexp.MustCompile(
	`^GOOG4-HMAC-SHA256 Credential=([^/]+)/(\d{8})/([^/]+)/storage/goog4_request, ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// signedForGoogle checks the request as it arrived. Every x-goog header must be signed.
func signedForGoogle(r *http.Request) bool {
	match := googleAuthorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil || match[1] != S3KeyID {
		return false
	}
	day, location, signed := match[2], match[3], match[4]
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Goog-") && !strings.Contains(signed, strings.ToLower(name)) {
			return false
		}
	}
	path, query, _ := strings.Cut(r.RequestURI, "?")
	request := sha256.New()
	fmt.Fprintf(request, "%s\n%s\n%s\nhost:%s\n", r.Method, path, query, r.Host)
	for name := range strings.SplitSeq(strings.TrimPrefix(signed, "host;"), ";") {
		fmt.Fprintf(request, "%s:%s\n", name, r.Header.Get(name))
	}
	fmt.Fprintf(request, "\n%s\n%s", signed, r.Header.Get("X-Goog-Content-Sha256"))
	mac := func(key []byte, text string) []byte {
		h := hmac.New(sha256.New, key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	key := mac(mac(mac(mac([]byte("GOOG4"+S3Secret), day), location), "storage"), "goog4_request")
	scope := day + "/" + location + "/storage/goog4_request"
	text := fmt.Sprintf("GOOG4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Goog-Date"), scope, request.Sum(nil))
	return hex.EncodeToString(mac(key, text)) == match[5]
}
