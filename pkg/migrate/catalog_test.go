package migrate_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// catalogued returns the metadata file of a table with one row. A newer one that no catalog knows of lies beside it.
func catalogued(t *testing.T, id int) string {
	tb := newTable(t, "1 id long")
	tb.Commit(tb.Data(ids(id, id+1)))
	current := tb.Save()
	tb.Commit(tb.Data(ids(99, 100)))
	tb.Save()
	return current
}

// page returns one item at a time, and the token for the next.
func page[T any](items []T, token string) ([]T, any) {
	at, _ := strconv.Atoi(token)
	if at+1 >= len(items) {
		return items[at:], nil
	}
	return items[at : at+1], strconv.Itoa(at + 1)
}

func restServer(t *testing.T, authorised func(*http.Request) bool) string {
	tables := map[string]string{"sales/a": catalogued(t, 1), "sales/b c": catalogued(t, 2), "sales\x1feu/c": catalogued(t, 3)}
	names := map[string][]map[string]string{"sales": {{"name": "a"}, {"name": "b c"}}, "sales\x1feu": {{"name": "c"}}}
	namespaces := map[string][][]string{"": {{"private"}, {"sales"}}, "sales": {{"sales", "eu"}}}
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(*http.Request) map[string]any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && !authorised(r) || r.PathValue("namespace") == "private" {
				http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			} else if name := r.PathValue("table"); name != "" && tables[r.PathValue("namespace")+"/"+name] == "" {
				http.NotFound(w, r)
			} else if err := json.NewEncoder(w).Encode(answer(r)); err != nil {
				t.Error(err)
			}
		})
	}
	handle("POST /api/v1/oauth/tokens", func(r *http.Request) map[string]any {
		return map[string]any{"access_token": r.FormValue("client_id") + "-" + r.FormValue("client_secret")}
	})
	handle("GET /api/v1/config", func(r *http.Request) map[string]any {
		return map[string]any{"overrides": map[string]string{"prefix": r.FormValue("warehouse")}}
	})
	handle("GET /api/v1/prod/namespaces", func(r *http.Request) map[string]any {
		some, next := page(namespaces[r.FormValue("parent")], r.FormValue("pageToken"))
		return map[string]any{"namespaces": some, "next-page-token": next}
	})
	handle("GET /api/v1/prod/namespaces/{namespace}/tables", func(r *http.Request) map[string]any {
		some, next := page(names[r.PathValue("namespace")], r.FormValue("pageToken"))
		return map[string]any{"identifiers": some, "next-page-token": next}
	})
	handle("GET /api/v1/prod/namespaces/{namespace}/tables/{table}", func(r *http.Request) map[string]any {
		path := tables[r.PathValue("namespace")+"/"+r.PathValue("table")]
		content, _ := os.ReadFile(path)
		return map[string]any{"metadata-location": "file://" + path, "metadata": json.RawMessage(content)}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return "rest:" + server.URL + "/api"
}

func signedFor(r *http.Request, service string) bool {
	header := r.Header.Get("Authorization")
	return strings.HasPrefix(header, "AWS4-HMAC-SHA256 Credential=key/") && strings.Contains(header, "/eu-west-1/"+service+"/aws4_request")
}

func useAWSAt(t *testing.T, url string) {
	t.Setenv("AWS_ACCESS_KEY_ID", "key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ENDPOINT_URL", url)
}

func TestRESTCatalog(t *testing.T) {
	l := newLake(t)
	from := restServer(t, func(r *http.Request) bool {
		return r.Header.Get("Authorization") == "Bearer etl-hush" || signedFor(r, "s3tables")
	})
	useAWSAt(t, strings.TrimPrefix(from, "rest:"))
	source := func(pattern string, properties map[string]string) migrate.Iceberg {
		properties["warehouse"] = "prod"
		return migrate.Iceberg{Catalog: from, Tables: []string{pattern}, Properties: properties}
	}
	refusal := l.refusal(source("sales.*", map[string]string{"token": "wrong-hush"}), migrate.Options{}, "401")
	if strings.Contains(refusal.Error(), "hush") {
		t.Errorf("the token shows in %v", refusal)
	}
	l.refuses(source("sales.x", map[string]string{"token": "etl-hush"}), migrate.Options{}, `no table that matches "sales.x"`)
	l.bring(source("sales.a", map[string]string{"token": "etl-hush"}), migrate.Options{})
	l.bring(source("SALES.b*", map[string]string{"credential": "etl:hush"}), migrate.Options{})
	m, err := l.try(source("sales.*", map[string]string{"rest.sigv4-enabled": "true", "rest.signing-name": "s3tables"}), migrate.Options{})
	must(t, err)
	if len(m.Tables) != 3 || m.Tables[0].Status != migrate.UpToDate || m.Tables[2].Status != migrate.Imported {
		t.Errorf("%+v", m.Tables)
	}
	l.stock(func(db *laketest.DuckDB) { db.Expect(`FROM sales.a, sales."b c", sales_eu.c`, "1|2|3") })
}

func TestGlueCatalog(t *testing.T) {
	l := newLake(t)
	table := func(name, kind, location string) any {
		return map[string]any{"Name": name, "Parameters": map[string]string{"table_type": kind, "metadata_location": location}}
	}
	tables := map[string][]any{
		"sales": {table("hive", "", ""), table("a", "ICEBERG", catalogued(t, 1))},
		"web":   {table("b", "iceberg", catalogued(t, 2))},
	}
	unlisted := table("unlisted", "ICEBERG", catalogued(t, 3))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var input struct{ DatabaseName, NextToken, CatalogID string }
		if json.NewDecoder(r.Body).Decode(&input) != nil || !signedFor(r, "glue") || input.CatalogID != "" {
			http.Error(w, `{"__type": "AccessDeniedException", "Message": "no"}`, http.StatusBadRequest)
			return
		}
		answer := map[string]any{}
		switch r.Header.Get("X-Amz-Target") {
		case "AWSGlue.GetTable":
			answer["Table"] = unlisted
		case "AWSGlue.GetDatabases":
			answer["DatabaseList"], answer["NextToken"] = page([]map[string]string{{"Name": "sales"}, {"Name": "web"}}, input.NextToken)
		default:
			answer["TableList"], answer["NextToken"] = page(tables[input.DatabaseName], input.NextToken)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	defer server.Close()
	useAWSAt(t, server.URL)
	l.refuses(migrate.Iceberg{Catalog: "glue:123456789012"}, migrate.Options{}, "AccessDeniedException")
	l.bring(migrate.Iceberg{Catalog: "glue:"}, migrate.Options{})
	l.bring(migrate.Iceberg{Catalog: "glue:", Tables: []string{"web.unlisted"}}, migrate.Options{})
	l.stock(func(db *laketest.DuckDB) { db.Expect("FROM sales.a, web.b, web.unlisted", "1|2|3") })
}

func TestSQLCatalog(t *testing.T) {
	t.Parallel()
	l, file, postgres := newLake(t), t.TempDir()+"/catalog.db", laketest.Postgres(t)
	fill := func(table string, id int) string {
		return fmt.Sprintf(`CREATE TABLE iceberg_tables AS
			SELECT 'default' AS catalog_name, 'a.b' AS table_namespace, '%s' AS table_name, %s AS metadata_location`,
			table, laketest.Quote(catalogued(t, id)))
	}
	db := laketest.Plain(t, "sqlite_scanner")
	db.Exec("ATTACH " + laketest.Quote("sqlite:"+file) + " AS c; USE c; " + fill("lite", 1))
	db.Close()
	laketest.PostgresExec(t, postgres, fill("pg", 2))
	l.refuses(migrate.Iceberg{Catalog: "sql:sqlite:" + file + ".absent"}, migrate.Options{}, "no Iceberg SQL catalog")
	l.bring(migrate.Iceberg{Catalog: "sql:sqlite:///" + file}, migrate.Options{})
	_, address, _ := strings.Cut(postgres, ":")
	l.bring(migrate.Iceberg{Catalog: "sql:postgresql+psycopg2:" + address, Tables: []string{"a.b"}}, migrate.Options{})
	l.stock(func(db *laketest.DuckDB) { db.Expect("FROM a_b.lite, a_b.pg", "1|2") })
}
