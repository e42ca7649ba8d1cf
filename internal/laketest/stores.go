package laketest

import (
	"context"
	"fmt"
	"strconv"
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
	connection := fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=laketest;AccountKey=%s;BlobEndpoint=http://%s/laketest;",
		AzureKey, s.address())
	client, err := container.NewClientFromConnectionString(connection, bucket,
		&container.ClientOptions{ClientOptions: azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}}})
	if err != nil {
		return err
	}
	setenv(map[string]string{azureVariable: connection})
	ready := func() error { _, err := client.Create(context.Background(), nil); return err }
	return s.launch("KILL", ready, "env", "AZURITE_ACCOUNTS=laketest:"+AzureKey, s.program,
		"--blobHost", loopback, "--blobPort", strconv.Itoa(s.port),
		"--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent")
}
