package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/iceberg/translate"
)

// handler answers a request from a view that is newer than the request.
type handler func(w http.ResponseWriter, r *http.Request, v *view) error

func (s *Server) routes() http.Handler {
	const namespaces = "/v1/{prefix}/namespaces"
	mux := http.NewServeMux()
	var endpoints []string
	for endpoint, handle := range map[string]handler{
		"GET " + namespaces:                                  listNamespaces,
		"GET " + namespaces + "/{namespace}":                 loadNamespace,
		"HEAD " + namespaces + "/{namespace}":                namespaceExists,
		"GET " + namespaces + "/{namespace}/tables":          listTables,
		"GET " + namespaces + "/{namespace}/tables/{table}":  s.loadTable,
		"HEAD " + namespaces + "/{namespace}/tables/{table}": tableExists,
	} {
		endpoints = append(endpoints, endpoint)
		mux.HandleFunc(strings.Replace(endpoint, "/{prefix}", "", 1), s.withView(handle))
	}
	slices.Sort(endpoints)
	mux.HandleFunc("GET /v1/config", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusOK, record{"defaults": record{}, "overrides": record{}, "endpoints": endpoints})
	})
	// Clients that are older than the list of endpoints report each scan, and log a failure.
	mux.HandleFunc("POST /v1/namespaces/{namespace}/tables/{table}/metrics", func(w http.ResponseWriter, _ *http.Request) {
		send(w, http.StatusNoContent, nil)
	})
	mux.HandleFunc("/", refuseOther)
	return s.guard(mux)
}

// guard lets a request pass if it has the token and is not too large.
func (s *Server) guard(next http.Handler) http.Handler {
	// Digests have one length, so that the comparison does not tell the token's.
	want := sha256.Sum256([]byte(s.Token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(token))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.Header().Set("Connection", "close")
			refuse(http.StatusUnauthorized, "NotAuthorizedException", "the token is missing or wrong").send(w)
			return
		}
		if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, mostBodyBytes)); err != nil {
			badRequest("the request is larger than %d bytes, or took longer than %s to arrive", mostBodyBytes, requestTime).send(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func refuseOther(w http.ResponseWriter, r *http.Request) {
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case !isRead && !strings.HasSuffix(r.URL.Path, "/plan"):
		refuse(http.StatusForbidden, "NotAuthorizedException", "this catalog is read-only; write to the lake through DuckLake").send(w)
	case strings.Contains(r.URL.Path, "/views/"): // Engines ask whether a name is a view's.
		refuse(http.StatusNotFound, "NoSuchViewException", "this catalog shows no views").send(w)
	default:
		refuse(http.StatusNotAcceptable, "UnsupportedOperationException", "no such endpoint; /v1/config lists them").send(w)
	}
}

func (s *Server) withView(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), longestWait)
		defer cancel()
		v, err := s.lookout.look(ctx, s.life)
		if err == nil {
			err = handle(w, r.WithContext(ctx), v)
		}
		if err != nil {
			s.explain(ctx, r, err).send(w)
		}
	}
}

// explain keeps the causes of failures for the server's own log, since they may tell of the catalog's database.
func (s *Server) explain(ctx context.Context, r *http.Request, err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if ctx.Err() != nil {
		return refuse(http.StatusServiceUnavailable, "SlowDownException", "the answer is not ready yet, and the work goes on; ask again")
	}
	s.warn("cannot answer "+r.Method+" "+r.URL.EscapedPath(), err)
	return refuse(http.StatusServiceUnavailable, "ServiceUnavailableException", "the lake cannot be read now; the server's log says why")
}

// separator joins the parts of a namespace.
const separator = "\x1f"

// spellings are what a part of a path may mean. Some clients write a space as a plus.
func spellings(text string) []string { return []string{text, strings.ReplaceAll(text, "+", " ")} }

