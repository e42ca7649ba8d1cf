package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/units"
)

// Why a compaction leaves files as they are.
const (
	leftUndone    = "that " + UndoneDeletes
	leftRepeated  = "that the table names more than once"
	leftImported  = "imported before a change of columns that is still in the retained history"
	leftTooLarge  = "not worth rewriting for the little that could be added"
	leftByColumns = "kept apart by a change of columns that is still in the retained history"
)

// UndoneDeletes says why such a file is not rewritten.
const UndoneDeletes = "had deletes that were taken back"

// Compact plans the compaction of a table's present files. It may be given only those that can be candidates.
func Compact(t *Table, files []catalog.FileState, policy catalog.CompactionPolicy) Tasks {
	p := newCompactPlanner(t, policy)
	p.group(files)
	plan := Tasks{Table: t}
	for _, key := range p.order {
		for _, inputs := range p.pack(key) {
			plan.Tasks = append(plan.Tasks, Task{Compaction: &Compaction{Files: inputs, Version: key.version, Repartition: key.rebucket}})
		}
	}
	slices.SortStableFunc(plan.Tasks, func(a, b Task) int { return WorstFirst(a.Estimate(), b.Estimate()) })
	for _, reason := range slices.Sorted(maps.Keys(p.left)) {
		plan.Reasons = append(plan.Reasons, "left "+units.Plural(p.left[reason], "file")+" "+reason)
	}
	return plan
}

// groupKey is what files must share to be merged.
type groupKey struct {
	partition string
	// version is the last change of columns that the merged file has to reflect.
	version int64
	// rebucket means that the files lack the buckets that filters go by. Their partitions then do not matter.
	rebucket bool
}

type compactPlanner struct {
	table   *Table
	packer  packer
	buckets bucketCheck

	groups map[groupKey][]catalog.FileState
	order  []groupKey
	// versions counts, by partition, those that have small files.
	versions map[string]int
	// left counts the other files by why they are.
	left map[string]int64
	// refusals remembers the answers of refusal.
	refusals map[int64]error
}

func newCompactPlanner(t *Table, policy catalog.CompactionPolicy) *compactPlanner {
	return &compactPlanner{
		table:    t,
		packer:   packer(policy),
		buckets:  newBucketCheck(t),
		groups:   map[groupKey][]catalog.FileState{},
		versions: map[string]int{},
		refusals: map[int64]error{},
		left:     map[string]int64{},
	}
}

func (p *compactPlanner) group(files []catalog.FileState) {
	columns := p.table.Columns
	current, expired := columns.ChangedAt(catalog.Present), p.table.expiredColumns()
	uses := make(map[string]int, len(files))
	for _, file := range files {
		uses[file.Path]++
	}
	for _, file := range files {
		key := groupKey{version: columns.ChangedAt(max(file.Begin, expired))}
		misbucketed := p.buckets.lacksBuckets(file)
		key.rebucket = misbucketed && p.buckets.canRebucket(key.version)
		staysMisbucketed := misbucketed && !key.rebucket
		if staysMisbucketed {
			p.left["without the right buckets: "+errBucketsChanged.Error()]++
		}
		if file.PartitionID.Valid && !key.rebucket {
			key.partition = fmt.Sprintf("%d %#v", file.PartitionID.V, file.PartitionValues)
		}
		// Another writer's file may already hold a column that the table gained later.
		imported := file.MappingID.Valid || !datafile.IsLakeName(file.Path)
		switch {
		case !p.packer.isCandidate(file) && !key.rebucket:
			p.leaveDeletes(file)
		case p.refusal(key.version) != nil:
			p.left["because "+p.refusal(key.version).Error()]++
		case file.HasUndoneDeletes():
			p.left[leftUndone]++
		case staysMisbucketed && p.buckets.wouldMislead(file, key.version):
		case uses[file.Path] > 1:
			p.left[leftRepeated]++
		case imported && key.version != current:
			p.left[leftImported]++
		default:
			p.add(key, file)
		}
	}
}

// refusal says why no file is written with the columns of a snapshot, or is nil.
func (p *compactPlanner) refusal(version int64) error {
	if _, known := p.refusals[version]; !known {
		p.refusals[version] = p.table.Writing.Format.CheckRewrite(p.table.Columns.At(version))
	}
	return p.refusals[version]
}

func (p *compactPlanner) add(key groupKey, file catalog.FileState) {
	if p.groups[key] == nil {
		p.order = append(p.order, key)
		if !key.rebucket {
			p.versions[key.partition]++
		}
	}
	p.groups[key] = append(p.groups[key], file)
}

// pack returns the inputs of each of a group's tasks.
func (p *compactPlanner) pack(key groupKey) [][]catalog.FileState {
	files := p.groups[key]
	if key.rebucket {
		return p.packer.split(files)
	}
	bins, rest := p.packer.pack(files)
	for _, file := range rest {
		switch {
		case len(files) > 1:
			p.left[leftTooLarge]++
		case p.versions[key.partition] > 1:
			p.left[leftByColumns]++
		default:
			p.leaveDeletes(file)
		}
	}
	return bins
}

// leaveDeletes notes a file that keeps its deleted rows, if it has any.
func (p *compactPlanner) leaveDeletes(file catalog.FileState) {
	if file.DeletedRows() > 0 {
		p.left[fmt.Sprintf("with less than %g%% of the rows deleted", 100*p.packer.DeleteThreshold)]++
	}
}

// expiredColumns is the last snapshot whose columns older files may take on, or -1. The
// extension takes a file's columns from its first snapshot, so it precedes all that are retained.
func (t *Table) expiredColumns() int64 {
	last := t.History.Oldest() - 1
	had, has := map[int64]bool{}, map[int64]bool{}
	for _, column := range t.Columns {
		had[column.ID] = had[column.ID] || column.Begin <= last
		has[column.ID] = has[column.ID] || column.Covers(last)
	}
	// A column that was dropped by then and has come back would lose its old values.
	cameBack := func(c catalog.Column) bool { return c.Begin > last && had[c.ID] && !has[c.ID] }
	if slices.ContainsFunc(t.Columns, cameBack) {
		return -1
	}
	return last
}
