package write

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
)

// Tools are what all readers and writers of a run share.
type Tools struct {
	Catalog *catalog.Catalog
	Conn    *engine.Conn
	Files   *datafile.Files
}

// Opener returns tools that can reach the lake's files, and any other paths given. Scans that were made before end.
type Opener func(ctx context.Context, paths ...string) (Tools, error)

// PathsOf returns those of data files and their delete files.
func PathsOf(files []catalog.FileState) (paths []string) {
	for _, file := range files {
		paths = append(paths, file.Path)
		for _, deletes := range file.Deletes {
			paths = append(paths, deletes.Path)
		}
	}
	return paths
}

// EachScan calls use with FROM items that together have a source's rows. Each lasts only for that call, and belongs left of a join.
func (t Tools) EachScan(ctx context.Context, source datafile.Source, use func(scan string) error) error {
	for rest := source.Files; len(rest) > 0; {
		// A scan tells its files apart by their paths, and a table may name one twice.
		count := 1
		for count < min(len(rest), datafile.FilesPerScan) &&
			!slices.ContainsFunc(rest[:count], func(f catalog.DataFile) bool { return f.Path == rest[count].Path }) {
			count++
		}
		source.Files, rest = rest[:count], rest[count:]
		scan, err := t.Files.Scan(ctx, source)
		if err != nil {
			return err
		}
		if err := guard.JoinAsWritten(ctx, t.Conn.Engine(), func() error { return use(scan) }); err != nil {
			return err
		}
		t.Files.Reset()
	}
	return nil
}

// OnEveryRow spells a condition on a scan so that DuckDB cannot skip rows by it, as Bloom filters and promoted types make it do wrongly.
func OnEveryRow(condition string) string {
	return "CASE WHEN " + condition + " THEN " + datafile.Position + " END IS NOT NULL"
}
