package catalogs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// glueCatalog makes AWS Glue's three calls itself: the SDK's client for them would add a tenth to the binary.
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
	TableList    []glueTable
}

type glueTable struct {
	Name       string
	Parameters map[string]string
}

func (t glueTable) in(database string) (Table, bool) {
	isIceberg := strings.EqualFold(t.Parameters["table_type"], "iceberg")
	return Table{[]string{database}, t.Name, storedAt(t.Parameters["metadata_location"])}, isIceberg
}

func (c glueCatalog) call(ctx context.Context, action string, input map[string]string, result any) error {
	if c.id != "" {
		input["CatalogId"] = c.id
	}
	body, err := json.Marshal(input)
	if err != nil {
		return err
	}
	err = call{
		method: http.MethodPost, url: c.endpoint, body: body,
		header: http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSGlue." + action}},
		sign: func(ctx context.Context, request *http.Request, body []byte) error {
			return c.store.SignAWS(ctx, request, body, "glue", "")
		},
	}.do(ctx, result)
	if refused, ok := errors.AsType[*statusError](err); ok {
		return problem.New("Glue refused %s (%s)", action, cmp.Or(refused.code(), refused.Error())).Because(refused).
			Hint("check AWS_REGION, and that the credentials may call glue:%s", action)
	}
	return err
}

func (c glueCatalog) pages(ctx context.Context, action string, input map[string]string, each func(gluePage)) error {
	names := 0
	return eachPage(func(token string) (string, error) {
		if token != "" {
			input["NextToken"] = token
		}
		var page gluePage
		if err := c.call(ctx, action, input, &page); err != nil {
			return "", err
		}
		names += len(page.DatabaseList) + len(page.TableList)
		if names > maxNames {
			return "", errEndless()
		}
		each(page)
		return page.NextToken, nil
	})
}

func (c glueCatalog) table(ctx context.Context, namespace []string, name string) (Table, bool, error) {
	var answer struct{ Table glueTable }
	database := strings.Join(namespace, ".")
	err := c.call(ctx, "GetTable", map[string]string{"DatabaseName": database, "Name": name}, &answer)
	l, isIceberg := answer.Table.in(database)
	return l, isIceberg, err
}

func (c glueCatalog) list(ctx context.Context, patterns []string) ([]Table, error) {
	var databases []string
	err := c.pages(ctx, "GetDatabases", map[string]string{}, func(page gluePage) {
		for _, database := range page.DatabaseList {
			if anyMayHold(patterns, []string{database.Name}) {
				databases = append(databases, database.Name)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	var listings []Table
	for _, database := range databases {
		err := c.pages(ctx, "GetTables", map[string]string{"DatabaseName": database}, func(page gluePage) {
			for _, t := range page.TableList {
				if l, isIceberg := t.in(database); isIceberg {
					listings = append(listings, l)
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return listings, nil
}
