package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// glueCatalog makes AWS Glue's two listing calls itself: the SDK's client for them would add a tenth to the binary.
type glueCatalog struct {
	store    *storage.Client
	endpoint string
	id       string // empty for the caller's own account
}

func connectGlue(ctx context.Context, store *storage.Client, id string) (tableCatalog, error) {
	access, err := store.S3Access(ctx)
	if err != nil {
		return nil, err
	}
	domain := ".amazonaws.com"
	if strings.HasPrefix(access.Region, "cn-") {
		domain += ".cn"
	}
	endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_GLUE"), os.Getenv("AWS_ENDPOINT_URL"), "https://glue."+access.Region+domain)
	return glueCatalog{store, storage.Join(endpoint, ""), id}, nil
}

type gluePage struct {
	NextToken    string
	DatabaseList []struct{ Name string }
	TableList    []struct {
		Name       string
		Parameters map[string]string
	}
}

var glueErrorType = regexp.MustCompile(`"__type"\s*:\s*"[\w.]*?#?(\w+)"`)

func (c glueCatalog) pages(ctx context.Context, action string, input map[string]string, each func(gluePage)) error {
	if c.id != "" {
		input["CatalogId"] = c.id
	}
	return eachPage(func(token string) (string, error) {
		if token != "" {
			input["NextToken"] = token
		}
		body, err := json.Marshal(input)
		if err != nil {
			return "", err
		}
		var page gluePage
		err = call{
			method: http.MethodPost, url: c.endpoint, body: body,
			header: http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSGlue." + action}},
			sign: func(ctx context.Context, request *http.Request, body []byte) error {
				return c.store.SignAWS(ctx, request, body, "glue", "")
			},
		}.do(ctx, &page)
		if refused, ok := errors.AsType[*refusal](err); ok {
			reason := refused.Error()
			if match := glueErrorType.FindSubmatch(refused.body); match != nil {
				reason = string(match[1])
			}
			return "", problem.New("Glue refused %s (%s)", action, reason).
				Hint("check AWS_REGION, and that the credentials may call glue:GetDatabases and glue:GetTables")
		}
		each(page)
		return page.NextToken, err
	})
}

func (c glueCatalog) list(ctx context.Context, wanted func([]string) bool) ([]listing, error) {
	var databases []string
	err := c.pages(ctx, "GetDatabases", map[string]string{}, func(page gluePage) {
		for _, database := range page.DatabaseList {
			if wanted([]string{database.Name}) {
				databases = append(databases, database.Name)
			}
		}
	})
	var listings []listing
	for i := 0; err == nil && i < len(databases); i++ {
		err = c.pages(ctx, "GetTables", map[string]string{"DatabaseName": databases[i]}, func(page gluePage) {
			for _, t := range page.TableList {
				if strings.EqualFold(t.Parameters["table_type"], "iceberg") {
					listings = append(listings, listing{databases[i : i+1], t.Name, storedAt(t.Parameters["metadata_location"])})
				}
			}
		})
	}
	return listings, err
}
