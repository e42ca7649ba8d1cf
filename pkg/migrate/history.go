package migrate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

func (j *job) planHistory(ctx context.Context, view *lakeView) error {
	if j.prior != nil && len(j.source.Versions) == 1 && (j.prior.touched != "" || !j.prior.Following) {
		return nil // the lake's own changes to the table's shape stand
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
	for _, f := range files {
		j.stays = append(j.stays, f.stays()...)
	}
	slices.SortStableFunc(j.stays, func(a, b *stay) int { return cmp.Compare(a.Begin, b.Begin) })
	if j.prior != nil {
		if err := j.matchPrior(ctx); err != nil {
			return err
		}
	}
	if err := j.checkPlaces(view); err != nil {
		return err
	}
	j.chooseTransfers(view)
	j.planLayouts()
	j.dropIdleStep()
	return nil
}

// chooseSteps keeps the versions that can be read, and returns how a life in versions becomes one in steps.
func (j *job) chooseSteps(ctx context.Context) (func(foreign.Life) foreign.Life, error) {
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
		switch v.Unusable = cmp.Or(v.Unusable, checked[v.Shape]); {
		case v.Unusable == nil:
			j.steps = append(j.steps, step{Version: v})
		case i >= len(versions)-2:
			return nil, v.Unusable
		default:
			if j.report.SkippedSnapshots++; firstSkipped.Unusable == nil {
				firstSkipped = v
			}
		}
	}
	if firstSkipped.Unusable != nil {
		j.note("old snapshots that can no longer be read are skipped (%d), such as %s: %v", j.report.SkippedSnapshots, firstSkipped.ID, firstSkipped.Unusable)
	}
	if len(versions) > 1 {
		j.position = versions[len(versions)-2]
	}
	return func(life foreign.Life) foreign.Life {
		if life.Begin = next[life.Begin]; life.End != foreign.Forever {
			life.End = next[life.End]
		}
		return life
	}, nil
}

// dropIdleStep removes the last step, which is no commit of the source's, unless it changes the table's shape.
func (j *job) dropIdleStep() {
	last := len(j.steps) - 1
	var before *layout
	switch {
	case last > 0:
		before = j.steps[last-1].layout
	case j.prior != nil && !slices.ContainsFunc(j.stays, func(s *stay) bool { return s.End == 0 }):
		before = j.prior.layout
	}
	if j.steps[last].layout.equal(before) {
		j.steps = j.steps[:last]
	}
}

// matchPrior sets the files of the first step against those that the lake has.
func (j *job) matchPrior(ctx context.Context) error {
	earlier, err := j.readEarlierDeletes(ctx)
	if err != nil {
		return err
	}
	first := map[string][]*stay{}
	for _, s := range j.stays {
		if s.Begin == 0 {
			first[s.key] = append(first[s.key], s)
		}
	}
	columnsAt := map[int64][]catalog.Column{}
	partitions := map[catalog.Optional][]catalog.PartitionKey{}
	for _, p := range j.prior.partitionings {
		partitions[catalog.Some(p.ID)] = p.Keys
	}
	for _, data := range j.prior.files {
		if data.End.Valid {
			continue
		}
		key := j.prior.keys[data.ID]
		s := &stay{key: key}
		if j.source.Unchanged || j.source.Additive {
			s.End = foreign.Forever
		}
		if at := slices.IndexFunc(first[key], func(s *stay) bool { return !s.registered && s.continues(earlier[data.ID]) }); at >= 0 {
			s = first[key][at]
		} else {
			j.stays = append(j.stays, s)
		}
		if columnsAt[data.Begin] == nil {
			columnsAt[data.Begin] = j.prior.columns.At(data.Begin)
		}
		s.registered, s.data, s.deleteFile = true, data, j.prior.deletes[data.ID]
		s.partition, s.columns = partitions[data.PartitionID], columnsAt[data.Begin]
	}
	return nil
}

// chooseTransfers leaves each file where it is if it can, and says why if it cannot.
func (j *job) chooseTransfers(view *lakeView) {
	var reasons []string
	counts := map[string]int{}
	named := map[string]bool{}
	for _, s := range j.stays {
		if s.registered {
			continue
		}
		path, reason := view.folders.Canonical(s.data.Path), ""
		switch {
		case s.file.Query != "":
			s.transfer = rewritten
		case j.session.Catalog.Settings.Encrypted:
			s.transfer, reason = rewritten, "the lake is encrypted"
		case s.file.rewrite != "":
			s.transfer, reason = rewritten, s.file.rewrite
		case j.copies:
			s.transfer = copied
		case view.paths[path] || named[path]:
			// When either of two rows that name one file expires, the extension's cleanup deletes it under the other.
			s.transfer, reason = copied, "the lake already names them, in an earlier snapshot or another table"
		case !storage.IsLocal(path) && strings.ContainsAny(path, "?#"):
			s.transfer, reason = copied, "DuckDB cannot read a URL with ? or # in it"
		}
		if s.transfer == copied && s.file.fromPath {
			s.transfer = rewritten
		}
		if named[path] = true; reason != "" {
			if counts[reason]++; counts[reason] == 1 {
				reasons = append(reasons, reason)
			}
		}
	}
	for _, reason := range reasons {
		j.note("%s cannot be used in place and will be copied into the lake: %s", units.Plural(counts[reason], "file"), reason)
	}
}
