package export

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/iceberg/translate"
	"github.com/lakectl/lakectl/internal/problem"
)

// exportVersion returns the number of a metadata file that is named as the export names its own.
func exportVersion(file string) (version int, ok bool) {
	_, err := fmt.Sscanf(path.Base(file), "v%d.metadata.json", &version)
	return version, err == nil
}

// wroteAll reports whether a table and all its snapshots are exports from this lake.
func (x *exporter) wroteAll(meta *metadata.Table) bool {
	lake, _, _ := strings.Cut(ownerOf(meta), "/")
	ofOthers := func(s metadata.Snapshot) bool { return s.Summary.Get(translate.SnapshotProperty) == "" }
	return lake == x.lake && !slices.ContainsFunc(meta.Snapshots, ofOthers)
}

func ownerOf(meta *metadata.Table) string {
	return catalog.CanonicalID(meta.Properties.Get(ownerProperty))
}

// owner names the lake and one of its tables in an export's properties.
func (x *exporter) owner(table int64) string { return fmt.Sprint(x.lake, "/", table) }

func (x *exporter) errTaken() error {
	return problem.New("%s holds a table that is not lakectl's export of this one, or that others have written to", x.report.Location).
		Hint("choose another folder with --to")
}

// newestMetadata returns the folder's newest metadata file of the export's own,
// and the newest that a catalog or another writer has put there.
func (x *exporter) newestMetadata(ctx context.Context) (own, other string, _ error) {
	newest := 0
	for object, err := range x.session.Storage.List(ctx, x.report.Location+"/metadata/") {
		if err != nil {
			return "", "", err
		}
		switch version, ours := exportVersion(object.Path); {
		case !metadata.FileName.MatchString(path.Base(object.Path)):
		case !ours:
			other = max(other, object.Path)
		case version > newest:
			own, newest = object.Path, version
		}
	}
	return own, other, nil
}

func (x *exporter) readPrevious(ctx context.Context) (*previousExport, error) {
	file, other, err := x.newestMetadata(ctx)
	if err != nil {
		return nil, err
	}
	if other != "" {
		meta, err := metadata.Read(ctx, x.session.Storage, other)
		if err != nil {
			return nil, err
		}
		if file == "" || !x.wroteAll(meta) {
			return nil, x.errTaken()
		}
	}
	previous := &previousExport{}
	if file == "" {
		return previous, nil
	}
	previous.version, _ = exportVersion(file)
	meta, err := metadata.Read(ctx, x.session.Storage, file)
	if err != nil {
		return nil, err
	}
	owner := ownerOf(meta)
	ofNamesake := slices.ContainsFunc(x.namesakes, func(table int64) bool { return x.owner(table) == owner })
	if !x.wroteAll(meta) || ofNamesake {
		return nil, x.errTaken()
	}
	if err := json.Unmarshal(meta.Text, &previous.meta); err != nil {
		return nil, metadata.Corrupt(file, "%v", err)
	}
	replaced := owner != x.owner(x.table.ID)
	if name := x.reusedID(previous.meta.Schemas, replaced); name != "" {
		x.note("the export starts again as a new Iceberg table, "+
			"since Iceberg cannot turn the column that had the field id of %q into it", name)
		return &previousExport{version: previous.version}, nil
	}
	if replaced || meta.Location != x.report.Location { // then every file is added afresh
		return previous, nil
	}
	text, err := foreign.ReadFile(ctx, x.session.Storage, x.sidecar(previous.meta.SnapshotID))
	if failure.Of(err) == failure.NotFound {
		return previous, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, previous); err != nil {
		return nil, fmt.Errorf("read %s: %w", x.sidecar(previous.meta.SnapshotID), err)
	}
	return previous, nil
}

// reusedID names a field whose id an earlier schema gives to one that Iceberg cannot evolve into it.
// A table that was replaced numbers its columns anew, so there a field of another name is another field.
func (x *exporter) reusedID(earlier []*ice.Schema, replaced bool) string {
	for _, c := range catalog.Flatten(x.shape.Stored) {
		id := int(c.ID)
		is, _ := x.shape.Schema.FindFieldByID(id)
		name, _ := x.shape.Schema.FindColumnName(id)
		for _, old := range earlier {
			was, had := old.FindFieldByID(id)
			oldName, _ := old.FindColumnName(id)
			otherField := replaced && oldName != name
			// An export of an earlier snapshot takes a type back.
			if had && (otherField || !translate.Evolves(was.Type, is.Type) && !translate.Evolves(is.Type, was.Type)) {
				return name
			}
		}
	}
	return ""
}

// writeHint points readers of the folder at the newest metadata file. Some go by the hint alone.
func (x *exporter) writeHint(ctx context.Context) error {
	version, _ := exportVersion(x.report.Metadata)
	text, err := metadata.VersionHint(ctx, x.session.Storage, x.report.Location+"/")
	if err != nil {
		return err
	}
	hinted, _ := strconv.Atoi(text) // anything else is replaced
	if hinted > version {
		_, err := x.session.Storage.Stat(ctx, fmt.Sprintf("%s/metadata/v%d.metadata.json", x.report.Location, hinted))
		if failure.Of(err) != failure.NotFound { // a later export has overtaken this one
			return err
		}
	}
	if hinted == version {
		return nil
	}
	return x.put(ctx, x.report.Location+"/metadata/version-hint.text", []byte(strconv.Itoa(version)))
}
