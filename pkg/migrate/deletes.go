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

// marks are rows of a file that are deleted for a part of its life.
type marks struct {
	foreign.Life
	kind foreign.DeleteKind
	rows *roaring64.Bitmap
}

func (f *sourceFile) mark(life foreign.Life, kind foreign.DeleteKind, rows *roaring64.Bitmap) {
	// A position past the end deletes nothing, and would falsify the lake's counts.
	if life = life.Within(f.Life); !life.Empty() {
		if !rows.IsEmpty() && rows.Maximum() >= uint64(f.rows) {
			within := roaring64.New()
			within.AddRange(0, uint64(f.rows))
			rows = roaring64.And(rows, within)
		}
		f.marks = append(f.marks, marks{life, kind, rows})
	}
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

// resolveDeletes turns every kind of delete into marks on the files.
func (j *job) resolveDeletes(ctx context.Context, files []*sourceFile, deletes []*deleteFile) error {
	if len(deletes) == 0 || len(files) == 0 {
		return nil
	}
	j.progress("Reading the deletes of "+j.report.Name, 0, 0)
	byPath := map[string][]*sourceFile{}
	var paths []string
	for _, f := range files {
		byPath[f.Path], paths = append(byPath[f.Path], f), append(paths, f.Path)
	}
	byKind := map[foreign.DeleteKind][]*deleteFile{}
	for _, d := range deletes {
		byKind[d.Kind], paths = append(byKind[d.Kind], d), append(paths, d.Path)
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

func (j *job) readVectors(ctx context.Context, vectors []*deleteFile, byPath map[string][]*sourceFile) error {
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
		markByPosition(d, targets, rows)
		return nil
	})
}

func markByPosition(d *deleteFile, files []*sourceFile, rows *roaring64.Bitmap) {
	for _, f := range files {
		if f.Sequence <= d.Sequence {
			f.mark(d.Life, d.Kind, rows)
		}
	}
}

func (j *job) readPositions(ctx context.Context, deletes []*deleteFile, byPath map[string][]*sourceFile) error {
	paths := make([]string, len(deletes))
	for i, d := range deletes {
		paths[i] = d.Path
	}
	// Grouping by the high bits keeps each list short.
	query := `SELECT file_index, file_path, list(pos::BIGINT ORDER BY pos) FROM ` +
		datafile.ReadParquet(paths, ", union_by_name = true, binary_as_string = true") + ` GROUP BY file_index, file_path, pos >> 20`
	var unplaced error
	err := j.session.Catalog.Conn().Select(ctx, query, func(row engine.Row) error {
		var index int
		var stated string
		var rows positions
		if err := row.Scan(&index, &stated, &rows); err != nil {
			return err
		}
		target, err := j.source.Locate(stated)
		unplaced = cmp.Or(unplaced, err)
		markByPosition(deletes[index], byPath[target], rows.Bitmap)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		return problem.New("cannot read its position delete files: %v", err).Because(err).
			Hint("restore them, or rewrite the table's data files in the source")
	}
	return cmp.Or(err, unplaced)
}

// deletedAt is the rows that the marks cover at a step.
func (f *sourceFile) deletedAt(step int) *roaring64.Bitmap {
	hasVector := slices.ContainsFunc(f.marks, func(m marks) bool { return m.kind == foreign.Vector && m.Covers(step) })
	rows := roaring64.New()
	for _, m := range f.marks {
		if m.Covers(step) && (!hasVector || m.kind != foreign.Positions) {
			rows.Or(m.rows)
		}
	}
	return rows
}

// stays follows the file's deletes through its life. DuckLake cannot undo a
// delete, so where rows come back the file ends and starts again.
// It does the same where the table gains a column that the file already holds, since
// compaction keeps only the columns that a file began with. gains has those, by step.
func (f *sourceFile) stays(gains map[int][]int64) []*stay {
	start := func(step int) *stay {
		s := &stay{Life: foreign.Life{Begin: step, End: f.End}, file: f, key: f.Key, partition: f.Partition}
		s.data.Path, s.data.Rows, s.data.Size, s.data.FooterSize = f.Path, f.rows, f.size, catalog.Some(f.footerSize)
		s.data.Stats, s.data.PartitionValues = f.stats, f.PartitionValues
		return s
	}
	stays := []*stay{start(f.Begin)}
	beginning, recount := map[int][]marks{}, map[int]bool{}
	for _, m := range f.marks {
		beginning[m.Begin] = append(beginning[m.Begin], m)
		if m.End != f.End {
			recount[m.End] = true
		}
	}
	hasVectors := slices.ContainsFunc(f.marks, func(m marks) bool { return m.kind == foreign.Vector })
	before := roaring64.New()
	steps := slices.AppendSeq(slices.Collect(maps.Keys(beginning)), maps.Keys(recount))
	restart := map[int]bool{}
	for step, ids := range gains {
		if step > f.Begin && step < f.End && f.binding != nil && slices.ContainsFunc(ids, func(id int64) bool { return f.binding.present[id] }) {
			restart[step], steps = true, append(steps, step)
		}
	}
	slices.Sort(steps)
	for _, step := range slices.Compact(steps) {
		now := before.Clone()
		for _, m := range beginning[step] {
			now.Or(m.rows)
		}
		if hasVectors || recount[step] {
			now = f.deletedAt(step)
		}
		rowsComeBack := before.AndCardinality(now) != before.GetCardinality()
		if rowsComeBack || restart[step] {
			stays[len(stays)-1].End = step
			stays, before = append(stays, start(step)), roaring64.New()
		}
		if s, fresh := stays[len(stays)-1], roaring64.AndNot(now, before); !fresh.IsEmpty() {
			s.deletes = append(s.deletes, generation{step: step, rows: fresh})
		}
		before = now
	}
	f.marks = nil
	return stays
}

// readEarlierDeletes returns what earlier runs deleted from each live file.
func (j *job) readEarlierDeletes(ctx context.Context) (map[int64][]generation, error) {
	earlier := map[int64][]generation{}
	if j.source.Additive || len(j.prior.deletes) == 0 {
		return earlier, nil
	}
	if err := j.session.Reach(ctx); err != nil {
		return nil, err
	}
	const table = "temp.main.earlier_marks"
	conn := j.session.Catalog.Conn()
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+table+" ("+datafile.MarkColumns+")"); err != nil {
		return nil, err
	}
	if err := datafile.New(conn, j.session.Storage).ReadDeletes(ctx, table, slices.Collect(maps.Values(j.prior.deletes))); err != nil {
		return nil, err
	}
	query := fmt.Sprintf("SELECT %s, %s, list(%s ORDER BY %[3]s) FROM %s GROUP BY ALL ORDER BY 1, 2", datafile.FileID, datafile.Died, datafile.Position, table)
	err := conn.Select(ctx, query, func(row engine.Row) error {
		var file, snapshot int64
		var rows positions
		err := row.Scan(&file, &snapshot, &rows)
		earlier[file] = append(earlier[file], generation{snapshot: catalog.Some(snapshot), rows: rows.Bitmap})
		return err
	})
	if err != nil {
		return nil, err
	}
	return earlier, conn.Exec(ctx, "DROP TABLE "+table)
}
