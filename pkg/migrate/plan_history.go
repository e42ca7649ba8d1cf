package migrate

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// hasDiverged reports whether the source has nothing new for a table that no longer mirrors it, so that the lake's own changes stand.
func (j *tableJob) hasDiverged() bool {
	return j.existing != nil && len(j.source.Versions) == 1 && (j.existing.localChange != "" || !j.existing.Following)
}

func (j *tableJob) planHistory(ctx context.Context, view *lakeView) error {
	if j.hasDiverged() {
		return nil
	}
	files, deletes, err := j.inspect(ctx)
	if err != nil {
		return err
	}
	renumber, err := j.chooseSteps(ctx)
	if err != nil {
		return err
	}
	dead := func(life *foreign.Life) bool {
		*life = renumber(*life)
		return life.Empty()
	}
	files = slices.DeleteFunc(files, func(f *sourceFile) bool { return dead(&f.Life) || f.rows == 0 })
	deletes = slices.DeleteFunc(deletes, func(d *deleteFile) bool { return dead(&d.Life) })
	if err := j.resolveDeletes(ctx, files, deletes); err != nil {
		return err
	}
	if err := j.planEntries(ctx, view, files); err != nil {
		return err
	}
	j.chooseTransfers(view)
	if err := j.checkRewrites(ctx); err != nil {
		return err
	}
	j.planTableDefinitions()
	j.dropIdleStep()
	return nil
}

// planEntries decides which file entries begin, go on and end, and checks the files of those that begin.
func (j *tableJob) planEntries(ctx context.Context, view *lakeView, files []*sourceFile) error {
	gains := map[int][]int64{}
	for i := 1; i < len(j.steps); i++ {
		if before, after := j.steps[i-1].Shape, j.steps[i].Shape; before != after {
			gains[i] = gained(foreign.ToCatalog(before.Columns), after.Columns)
		}
	}
	for _, f := range files {
		j.entries = append(j.entries, f.entries(gains)...)
	}
	slices.SortStableFunc(j.entries, func(a, b *fileEntry) int { return cmp.Compare(a.Begin, b.Begin) })
	if j.existing != nil {
		if err := j.recheckKnown(ctx, files); err != nil {
			return err
		}
		if err := j.matchExisting(ctx, view); err != nil {
			return err
		}
	}
	if err := j.checkPlaces(view); err != nil {
		return err
	}
	arriving := map[*sourceFile]bool{}
	for _, e := range j.entries {
		arriving[e.file] = arriving[e.file] || !e.registered
	}
	files = slices.DeleteFunc(files, func(f *sourceFile) bool { return !arriving[f] })
	if err := j.checkContents(ctx, files, j.options.readsFiles()); err != nil {
		return err
	}
	if j.format().HasExactBounds() {
		for _, f := range files {
			f.dropLooseBounds()
		}
	}
	for _, e := range j.entries {
		if !e.registered && e.file.misplaced {
			j.note("files whose rows are not in the %s that the source states get no partition", checkedKind(e.partition))
			e.partition, e.data.PartitionValues = nil, nil
		}
	}
	return nil
}

// checkedKind is what a note calls the part of a partition that is held against a file's rows.
func checkedKind(keys []catalog.PartitionKey) string {
	if slices.ContainsFunc(keys, isEpoch) {
		return "partition"
	}
	return "bucket"
}

// chooseSteps keeps the versions that can be read, and returns how a life in versions becomes one in steps.
func (j *tableJob) chooseSteps(ctx context.Context) (func(foreign.Life) foreign.Life, error) {
	versions := j.source.Versions
	checked := map[*foreign.Shape]error{}
	next := make([]int, len(versions)) // the first step at or after each version
	var firstSkipped foreign.Version
	for i, v := range versions {
		if _, done := checked[v.Shape]; !done {
			checked[v.Shape] = j.checkShape(ctx, v.Shape)
		}
		if i == len(versions)-2 && checked[v.Shape] != nil {
			v.Shape = versions[i+1].Shape // the column at fault may have been dropped since
			checked[v.Shape] = j.checkShape(ctx, v.Shape)
		}
		next[i] = len(j.steps)
		v.Unusable = cmp.Or(v.Unusable, checked[v.Shape])
		switch {
		case v.Unusable == nil:
			j.steps = append(j.steps, step{Version: v})
		case i >= len(versions)-2:
			return nil, v.Unusable
		default:
			j.report.SkippedSnapshots++
			if firstSkipped.Unusable == nil {
				firstSkipped = v
			}
		}
	}
	if firstSkipped.Unusable != nil {
		j.note("old snapshots that can no longer be read are skipped (%d), such as %s: %v",
			j.report.SkippedSnapshots, firstSkipped.ID, firstSkipped.Unusable)
	}
	if len(versions) > 1 {
		j.position = versions[len(versions)-2]
	}
	return func(life foreign.Life) foreign.Life {
		life.Begin = next[life.Begin]
		if life.End != foreign.Forever {
			life.End = next[life.End]
		}
		return life
	}, nil
}

