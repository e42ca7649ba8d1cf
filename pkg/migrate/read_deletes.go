package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
)

// filesPerQuery bounds the size of a statement and of its result.
const filesPerQuery = 256

// deletedRows are positions in a file that are deleted for a part of its life.
type deletedRows struct {
	foreign.Life
	kind foreign.DeleteKind
	rows *roaring64.Bitmap
}

func (f *sourceFile) addDeleted(life foreign.Life, kind foreign.DeleteKind, rows *roaring64.Bitmap) {
	life = life.Within(f.Life)
	if life.Empty() {
		return
	}
	// A position past the end deletes nothing, and would falsify the lake's counts.
	if !rows.IsEmpty() && rows.Maximum() >= uint64(f.rows) {
		within := roaring64.New()
		within.AddRange(0, uint64(f.rows))
		rows = roaring64.And(rows, within)
	}
	f.deleted = append(f.deleted, deletedRows{life, kind, rows})
}

// positions scans a BIGINT[].
type positions struct{ *roaring64.Bitmap }

func (p *positions) Scan(value any) error {
	list, _ := value.([]any)
	p.Bitmap = roaring64.New()
	for _, item := range list {
		position, ok := item.(int64)
		if !ok {
			return fmt.Errorf("a deleted row's position is %v", item)
		}
		p.Add(uint64(position))
	}
	return nil
}

// resolveDeletes turns every kind of delete into deleted positions of the files.
func (j *tableJob) resolveDeletes(ctx context.Context, files []*sourceFile, deletes []*deleteFile) error {
	if len(deletes) == 0 || len(files) == 0 {
		return nil
	}
	j.progress("Reading the deletes of "+j.report.Name, 0, 0)
	byPath := map[string][]*sourceFile{}
	var paths []string
	for _, f := range files {
		byPath[f.Path] = append(byPath[f.Path], f)
		paths = append(paths, f.Path)
	}
	byKind := map[foreign.DeleteKind][]*deleteFile{}
	for _, d := range deletes {
		byKind[d.Kind] = append(byKind[d.Kind], d)
		paths = append(paths, d.Path)
	}
	if err := j.session.Reach(ctx, paths...); err != nil {
		return err
	}
	if err := j.readVectors(ctx, byKind[foreign.Vector], byPath); err != nil {
		return err
	}
	for some := range slices.Chunk(byKind[foreign.Positions], filesPerQuery) {
		if err := j.readPositions(ctx, some, byPath); err != nil {
			return err
		}
	}
	return j.readEqualities(ctx, byKind[foreign.Equality], files)
}

func (j *tableJob) readVectors(ctx context.Context, vectors []*deleteFile, byPath map[string][]*sourceFile) error {
	var mu sync.Mutex
	return foreign.Each(ctx, j.origin.Location, len(vectors), func(ctx context.Context, i int) error {
		d := vectors[i]
		targets := byPath[d.Target]
		if len(targets) == 0 {
			return nil
		}
		deleted, err := d.Load(ctx, targets[0].rows)
		if err != nil {
			return err
		}
		rows := roaring64.New()
		for _, position := range deleted {
			rows.Add(uint64(position))
		}
		mu.Lock()
		defer mu.Unlock()
		deleteByPosition(d, targets, rows)
		return nil
	})
}

func deleteByPosition(d *deleteFile, files []*sourceFile, rows *roaring64.Bitmap) {
	for _, f := range files {
		if f.Sequence <= d.Sequence {
			f.addDeleted(d.Life, d.Kind, rows)
		}
	}
}

