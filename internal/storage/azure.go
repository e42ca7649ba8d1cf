package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// AzureVariable holds the connection string of the storage account behind az://container/ paths.
const AzureVariable = "AZURE_STORAGE_CONNECTION_STRING"

// AzureAccess returns the connection string, which is a secret.
func AzureAccess() (string, error) {
	if connection := os.Getenv(AzureVariable); connection != "" {
		return connection, nil
	}
	return "", problem.New("found no Azure credentials").Hint("set %s, with an account key or a shared access signature", AzureVariable)
}

// azureStore is Azure Blob Storage.
type azureStore struct {
	limits     limits
	containers sync.Map
}

func (a *azureStore) container(path string) (_ *container.Client, key string, _ error) {
	name, key := splitBucket(path)
	if name == "" || strings.ContainsAny(name, ".@") {
		return nil, "", problem.Usage("%s names no container", path).
			Hint("write it as az://container/folder/, and name the account in %s", AzureVariable)
	}
	if known, ok := a.containers.Load(name); ok {
		return known.(*container.Client), key, nil
	}
	connection, err := AzureAccess()
	if err != nil {
		return nil, "", err
	}
	client, err := container.NewClientFromConnectionString(connection, name, &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Retry: policy.RetryOptions{MaxRetries: -1}, Transport: a.limits.httpClient(),
	}})
	if err != nil { // whose text may quote the key
		return nil, "", problem.New("%s is not a connection string", AzureVariable).
			Hint("copy it again from the storage account's access keys")
	}
	a.containers.Store(name, client)
	return client, key, nil
}

func (a *azureStore) blob(path string) (*blockblob.Client, error) {
	client, key, err := a.container(path)
	if err != nil {
		return nil, err
	}
	if key == "" || strings.HasSuffix(key, "/") {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return client.NewBlockBlobClient(key), nil
}

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}

func azureObject(path string, size *int64, modified *time.Time, etag *azcore.ETag) Object {
	// A listing gives the ETag without its quotes.
	return Object{path, value(size), value(modified), `"` + strings.Trim(string(value(etag)), `"`) + `"`}
}

func (a *azureStore) stat(ctx context.Context, path string) (Object, error) {
	client, err := a.blob(path)
	if err != nil {
		return Object{}, err
	}
	got, err := client.GetProperties(ctx, nil)
	return azureObject(path, got.ContentLength, got.LastModified, got.ETag), explainAzure(ctx, "read", path, err)
}

func (a *azureStore) open(ctx context.Context, path string, part span) (io.ReadCloser, Object, error) {
	client, err := a.blob(path)
	if err != nil {
		return nil, Object{}, err
	}
	got, err := client.DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: part.offset, Count: part.length}})
	return got.Body, azureObject(path, got.ContentLength, got.LastModified, got.ETag), explainAzure(ctx, "read", path, err)
}

func (a *azureStore) put(ctx context.Context, path string, body io.ReadSeeker, cond Condition) (Object, error) {
	client, err := a.blob(path)
	if err != nil {
		return Object{}, err
	}
	ifMatch, ifNoneMatch := cond.headers()
	conditions := &blob.ModifiedAccessConditions{IfMatch: (*azcore.ETag)(ifMatch), IfNoneMatch: (*azcore.ETag)(ifNoneMatch)}
	// Blocks are staged under names of this upload's own, and committed at once under the condition.
	got, err := client.UploadStream(ctx, body, &blockblob.UploadStreamOptions{
		BlockSize: 8 << 20, Concurrency: 2, AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: conditions},
	})
	err = explainAzure(ctx, "write", path, err)
	if cond.IfMatch != "" && errors.Is(err, fs.ErrNotExist) {
		return Object{}, fmt.Errorf("write %s: %w", path, ErrConditionFailed)
	}
	if err != nil {
		return Object{}, err
	}
	size, err := body.Seek(0, io.SeekEnd)
	return azureObject(path, &size, got.LastModified, got.ETag), err
}

func (a *azureStore) list(ctx context.Context, dir string, yield func(Object) bool) error {
	dir = Join(dir, "")
	client, prefix, err := a.container(dir)
	if err != nil {
		return err
	}
	options := &container.ListBlobsFlatOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}}
	pages := client.NewListBlobsFlatPager(options)
	for pages.More() {
		var page container.ListBlobsFlatResponse
		err := a.limits.retry(ctx, func() (err error) {
			page, err = pages.NextPage(ctx)
			return explainAzure(ctx, "list", dir, err)
		})
		if err != nil {
			return err
		}
		for _, item := range page.Segment.BlobItems {
			name, p := value(item.Name), value(item.Properties)
			if strings.HasSuffix(name, "/") || value(item.Metadata["hdi_isfolder"]) == "true" {
				continue
			}
			if !yield(azureObject(dir+strings.TrimPrefix(name, prefix), p.ContentLength, p.LastModified, p.ETag)) {
				return nil
			}
		}
	}
	return nil
}

func (a *azureStore) remove(ctx context.Context, paths []string) map[string]error {
	return a.limits.removeEach(ctx, paths, func(path string) error {
		client, err := a.blob(path)
		if err != nil {
			return err
		}
		_, err = client.Delete(ctx, nil)
		return explainAzure(ctx, "delete", path, err)
	})
}

// explainAzure shows the server's error code and never the request, which may be signed.
func explainAzure(ctx context.Context, verb, path string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	answer, answered := errors.AsType[*azcore.ResponseError](err)
	switch {
	case !answered:
		return problem.New("cannot %s %s: %v", verb, path, withoutURL(err)).Because(err).Hint("check %s and the network", AzureVariable)
	case answer.ErrorCode == "ContainerNotFound":
		name, _ := splitBucket(path)
		return problem.New("the Azure container %q does not exist", name).Hint("check its name, or create it").Kind(problem.ErrNotFound)
	case answer.StatusCode == http.StatusNotFound:
		return &fs.PathError{Op: verb, Path: path, Err: fs.ErrNotExist}
	case answer.StatusCode == http.StatusPreconditionFailed || answer.ErrorCode == "BlobAlreadyExists":
		return fmt.Errorf("%s %s: %w", verb, path, ErrConditionFailed)
	case answer.StatusCode == http.StatusForbidden || answer.StatusCode == http.StatusUnauthorized:
		return problem.New("Azure refused the credentials to %s %s (%s)", verb, path, answer.ErrorCode).Because(fs.ErrPermission).
			Hint("check %s", AzureVariable)
	}
	failed := problem.New("Azure failed to %s %s (HTTP %d %s)", verb, path, answer.StatusCode, answer.ErrorCode)
	return failure.WithReason(failure.Why(answer), failed)
}