// dropIdleStep removes the last step, which is no commit of the source's, unless it changes the table.
func (j *tableJob) dropIdleStep() {
	last := len(j.steps) - 1
	changesAtOnce := func(e *fileEntry) bool { return e.End == 0 || !e.registered || e.hasNewDeletes() }
	var before *catalog.Definition
	switch {
	case last > 0:
		before = j.steps[last-1].definition
	case j.existing != nil && !slices.ContainsFunc(j.entries, changesAtOnce):
		before = j.existing.definition
	}
	if j.steps[last].definition.Equal(before) {
		j.steps = j.steps[:last]
	}
}

// chooseTransfers leaves each file where it is if it can, and says why if it cannot.
func (j *tableJob) chooseTransfers(view *lakeView) {
	var reasons []string
	counts := map[string]int{}
	named := map[string]bool{}
	for _, e := range j.entries {
		if e.registered {
			continue
		}
		path, reason := view.folders.Canonical(e.data.Path), ""
		switch {
		case e.file.Query != "":
			e.transfer = rewritten
		case j.session.Catalog.Settings.Encrypted:
			e.transfer, reason = rewritten, "the lake is encrypted"
		case e.file.rewrite != "":
			e.transfer, reason = rewritten, e.file.rewrite
		case j.copies:
			e.transfer = copied
		case view.paths[path] || named[path]:
			// When either of two rows that name one file expires, the extension's cleanup deletes it under the other.
			e.transfer, reason = copied, "the lake already names them, in an earlier snapshot or another table"
		case unreachable(path):
			e.transfer, reason = copied, "DuckDB cannot read a URL with ? or # in it"
		}
		if e.transfer == copied && e.file.fromPath {
			e.transfer = rewritten
		}
		named[path] = true
		counts[reason]++
		if reason != "" && counts[reason] == 1 {
			reasons = append(reasons, reason)
		}
	}
	for _, reason := range reasons {
		j.note("%s cannot be used in place and will be copied into the lake: %s", units.Plural(counts[reason], "file"), reason)
	}
}

// checkRewrites refuses to write a file again whose values DuckDB would change.
func (j *tableJob) checkRewrites(ctx context.Context) error {
	for _, e := range j.entries {
		if e.registered || e.transfer != rewritten {
			continue
		}
		f := e.file
		if f.zonedNanosInVariant {
			return datafile.ErrZonedNanos(f.Path).Hint("store them in a column of their own in the source, or leave the file out")
		}
		for _, column := range foreign.ToCatalog(f.columns) {
			if err := j.checkRewrite(ctx, f, column); err != nil {
				return problem.During("write "+cmp.Or(f.Path, "its rows")+" into the lake", err)
			}
		}
	}
	return nil
}

func (j *tableJob) checkRewrite(ctx context.Context, f *sourceFile, column catalog.Column) error {
	columns := []catalog.Column{column}
	refusal := j.format().CheckRewrite(columns)
	if refusal == nil || f.Query == "" || j.format().CheckTypes(columns) != nil {
		return refusal
	}
	// The values of a DuckDB database are the embedded DuckDB's own, so only a NULL would change.
	var hasNull bool
	query := "SELECT count(*) > count(" + datafile.Name(column) + ") FROM (" + f.Query + ")"
	if err := j.session.Conn().Get(ctx, query, &hasNull); err != nil || !hasNull {
		return err
	}
	return refusal
}
