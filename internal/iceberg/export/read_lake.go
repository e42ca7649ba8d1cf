package export

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/iceberg/translate"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// exporter is the work for one table.
type exporter struct {
	*plan
	report   Table
	err      error // why it has failed
	table    catalog.Table
	to, lake string // the export's folder, and the lake's id
	// namesakes are the other tables whose names give the same location.
	namesakes []int64

	reading  *translate.Reading
	shape    *translate.Shape
	files    []*translate.File
	previous *previousExport
}

func (x *exporter) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(x.report.Notes, note) {
		x.report.Notes = append(x.report.Notes, note)
	}
}

func (x *exporter) prepare(ctx context.Context) (err error) {
	data, location := storage.Canonical(x.session.DataPath()), storage.Canonical(x.report.Location)
	if storage.Within(data, location) || storage.Within(location, data) {
		return problem.Usage("%s overlaps the lake's data path, where one format's cleanup would delete the other's files",
			x.report.Location).Hint("choose a folder outside it with --to")
	}
	if err := x.session.Catalog.Read(ctx, func(tx *catalog.Tx) error { return x.readCatalog(ctx, tx) }); err != nil {
		return err
	}
	encrypted := x.session.Catalog.Settings.Encrypted || x.reading.HasEncryptedFiles()
	if encrypted && !x.options.Decrypt {
		return problem.New("the table is encrypted, and an export would write its rows in the clear").Hint("pass --decrypt to allow that")
	}
	x.shape = x.reading.Present
	x.report.Notes = slices.Clone(x.shape.Notes)
	if x.previous, err = x.readPrevious(ctx); err != nil {
		return err
	}
	if err := x.findFiles(ctx); err != nil {
		return err
	}
	x.summarise()
	return nil
}

func (x *exporter) readCatalog(ctx context.Context, tx *catalog.Tx) error {
	horizons, err := tx.Snapshots().Horizons(ctx)
	if err != nil {
		return err
	}
	if err := horizons[x.table.ID].Refusal(x.snapshot); err != nil {
		return err
	}
	if x.lake, err = tx.Lake().ID(ctx); err != nil {
		return err
	}
	if err := x.findNamesakes(ctx, tx); err != nil {
		return err
	}
	x.reading, err = translate.New(x.table.ID, translate.Rules{}).Read(ctx, x.session, tx, x.snapshot, x.snapshot)
	return err
}

func (x *exporter) findNamesakes(ctx context.Context, tx *catalog.Tx) error {
	tables, err := tx.Tables().At(ctx, x.snapshot)
	x.namesakes = nil
	for _, t := range tables {
		if t.ID != x.table.ID && locationOf(x.to, t.Schema, t.Name) == x.report.Location {
			x.namesakes = append(x.namesakes, t.ID)
		}
	}
	return err
}

func (x *exporter) findFiles(ctx context.Context) error {
	for _, group := range x.reading.Groups() {
		files, _, err := x.reading.Files(ctx, group, x.shape, x.snapshot)
		if err != nil {
			return err
		}
		x.files = append(x.files, files...)
	}
	inlined, err := x.reading.Inlined(ctx, x.shape, x.snapshot)
	x.files = append(x.files, inlined...)
	for _, f := range x.files {
		switch f.Obstacle.Kind {
		case translate.None:
		case translate.Inlined:
			x.note("rows that are inlined in the catalog are written to a file of the export's own")
		case translate.Encrypted:
			x.note("encrypted files are copied in the clear")
		case translate.Mapped:
			x.note("files that are read by name, and not by field id, are copied")
		case translate.Misread:
			x.note("files are copied in which Iceberg would not read %q as the lake does", f.Obstacle.Column)
		}
	}
	return err
}

func (x *exporter) summarise() {
	r := &x.report
	r.Status, r.Files = "exported", len(x.files)
	var keys []string
	for _, f := range x.files {
		r.Rows += f.Source.Rows - f.Deleted
		if _, known := x.previous.Files[f.Key]; !known && f.IsCopied() {
			r.CopiedFiles++
		}
		keys = append(keys, f.Key)
		if f.DeleteKey == "" {
			continue
		}
		if _, known := x.previous.Files[f.DeleteKey]; !known {
			r.DeleteFiles++
		}
		keys = append(keys, f.DeleteKey)
	}
	version := x.previous.version + 1
	if x.previous.Definition == x.shape.Definition() && len(keys) == len(x.previous.Files) &&
		!slices.ContainsFunc(keys, func(key string) bool { return x.previous.Files[key].Path == "" }) {
		r.Status, version = "up_to_date", x.previous.version
	}
	r.Metadata = fmt.Sprintf("%s/metadata/v%d.metadata.json", r.Location, version)
}
