package catalogs

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
)

type restPage struct {
	Next        string     `json:"next-page-token"`
	Namespaces  [][]string `json:"namespaces"`
	Identifiers []struct {
		Name string `json:"name"`
	} `json:"identifiers"`
}

// pages returns a whole listing. With an error, begun says whether the catalog had answered its first page.
func (c *REST) pages(ctx context.Context, path string, query url.Values) (all restPage, begun bool, err error) {
	err = eachPage(func(token string) (string, error) {
		if token != "" {
			query.Set("pageToken", token)
		}
		var page restPage
		if err := c.get(ctx, path, query, &page); err != nil {
			return "", err
		}
		begun = true
		all.Namespaces = append(all.Namespaces, page.Namespaces...)
		all.Identifiers = append(all.Identifiers, page.Identifiers...)
		if len(all.Namespaces)+len(all.Identifiers) > maxNames {
			return "", errEndless()
		}
		return page.Next, nil
	})
	return all, begun, err
}

// list starts at the top, or, without the right to list that, at the namespaces that the patterns spell out.
func (c *REST) list(ctx context.Context, patterns []string) ([]Table, error) {
	listings, err := c.walk(ctx, patterns, [][]string{nil})
	if StatusOf(err) != http.StatusForbidden {
		return listings, err
	}
	var named [][]string
	for _, pattern := range patterns {
		namespace := namespaceOf(pattern)
		if len(namespace) == 0 {
			return nil, err
		}
		named = append(named, namespace)
	}
	listings, again := c.walk(ctx, patterns, named)
	if again != nil {
		return nil, err
	}
	return listings, nil
}

// walk lists the tables in and below some namespaces.
func (c *REST) walk(ctx context.Context, patterns []string, queue [][]string) ([]Table, error) {
	var listings []Table
	var flat error // the answer of a catalog that seems not to nest namespaces
	nests, seen := false, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		namespace, query := queue[0], url.Values{}
		if seen[c.join(namespace)] {
			continue
		}
		seen[c.join(namespace)] = true
		if len(seen) > maxPages || len(listings)+len(queue) > maxNames {
			return nil, errEndless()
		}
		if namespace != nil {
			query.Set("parent", c.join(namespace))
			tables, err := c.tablesIn(ctx, namespace)
			if err != nil {
				return nil, err
			}
			listings = append(listings, tables...)
		}
		below, begun, err := c.pages(ctx, "/namespaces", query)
		switch {
		case err == nil:
		case namespace != nil && !begun && slices.Contains(unknownRequest, StatusOf(err)):
			flat = err
		default:
			return nil, err
		}
		children := childrenOf(namespace, below.Namespaces)
		nests = nests || namespace != nil && len(children) > 0
		queue = append(queue, slices.DeleteFunc(children, func(child []string) bool { return !anyMayHold(patterns, child) })...)
	}
	if nests && flat != nil {
		return nil, flat
	}
	return listings, nil
}

// unknownRequest is what catalogs answer when asked for something that they do not have.
var unknownRequest = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusNotAcceptable, http.StatusNotImplemented}

// childrenOf drops what a catalog repeats because it ignores the parent.
func childrenOf(parent []string, listed [][]string) [][]string {
	return slices.DeleteFunc(listed, func(child []string) bool {
		return len(child) <= len(parent) || !slices.Equal(child[:len(parent)], parent)
	})
}

func (c *REST) tablesIn(ctx context.Context, namespace []string) ([]Table, error) {
	if len(namespace) > foreign.MaxDepth {
		return nil, problem.New("the Iceberg catalog's namespaces nest more than %d deep", foreign.MaxDepth).Hint("name the tables in full")
	}
	tables, _, err := c.pages(ctx, c.namespacePath(namespace)+"/tables", url.Values{})
	listings := make([]Table, len(tables.Identifiers))
	for i, id := range tables.Identifiers {
		load := func(ctx context.Context) (string, []byte, error) { return c.Load(ctx, namespace, id.Name) }
		listings[i] = Table{namespace, id.Name, load}
	}
	return listings, err
}
