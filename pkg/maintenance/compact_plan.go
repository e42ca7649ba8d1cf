package maintenance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
)

func planCompact(ctx context.Context, s *session.Session, options Options) (*tablesPlan, error) {
	return planTables(ctx, s, Compact, compactPlans, options)
}

func compactPolicyOf(settings catalog.Settings, t catalog.Table, options Options) (compactPolicy, error) {
	policy := compactPolicy{target: cmp.Or(options.TargetSize, catalog.DefaultTargetSize), threshold: catalog.DefaultDeleteThreshold}
	var err error
	if text, set := settings.TableOption("target_file_size", t); set && options.TargetSize == 0 {
		if policy.target, err = strconv.ParseInt(text, 10, 64); err != nil {
			return policy, errStoredOption("target_file_size", text)
		}
	}
	if options.DeleteThreshold != nil {
		policy.threshold = *options.DeleteThreshold
	} else if text, set := settings.TableOption("rewrite_delete_threshold", t); set {
		if policy.threshold, err = strconv.ParseFloat(text, 64); err != nil {
			return policy, errStoredOption("rewrite_delete_threshold", text)
		}
	}
	return policy, nil
}

func compactPlans(ctx context.Context, tx *catalog.Tx, chosen []catalog.Table, upTo int64, options Options) ([]tablePlan, error) {
	policies := map[int64]compactPolicy{}
	var largest int64
	for _, t := range chosen {
		policy, err := compactPolicyOf(tx.Settings(), t, options)
		if err != nil {
			return nil, err
		}
		policies[t.ID], largest = policy, max(largest, policy.target)
	}
	ids := tableIDs(chosen)
	marks, err := tx.Inlined().DeleteCounts(ctx, ids)
	if err != nil {
		return nil, err
	}
	misbucketed, err := tx.Files().Misbucketed(ctx, catalog.Present, ids...)
	if err != nil {
		return nil, err
	}
	anySize := slices.Collect(maps.Keys(marks))
	for _, files := range misbucketed {
		anySize = append(anySize, files...)
	}
	inputs, err := readInputs(ctx, tx, fmt.Sprintf(`%s AND f.end_snapshot IS NULL AND f.begin_snapshot <= %d
		AND (f.file_size_bytes <= %d OR %s OR f.data_file_id IN (SELECT data_file_id FROM ducklake_delete_file))`,
		catalog.OfTables("f", ids), upTo, largest/2, engine.Among("f.data_file_id", anySize)), marks)
	if err != nil {
		return nil, err
	}
	tables, err := describeTables(ctx, tx, slices.DeleteFunc(slices.Clone(chosen), func(t catalog.Table) bool {
		hasDeletes := slices.ContainsFunc(inputs[t.ID], func(f input) bool { return f.deleted() > 0 })
		return len(inputs[t.ID]) < 2 && !hasDeletes && len(misbucketed[t.ID]) == 0
	}), inputs)
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	followed, err := state.FollowedTables(ctx, tx)
	var plans []tablePlan
	for _, t := range tables {
		plan := compactPlan(t, inputs[t.ID], policies[t.ID])
		if followed[t.ID] {
			plan = tablePlan{table: t, reasons: []string{"it still follows the table that it was migrated from; end that with `lakectl migrate ... --finish`"}}
		}
		if len(plan.batches)+len(plan.reasons) > 0 {
			plans = append(plans, plan)
		}
	}
	slices.SortStableFunc(plans, func(a, b tablePlan) int { return worstFirst(a.estimate(), b.estimate()) })
	return plans, err
}

func worstFirst(a, b Work) int {
	return cmp.Or(cmp.Compare(b.FilesReplaced-b.FilesWritten, a.FilesReplaced-a.FilesWritten), cmp.Compare(b.BytesReplaced, a.BytesReplaced))
}

// mergeable is what files must share to be merged.
type mergeable struct {
	partition string
	// version is the last change of columns that the merged file has to reflect.
	version int64
	// rebucket means that the files lack the buckets that filters go by. Their partitions then do not matter.
	rebucket bool
}