func (j *tableJob) readPositions(ctx context.Context, deletes []*deleteFile, byPath map[string][]*sourceFile) error {
	paths := make([]string, len(deletes))
	for i, d := range deletes {
		paths[i] = d.Path
	}
	// Grouping by the high bits keeps each list short.
	query := `SELECT file_index, file_path, list(pos::BIGINT ORDER BY pos) FROM ` +
		datafile.ReadParquet(paths, ", union_by_name = true, binary_as_string = true") + ` GROUP BY file_index, file_path, pos >> 20`
	var unplaced error
	err := j.session.Conn().Select(ctx, query, func(row engine.Row) error {
		var index int
		var stated string
		var rows positions
		if err := row.Scan(&index, &stated, &rows); err != nil {
			return err
		}
		target, err := j.source.Locate(stated)
		unplaced = cmp.Or(unplaced, err)
		deleteByPosition(deletes[index], byPath[target], rows.Bitmap)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		return problem.New("cannot read its position delete files: %v", err).Because(err).
			Hint("restore them, or rewrite the table's data files in the source")
	}
	return cmp.Or(err, unplaced)
}

// deletedAt is the positions that are deleted at a step.
func (f *sourceFile) deletedAt(step int) *roaring64.Bitmap {
	hasVector := slices.ContainsFunc(f.deleted, func(d deletedRows) bool { return d.kind == foreign.Vector && d.Covers(step) })
	rows := roaring64.New()
	for _, d := range f.deleted {
		if d.Covers(step) && (!hasVector || d.kind != foreign.Positions) {
			rows.Or(d.rows)
		}
	}
	return rows
}

// entries follows the file's deletes through its life. DuckLake cannot undo a
// delete, so where rows come back the file ends and starts again.
// It does the same where the table gains a column that the file already holds, since
// compaction keeps only the columns that a file began with. gains has those, by step.
func (f *sourceFile) entries(gains map[int][]int64) []*fileEntry {
	start := func(step int) *fileEntry {
		e := &fileEntry{Life: foreign.Life{Begin: step, End: f.End}, file: f, key: f.Key, partition: f.Partition}
		e.data.File = f.inCatalog()
		e.data.Stats, e.data.PartitionValues = f.stats, f.PartitionValues
		return e
	}
	entries := []*fileEntry{start(f.Begin)}
	beginning, recount := map[int][]deletedRows{}, map[int]bool{}
	for _, d := range f.deleted {
		beginning[d.Begin] = append(beginning[d.Begin], d)
		if d.End != f.End {
			recount[d.End] = true
		}
	}
	hasVectors := slices.ContainsFunc(f.deleted, func(d deletedRows) bool { return d.kind == foreign.Vector })
	before := roaring64.New()
	steps := slices.AppendSeq(slices.Collect(maps.Keys(beginning)), maps.Keys(recount))
	restart := map[int]bool{}
	for step, ids := range gains {
		if step > f.Begin && step < f.End && f.storesAny(ids) {
			restart[step] = true
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	for _, step := range slices.Compact(steps) {
		now := before.Clone()
		for _, d := range beginning[step] {
			now.Or(d.rows)
		}
		if hasVectors || recount[step] {
			now = f.deletedAt(step)
		}
		rowsComeBack := before.AndCardinality(now) != before.GetCardinality()
		if rowsComeBack || restart[step] {
			entries[len(entries)-1].End = step
			entries = append(entries, start(step))
			before = roaring64.New()
		}
		if fresh := roaring64.AndNot(now, before); !fresh.IsEmpty() {
			last := entries[len(entries)-1]
			last.deletes = append(last.deletes, deleteBatch{step: step, rows: fresh})
		}
		before = now
	}
	f.deleted = nil
	return entries
}

// readEarlierDeletes returns what earlier runs deleted from each live file.
func (j *tableJob) readEarlierDeletes(ctx context.Context) (map[int64][]deleteBatch, error) {
	earlier := map[int64][]deleteBatch{}
	if j.source.Additive || len(j.existing.deletes) == 0 {
		return earlier, nil
	}
	if err := j.session.Reach(ctx); err != nil {
		return nil, err
	}
	const table = "temp.main.earlier_deletes"
	conn := j.session.Conn()
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+table+" ("+datafile.DeleteColumns+")"); err != nil {
		return nil, err
	}
	if err := datafile.New(conn, j.session.Storage).ReadDeletes(ctx, table, slices.Collect(maps.Values(j.existing.deletes))); err != nil {
		return nil, err
	}
	query := fmt.Sprintf("SELECT %s, %s, list(%s ORDER BY %[3]s) FROM %s GROUP BY ALL ORDER BY 1, 2",
		datafile.FileID, datafile.Deleted, datafile.Position, table)
	err := conn.Select(ctx, query, func(row engine.Row) error {
		var file, snapshot int64
		var rows positions
		err := row.Scan(&file, &snapshot, &rows)
		earlier[file] = append(earlier[file], deleteBatch{snapshot: catalog.Some(snapshot), rows: rows.Bitmap})
		return err
	})
	if err != nil {
		return nil, err
	}
	return earlier, conn.Exec(ctx, "DROP TABLE "+table)
}
