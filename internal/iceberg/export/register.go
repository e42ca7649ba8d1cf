package export

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/iceberg/catalogs"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// registration puts an export in a REST catalog. It never drops a table there,
// which would lose its grants, and never takes the place of another.
type registration struct {
	*exporter
	catalog   *catalogs.REST
	namespace []string
}

// register makes a REST catalog show the export's newest snapshot.
func (x *exporter) register(ctx context.Context) error {
	c, err := catalogs.ConnectREST(ctx, x.session.Storage, strings.TrimPrefix(x.options.Register, "rest:"), x.options.Properties)
	if err != nil {
		return err
	}
	r := registration{x, c, x.table.Schema.Parts()}
	location, registered, err := r.load(ctx)
	switch {
	case catalogs.StatusOf(err) == http.StatusNotFound:
		err = r.create(ctx)
	case err != nil:
		return err
	case r.shows(registered):
		return nil
	case !r.isOurs(location, registered):
		return problem.New("the catalog has another table of this name, or one that others have written to").
			Hint("drop or rename it there, and run again")
	default:
		err = r.update(ctx, location, registered)
	}
	if err == nil {
		return nil
	}
	// The answer may have been lost, and not the request.
	if _, registered, again := r.load(ctx); again == nil && r.shows(registered) {
		return nil
	}
	return err
}

func (r registration) load(ctx context.Context) (location string, registered *metadata.Table, _ error) {
	location, content, err := r.catalog.Load(ctx, r.namespace, r.table.Name)
	if err != nil {
		return "", nil, err
	}
	registered, err = metadata.Parse(location, content)
	return location, registered, err
}

func (r registration) shows(registered *metadata.Table) bool {
	ours := r.previous.meta
	return registered.UUID == ours.UUID && registered.SnapshotID != nil && *registered.SnapshotID == ours.SnapshotID
}

// isOurs reports whether the catalog's table is an earlier state of this export, or one that it has replaced in its folder.
func (r registration) isOurs(location string, registered *metadata.Table) bool {
	inOurFolder := metadata.NormalPath(storage.Parent(location)) == metadata.NormalPath(r.report.Location+"/metadata/")
	return r.wroteAll(registered) && (registered.UUID == r.previous.meta.UUID || inOurFolder)
}

func (r registration) create(ctx context.Context) error {
	for depth := range r.namespace { // some catalogs want a namespace's parent to exist
		err := r.catalog.CreateNamespace(ctx, r.namespace[:depth+1])
		// A client that may not create namespaces may still register a table in one that exists.
		if status := catalogs.StatusOf(err); err != nil && status != http.StatusConflict && status != http.StatusForbidden {
			return err
		}
	}
	return r.catalog.Register(ctx, r.namespace, r.table.Name, r.report.Metadata, false)
}

// update registers the new metadata file over the old. A catalog that cannot, or that keeps metadata files of its own, gets a commit.
func (r registration) update(ctx context.Context, location string, registered *metadata.Table) error {
	sameTable := registered.UUID == r.previous.meta.UUID
	if _, ourFile := exportVersion(location); sameTable && !ourFile {
		return r.commit(ctx, registered)
	}
	err := r.catalog.Register(ctx, r.namespace, r.table.Name, r.report.Metadata, true)
	switch status := catalogs.StatusOf(err); {
	case !slices.Contains([]int{http.StatusConflict, http.StatusBadRequest, http.StatusNotAcceptable}, status):
		return err
	case sameTable:
		return r.commit(ctx, registered)
	}
	return problem.New("the export is a new Iceberg table, and the catalog does not put it in the place of the old one: %v", err).
		Because(err).
		Hint("drop the table there without purging it, and run again")
}

// commit sends what the catalog's table lacks. The catalog numbers schemas and specs in turn, as the export does.
func (r registration) commit(ctx context.Context, registered *metadata.Table) error {
	ours := r.previous.meta
	newest := ours.Snapshots[len(ours.Snapshots)-1]
	if ours.NextRowID != nil {
		newest.FirstRowID, newest.AddedRows = ours.NextRowID, new(int64(0))
	}
	var updates []record
	if registered.FormatVersion < ours.FormatVersion {
		updates = append(updates, record{"action": "upgrade-format-version", "format-version": ours.FormatVersion})
	}
	for _, s := range ours.Schemas {
		if !slices.ContainsFunc(registered.Schemas, func(known metadata.Schema) bool { return known.ID == s.ID }) {
			updates = append(updates, record{"action": "add-schema", "schema": s, "last-column-id": ours.LastColumnID})
		}
	}
	updates = append(updates, record{"action": "set-current-schema", "schema-id": ours.SchemaID})
	for _, s := range ours.Specs {
		if !slices.ContainsFunc(registered.Specs, func(known metadata.Spec) bool { return known.ID == s.ID() }) {
			updates = append(updates, record{"action": "add-spec", "spec": s})
		}
	}
	updates = append(updates,
		record{"action": "set-default-spec", "spec-id": ours.SpecID},
		record{"action": "add-snapshot", "snapshot": newest},
		record{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": ours.SnapshotID},
		record{"action": "set-properties", "updates": ours.Properties})
	requirements := []record{
		{"type": "assert-table-uuid", "uuid": ours.UUID},
		{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": registered.SnapshotID},
	}
	return r.catalog.Commit(ctx, r.namespace, r.table.Name, requirements, updates)
}
