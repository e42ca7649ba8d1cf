package laketest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// AzureKey is the test account's, and must be in no output.
const AzureKey = "YXp1cmUtczNjcmV0LWtleQ=="

const (
	azureVariable = "AZURE_STORAGE_CONNECTION_STRING"
	gcsVariable   = "LAKECTL_GCS_ENDPOINT"
)

var azurite = service{tool: tool.Azurite, start: startAzurite}

// Azure is [S3] for Azurite: it returns az://container/name/.
func Azure(t testing.TB) string {
	t.Helper()
	azurite.get(t)
	return fmt.Sprintf("az://%s/test%d/", bucket, serial.Add(1))
}

func startAzurite(s *server) error {
	connection := fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=laketest;AccountKey=%s;BlobEndpoint=http://%s/laketest;", AzureKey, s.address())
	client, err := container.NewClientFromConnectionString(connection, bucket,
		&container.ClientOptions{ClientOptions: azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}}})
	if err != nil {
		return err
	}
	setenv(map[string]string{azureVariable: connection})
	ready := func() error { _, err := client.Create(context.Background(), nil); return err }
	return s.launch("KILL", ready, "env", "AZURITE_ACCOUNTS=laketest:"+AzureKey, s.program, "--blobHost", loopback, "--blobPort", strconv.Itoa(s.port),
		"--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent")
}

// GCS is [S3] for a stand-in of Google Cloud Storage: it returns gs://bucket/name/.
func GCS(t testing.TB) string {
	t.Helper()
	prefix := S3(t)
	check(t, startGCS())
	return strings.Replace(prefix, "s3://", "gs://", 1)
}

// startGCS puts the differences of Google's S3 interface in front of the S3 server, until the process ends.
var startGCS = sync.OnceValue(func() error {
	behind, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	if err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(behind)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conditional := r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""
		if r.URL.Query().Has("delete") || r.Method == http.MethodPut && conditional {
			w.WriteHeader(http.StatusNotImplemented)
			return
		}
		r.Header.Set("Accept-Encoding", "identity,gzip(gfe)")
		proxy.ServeHTTP(w, r)
	}))
	setenv(map[string]string{gcsVariable: front.URL, "LAKECTL_GCS_KEY_ID": S3KeyID, "LAKECTL_GCS_SECRET": S3Secret})
	return nil
})
