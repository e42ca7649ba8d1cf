package migrate

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// Staged files are named as the lake's own, so that those of a killed run are orphans that cleanup takes.
func newFileName() string { return "ducklake-" + uuid.Must(uuid.NewV7()).String() + ".parquet" }

// stageData writes the data files that the lake is to own.
func (j *tableJob) stageData(ctx context.Context) error {
	var copies []fileCopy
	var rewrites []*fileEntry
	for _, e := range j.entries {
		switch e.transfer {
		case copied:
			copies = append(copies, fileCopy{file: e.data, path: j.table.Dir + j.partitionFolder(e) + newFileName()})
			e.data.Path = copies[len(copies)-1].path
		case rewritten:
			rewrites = append(rewrites, e)
		case inPlace:
		}
	}
	if err := j.copyFiles(ctx, copies); err != nil {
		return err
	}
	if err := j.copyFiles(ctx, j.adopted); err != nil {
		return err
	}
	if err := j.storeFolderValues(ctx); err != nil {
		return err
	}
	return j.eachEntry(ctx, "Rewriting files of ", rewrites, j.rewrite)
}

// partitionFolder is where the extension would put the file, or "" if the table is not partitioned as the file is.
func (j *tableJob) partitionFolder(e *fileEntry) string {
	d := j.steps[e.Begin].definition
	partitioner, err := datafile.NewPartitioner(catalog.Partitioning{Keys: e.partition}, d.Columns)
	if err != nil || !slices.Equal(d.Partition, e.partition) {
		return ""
	}
	const longestName = 250
	folder := partitioner.Folder(e.data.PartitionValues)
	if slices.ContainsFunc(strings.Split(folder, "/"), func(name string) bool { return len(name) > longestName }) {
		return ""
	}
	return folder
}

// eachEntry calls work for each entry, on a few connections at once.
func (j *tableJob) eachEntry(
	ctx context.Context, label string, entries []*fileEntry, work func(context.Context, *datafile.Files, *fileEntry) error,
) error {
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = e.file.Path
	}
	return j.eachFile(ctx, label, paths, func(ctx context.Context, files *datafile.Files, i int) error {
		return work(ctx, files, entries[i])
	})
}

// eachFile calls work with the index of each path, on a few connections at once.
func (j *tableJob) eachFile(
	ctx context.Context, label string, paths []string, work func(context.Context, *datafile.Files, int) error,
) error {
	if len(paths) == 0 {
		return nil
	}
	if err := j.session.Reach(ctx, paths...); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(len(paths), max(4, runtime.GOMAXPROCS(0)/2)) {
		group.Go(func() error {
			conn, err := j.session.Engine.Connect(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			files := datafile.New(conn, j.session.Storage)
			defer files.Close()
			for {
				i := int(next.Add(1)) - 1
				if i >= len(paths) {
					return nil
				}
				j.progress(label+j.report.Name, i, len(paths))
				if err := work(ctx, files, i); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// target leaves out the lake's Parquet options, one of which gives up the order of rows that deletes rely on.
func (j *tableJob) target(folder string) datafile.Target {
	return datafile.Target{Dir: j.table.Dir + folder, Encrypted: j.session.Catalog.Settings.Encrypted}
}

// query selects the file's rows with all its columns, as package datafile names them.
func (f *sourceFile) query() string {
	if f.Query != "" {
		return f.Query
	}
	values := make([]string, len(f.columns))
	for i, column := range foreign.ToCatalog(f.columns) {
		value, stored := f.binding.Values[column.ID]
		if !stored {
			value = absentValue(f.File, f.columns[i])
		}
		values[i] = value + " AS " + datafile.Name(column)
	}
	return "SELECT " + strings.Join(values, ", ") + " FROM " + f.binding.From([]string{f.Path})
}

func (j *tableJob) rewrite(ctx context.Context, files *datafile.Files, e *fileEntry) error {
	content := datafile.Content{Columns: binding.DistinctNames(foreign.ToCatalog(e.file.columns)), From: "(" + e.file.query() + ")"}
	folder := j.partitionFolder(e)
	if j.session.Catalog.Settings.Encrypted { // a folder's name would give values away
		folder = ""
	}
	written, err := files.WriteExact(ctx, j.target(folder), content)
	if err != nil {
		return fmt.Errorf("rewrite %s: %w", e.file.Path, err)
	}
	if written.Rows != e.data.Rows {
		return errMiscounted(e.file.Path, written.Rows, e.data.Rows)
	}
	e.data.File, e.data.Stats = written.File, written.Stats
	return nil
}

// namesSnapshots reports whether the entry's delete file must say which snapshot deleted each row.
func (e *fileEntry) namesSnapshots() bool { return e.hasNewDeletes() && len(e.deletes) > 1 }

// stageDeletes writes the delete files that name snapshots, whose ids must be predicted, or else the others.
func (j *tableJob) stageDeletes(ctx context.Context, naming bool) error {
	entries := slices.DeleteFunc(slices.Clone(j.entries), func(e *fileEntry) bool {
		return !e.hasNewDeletes() || e.namesSnapshots() != naming
	})
	return j.eachEntry(ctx, "Writing deletes of ", entries, func(ctx context.Context, files *datafile.Files, e *fileEntry) (err error) {
		selects := make([]string, len(e.deletes))
		for i, batch := range e.deletes {
			selects[i] = fmt.Sprintf("SELECT unnest('%s'::BIGINT[]) AS %s, %d AS %s",
				listOf(batch.rows), datafile.Position, j.snapshotOf(batch), datafile.Deleted)
		}
		write := files.WritePositions
		if naming {
			write = files.WriteDeletes
		}
		e.deleteFile, err = write(ctx, j.target(""), e.data, "("+unionAll(selects)+")")
		return err
	})
}

// unionAll builds a balanced tree, since DuckDB limits how deep a chain may be.
func unionAll(selects []string) string {
	if len(selects) == 1 {
		return selects[0]
	}
	return "(" + unionAll(selects[:len(selects)/2]) + ") UNION ALL (" + unionAll(selects[len(selects)/2:]) + ")"
}

func (j *tableJob) snapshotOf(batch deleteBatch) int64 {
	if batch.snapshot.Valid {
		return batch.snapshot.V
	}
	return j.steps[batch.step].snapshot
}

func listOf(rows *roaring64.Bitmap) []byte {
	text := []byte{'['}
	for each := rows.Iterator(); each.HasNext(); {
		text = append(strconv.AppendUint(text, each.Next(), 10), ',')
	}
	return append(text[:len(text)-1], ']')
}