// settled is the last snapshot whose columns older files may take on. The
// extension takes a file's columns from its first snapshot, so it precedes all that are retained.
func (t *table) settled() int64 {
	settled := t.history.oldest - 1
	had, has := map[int64]bool{}, map[int64]bool{}
	for _, column := range t.columns {
		had[column.ID] = had[column.ID] || column.Begin <= settled
		has[column.ID] = has[column.ID] || column.Covers(settled)
	}
	// A column that was dropped by then and has come back would lose its old values.
	if slices.ContainsFunc(t.columns, func(c catalog.Column) bool { return c.Begin > settled && had[c.ID] && !has[c.ID] }) {
		return -1
	}
	return settled
}

// grouping is the files that may be merged, by what they must have in common.
type grouping struct {
	groups map[mergeable][]input
	order  []mergeable
	// versions counts, by partition, those that have small files.
	versions map[string]int
	// left counts the other files by why they are.
	left map[string]int64
}

func (g *grouping) add(key mergeable, file input) {
	if g.groups[key] == nil {
		g.order = append(g.order, key)
		if !key.rebucket {
			g.versions[key.partition]++
		}
	}
	g.groups[key] = append(g.groups[key], file)
}

func groupFiles(t *table, files []input, policy compactPolicy, rebucketing rebucketing) *grouping {
	left := map[string]int64{}
	g := &grouping{groups: map[mergeable][]input{}, versions: map[string]int{}, left: left}
	current, settled := t.columns.ChangedAt(catalog.Present), t.settled()
	uses := make(map[string]int, len(files))
	for _, file := range files {
		uses[file.Path]++
	}
	for _, file := range files {
		key := mergeable{version: t.columns.ChangedAt(max(file.Begin, settled))}
		misbucketed := rebucketing.needed(file)
		key.rebucket = misbucketed && rebucketing.partitioner(key.version) != nil
		if misbucketed && !key.rebucket {
			left["without the right buckets: "+errBucketsChanged.Error()]++
		}
		if !policy.wants(file) && !key.rebucket {
			if file.deleted() > 0 {
				left[fmt.Sprintf("with less than %g%% of the rows deleted", 100*policy.threshold)]++
			}
			continue
		}
		if file.PartitionID.Valid && !key.rebucket {
			key.partition = fmt.Sprintf("%d %#v", file.PartitionID.V, file.PartitionValues)
		}
		switch {
		case file.revived():
			left["that "+reasonRevived]++
		case misbucketed && !key.rebucket && rebucketing.disguised(file, key.version):
		case uses[file.Path] > 1:
			left["that the table names more than once"]++
		case key.version != current && (file.MappingID.Valid || !datafile.IsLakeName(file.Path)):
			// Another writer's file may already hold a column that the table gained later.
			left["imported before a change of columns that is still in the retained history"]++
		default:
			g.add(key, file)
		}
	}
	return g
}

func compactPlan(t *table, files []input, policy compactPolicy) tablePlan {
	rebucketing := newRebucketing(t)
	g := groupFiles(t, files, policy, rebucketing)
	groups, left := g.groups, g.left
	plan := tablePlan{table: t}
	for _, key := range g.order {
		if key.rebucket {
			for _, inputs := range policy.split(groups[key]) {
				plan.batches = append(plan.batches, &compactBatch{table: t, inputs: inputs, version: key.version, buckets: rebucketing.partitioner(key.version)})
			}
			continue
		}
		batches, rest := policy.pack(groups[key])
		for _, inputs := range batches {
			plan.batches = append(plan.batches, &compactBatch{table: t, inputs: inputs, version: key.version})
		}
		for _, file := range rest {
			switch {
			case len(groups[key]) > 1:
				left["not worth rewriting for the little that could be added"]++
			case g.versions[key.partition] > 1:
				left["kept apart by a change of columns that is still in the retained history"]++
			case file.deleted() > 0:
				left[fmt.Sprintf("with less than %g%% of the rows deleted", 100*policy.threshold)]++
			}
		}
	}
	slices.SortStableFunc(plan.batches, func(a, b batch) int { return worstFirst(a.estimate(), b.estimate()) })
	for _, reason := range slices.Sorted(maps.Keys(left)) {
		plan.reasons = append(plan.reasons, "left "+units.Plural(left[reason], "file")+" "+reason)
	}
	return plan
}
