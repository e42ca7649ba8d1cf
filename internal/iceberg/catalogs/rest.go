package catalogs

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// REST speaks Iceberg's REST protocol.
type REST struct {
	base       string // up to /v1
	prefix     string
	properties map[string]string
	token      string
	sign       func(context.Context, *http.Request, []byte) error
}

// ConnectREST logs in, and takes the server's configuration. properties go by Iceberg's names.
func ConnectREST(ctx context.Context, store *storage.Client, address string, properties map[string]string) (*REST, error) {
	base := strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1") + "/v1"
	c := &REST{base: base, properties: properties, token: properties["token"]}
	if strings.EqualFold(properties["rest.sigv4-enabled"], "true") {
		service, region := cmp.Or(properties["rest.signing-name"], "execute-api"), properties["rest.signing-region"]
		c.sign = func(ctx context.Context, request *http.Request, body []byte) error {
			return store.SignAWS(ctx, request, body, service, region)
		}
	}
	if err := c.logIn(ctx); err != nil {
		return nil, err
	}
	query := url.Values{}
	if warehouse := properties["warehouse"]; warehouse != "" {
		query.Set("warehouse", warehouse)
	}
	var config struct{ Defaults, Overrides map[string]string }
	if err := c.get(ctx, "/config", query, &config); err != nil {
		return nil, err
	}
	c.properties = map[string]string{}
	for _, layer := range []map[string]string{config.Defaults, properties, config.Overrides} {
		maps.Copy(c.properties, layer)
	}
	// The server may set the prefix and separator, but not where credentials go.
	c.properties["oauth2-server-uri"] = properties["oauth2-server-uri"]
	if prefix := strings.Trim(c.properties["prefix"], "/"); prefix != "" {
		c.prefix = "/" + prefix
	}
	return c, nil
}

// logIn trades an OAuth client credential, if there is one, for a token.
func (c *REST) logIn(ctx context.Context) error {
	credential := c.properties["credential"]
	if credential == "" {
		return nil
	}
	form := url.Values{
		"grant_type":    {"client_credentials"},
		"scope":         {cmp.Or(c.properties["scope"], "catalog")},
		"client_secret": {credential},
	}
	if id, secret, ok := strings.Cut(credential, ":"); ok {
		form["client_id"], form["client_secret"] = []string{id}, []string{secret}
	}
	for _, key := range []string{"audience", "resource"} {
		if value := c.properties[key]; value != "" {
			form.Set(key, value)
		}
	}
	header := c.header()
	header.Del("Authorization")
	header.Set("Content-Type", "application/x-www-form-urlencoded")
	var granted struct {
		Token string `json:"access_token"`
	}
	server := cmp.Or(c.properties["oauth2-server-uri"], c.base+"/oauth/tokens")
	err := call{method: http.MethodPost, url: server, header: header, body: []byte(form.Encode())}.do(ctx, &granted)
	if StatusOf(err) != 0 {
		// The status is left out of the chain, where it would pass for the catalog's own answer.
		return problem.New("the OAuth server gave no token: %v", err).
			Hint("check LAKECTL_ICEBERG_CREDENTIAL (ID:SECRET), and the properties scope and oauth2-server-uri")
	}
	c.token = granted.Token
	return err
}

func (c *REST) header() http.Header {
	header := http.Header{"Accept": {"application/json"}}
	for key, value := range c.properties {
		if name, ok := strings.CutPrefix(key, "header."); ok {
			header.Set(name, value)
		}
	}
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	return header
}

func (c *REST) get(ctx context.Context, path string, query url.Values, result any) error {
	if len(query) > 0 {
		path += "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	return c.send(ctx, http.MethodGet, path, nil, result)
}

func (c *REST) send(ctx context.Context, method, path string, body []byte, result any) error {
	try := func() error {
		header := c.header()
		if body != nil {
			header.Set("Content-Type", "application/json")
		}
		return call{method: method, url: c.base + c.prefix + path, header: header, body: body, sign: c.sign}.do(ctx, result)
	}
	const tokenExpired = 419
	err := try()
	if status := StatusOf(err); (status == http.StatusUnauthorized || status == tokenExpired) && c.properties["credential"] != "" {
		if err := c.logIn(ctx); err != nil {
			return err
		}
		err = try()
	}
	switch StatusOf(err) {
	case 0:
		return err
	case http.StatusUnauthorized, http.StatusForbidden, tokenExpired:
		return problem.New("%v", err).Because(err).
			Hint("set LAKECTL_ICEBERG_TOKEN to a bearer token or LAKECTL_ICEBERG_CREDENTIAL to an OAuth ID:SECRET, or pass %s",
				remedy.SigV4)
	}
	return problem.New("%v", err).Because(err).Hint("check the catalog's address and %s", remedy.Warehouse)
}

func (c *REST) join(namespace []string) string {
	separator, err := url.PathUnescape(c.properties["namespace-separator"])
	if err != nil || separator == "" {
		separator = "\x1f"
	}
	return strings.Join(namespace, separator)
}

func (c *REST) namespacePath(namespace []string) string {
	return "/namespaces/" + url.PathEscape(c.join(namespace))
}

func (c *REST) table(ctx context.Context, namespace []string, name string) (Table, bool, error) {
	path, content, err := c.Load(ctx, namespace, name)
	return Table{namespace, name, func(context.Context) (string, []byte, error) { return path, content, nil }}, err == nil, err
}

func (c *REST) tablePath(namespace []string, name string) string {
	return c.namespacePath(namespace) + "/tables/" + url.PathEscape(name)
}

// Load returns the path and the content of a table's current metadata file.
func (c *REST) Load(ctx context.Context, namespace []string, name string) (path string, content []byte, err error) {
	var loaded struct {
		Location string          `json:"metadata-location"`
		Metadata json.RawMessage `json:"metadata"`
	}
	err = c.get(ctx, c.tablePath(namespace, name), nil, &loaded)
	return loaded.Location, loaded.Metadata, err
}
