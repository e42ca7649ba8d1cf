package iceberg

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
)

// register points a REST catalog at the export's newest metadata file. It never takes the place of another table.
func (x *exporter) register(ctx context.Context) error {
	c, err := connectREST(ctx, x.session, strings.TrimPrefix(x.options.Register, "rest:"), x.options.Properties)
	if err != nil {
		return err
	}
	namespace := []string{x.table.Schema}
	post := func(path string, body record) error {
		text, _ := json.Marshal(body) // strings cannot fail
		return c.send(ctx, http.MethodPost, path, text, new(any))
	}
	request := record{"name": x.table.Name, "metadata-location": x.report.Metadata}
	location, content, err := c.loader(namespace, x.table.Name)(ctx)
	var registered metadata
	switch {
	case statusOf(err) == http.StatusNotFound:
		if err := post("/namespaces", record{"namespace": namespace}); err != nil && statusOf(err) != http.StatusConflict {
			return err
		}
	case err != nil || plain(location) == plain(x.report.Metadata):
		return err
	case json.Unmarshal(content, &registered) != nil || registered.UUID != x.previous.meta.UUID || !strings.HasPrefix(path.Base(location), "v"):
		return problem.New("the catalog has another table of this name, or one that others have written to").Hint("drop or rename it there, and run again")
	default:
		request["overwrite"] = true
	}
	err = post(c.namespacePath(namespace)+"/register", request)
	if request["overwrite"] == nil || statusOf(err) != http.StatusConflict && statusOf(err) != http.StatusBadRequest {
		return err
	}
	// An older catalog cannot overwrite. Dropping without a purge leaves every file.
	delete(request, "overwrite")
	if err := c.send(ctx, http.MethodDelete, c.namespacePath(namespace)+"/tables/"+url.PathEscape(x.table.Name)+"?purgeRequested=false", nil, new(any)); err != nil {
		return err
	}
	return post(c.namespacePath(namespace)+"/register", request)
}
