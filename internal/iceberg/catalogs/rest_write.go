package catalogs

import (
	"context"
	"encoding/json"
	"net/http"
)

// CreateNamespace answers with a conflict if the namespace exists.
func (c *REST) CreateNamespace(ctx context.Context, namespace []string) error {
	return c.post(ctx, "/namespaces", map[string]any{"namespace": namespace})
}

// Register makes a metadata file a table of the catalog. Not every catalog can overwrite.
func (c *REST) Register(ctx context.Context, namespace []string, name, metadataFile string, overwrite bool) error {
	body := map[string]any{"name": name, "metadata-location": metadataFile}
	if overwrite {
		body["overwrite"] = true
	}
	return c.post(ctx, c.namespacePath(namespace)+"/register", body)
}

// Commit has the catalog apply updates to a table that meets the requirements.
func (c *REST) Commit(ctx context.Context, namespace []string, name string, requirements, updates []map[string]any) error {
	return c.post(ctx, c.tablePath(namespace, name), map[string]any{"requirements": requirements, "updates": updates})
}

func (c *REST) post(ctx context.Context, path string, body map[string]any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.send(ctx, http.MethodPost, path, text, new(any))
}