// namespace finds one in any case, as the lake does.
func (v *view) namespace(text string) (catalog.SchemaPath, error) {
	for _, spelling := range spellings(text) {
		if at := slices.IndexFunc(v.namespaces, catalog.SchemaOf(strings.Split(spelling, separator)...).Same); at >= 0 {
			return v.namespaces[at], nil
		}
	}
	name := catalog.DisplayName(strings.Split(text, separator)...)
	return "", refuse(http.StatusNotFound, "NoSuchNamespaceException", "no namespace %s is served", name)
}

func (v *view) table(r *http.Request) (catalog.Table, error) {
	namespace, err := v.namespace(r.PathValue("namespace"))
	for _, name := range spellings(r.PathValue("table")) {
		at := slices.IndexFunc(v.tables, func(t catalog.Table) bool { return t.Schema == namespace && engine.SameName(t.Name, name) })
		if err == nil && at >= 0 {
			return v.tables[at], nil
		}
	}
	name := append(strings.Split(r.PathValue("namespace"), separator), r.PathValue("table"))
	return catalog.Table{}, noSuchTable(catalog.DisplayName(name...))
}

func listNamespaces(w http.ResponseWriter, r *http.Request, v *view) (err error) {
	var parent catalog.SchemaPath
	if name := r.URL.Query().Get("parent"); name != "" {
		if parent, err = v.namespace(name); err != nil {
			return err
		}
	}
	children := [][]string{}
	for _, namespace := range v.namespaces {
		if above, _ := namespace.Split(); above == parent {
			children = append(children, namespace.Parts())
		}
	}
	sendJSON(w, http.StatusOK, record{"namespaces": children})
	return nil
}

func loadNamespace(w http.ResponseWriter, r *http.Request, v *view) error {
	namespace, err := v.namespace(r.PathValue("namespace"))
	if err == nil {
		sendJSON(w, http.StatusOK, record{"namespace": namespace.Parts(), "properties": record{}})
	}
	return err
}

func namespaceExists(w http.ResponseWriter, r *http.Request, v *view) error {
	_, err := v.namespace(r.PathValue("namespace"))
	if err == nil {
		send(w, http.StatusNoContent, nil)
	}
	return err
}

func listTables(w http.ResponseWriter, r *http.Request, v *view) error {
	namespace, err := v.namespace(r.PathValue("namespace"))
	if err != nil {
		return err
	}
	identifiers := []record{}
	for _, table := range v.tables {
		if table.Schema == namespace {
			identifiers = append(identifiers, record{"namespace": namespace.Parts(), "name": table.Name})
		}
	}
	sendJSON(w, http.StatusOK, record{"identifiers": identifiers})
	return nil
}

func tableExists(w http.ResponseWriter, r *http.Request, v *view) error {
	_, err := v.table(r)
	if err == nil {
		send(w, http.StatusNoContent, nil)
	}
	return err
}

func (s *Server) loadTable(w http.ResponseWriter, r *http.Request, v *view) error {
	wanted := r.URL.Query().Get("snapshots")
	if !slices.Contains([]string{"", "all", "refs"}, wanted) {
		return badRequest("snapshots is either all or refs")
	}
	table, err := v.table(r)
	if err != nil {
		return err
	}
	answer, err := s.table(table.ID).load(r.Context(), v, table.String())
	switch {
	case errors.Is(err, errDropped):
		return noSuchTable(table.String())
	case errors.Is(err, translate.ErrInexpressible):
		return badRequest("%s is not served: %s", table, withHint(err))
	case err != nil:
		return err
	}
	chosen := answer.all
	if wanted == "refs" {
		chosen = answer.refs
	}
	w.Header().Set("ETag", chosen.etag)
	if strings.Contains(r.Header.Get("If-None-Match"), chosen.etag) {
		send(w, http.StatusNotModified, nil)
	} else {
		send(w, http.StatusOK, chosen.json)
	}
	return nil
}
