package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/layout"
	"github.com/lakectl/lakectl/internal/units"
)

// Why a compaction leaves files as they are.
const (
	leftUndone    = "that " + UndoneDeletes
	leftRepeated  = "that the table names more than once"
	leftImported  = "imported before a change of columns that is still in the retained history"
	leftTooLarge  = "not worth rewriting for the little that could be added"
	leftByColumns = "kept apart by a change of columns that is still in the retained history"
	leftApart     = "with no small neighbour in the sort order"
	leftUnbounded = "without bounds for the first sort key"
)

// UndoneDeletes says why such a file is not rewritten.
const UndoneDeletes = "had deletes that were taken back"

// Compact plans the compaction of a table's present files. It may be given only those that can be candidates.
func Compact(t *Table, files []catalog.FileState, policy catalog.CompactionPolicy, goal Goal) Tasks {
	p := newCompactPlanner(t, policy, goal)
	p.group(files)
	var clusters, merges []Task
	if goal.Cluster {
		clusters = p.cluster()
	}
	for _, key := range p.order {
		for _, inputs := range p.pack(key) {
			cut := slices.ContainsFunc(inputs, p.packer.isOutdated) || (key.repartition && goal.ChangesLayout())
			merges = append(merges, p.task(key, inputs, cut))
		}
	}
	slices.SortStableFunc(merges, func(a, b Task) int { return WorstFirst(a.Estimate(), b.Estimate()) })
	plan := Tasks{Table: t, Tasks: append(clusters, merges...), Reasons: goal.obstacles(t)}
	if goal.Cluster && len(plan.Tasks) == 0 && len(goal.Excluded) == 0 {
		plan.Reasons = append(plan.Reasons, remainingOverlap(goal.Layout)...)
	}
	for _, reason := range slices.Sorted(maps.Keys(p.left)) {
		plan.Reasons = append(plan.Reasons, "left "+units.Plural(p.left[reason], "file")+" "+reason)
	}
	plan.Last = !goal.ChangesLayout() && len(plan.Reasons) == 0 && len(merges) == 1 && merges[0].Compaction.joins(len(files))
	return plan
}

// joins reports whether it makes one file of so many.
func (c *Compaction) joins(files int) bool {
	return len(c.Files) == files && !c.Repartition && c.FileSize == 0
}

// groupKey is what files must share to be merged.
type groupKey struct {
	partition string
	// version is the last change of columns that the merged file has to reflect.
	version int64
	// repartition means that the rows get the table's present partitioning. Their partitions then do not matter.
	repartition bool
}

type compactPlanner struct {
	table   *Table
	goal    Goal
	packer  packer
	buckets bucketCheck
	present catalog.Partitioning

	groups map[groupKey][]catalog.FileState
	order  []groupKey
	// versions counts, by partition, those that have files in a group.
	versions map[string]int
	// left counts the other files by why they are.
	left map[string]int64
	// refusals remembers the answers of refusal.
	refusals map[int64]error
	// partitions has all of the table's files, with their bounds, once they are needed.
	partitions map[string][]catalog.DataFile
}

func newCompactPlanner(t *Table, policy catalog.CompactionPolicy, goal Goal) *compactPlanner {
	return &compactPlanner{
		table:    t,
		goal:     goal,
		packer:   packer{CompactionPolicy: policy, outdated: map[int64]bool{}},
		buckets:  newBucketCheck(t),
		present:  catalog.PartitioningAt(t.Partitionings, catalog.Present),
		groups:   map[groupKey][]catalog.FileState{},
		versions: map[string]int{},
		refusals: map[int64]error{},
		left:     map[string]int64{},
	}
}

func (p *compactPlanner) group(files []catalog.FileState) {
	current, versionOf := p.table.Columns.ChangedAt(catalog.Present), p.table.VersionOf()
	_, hasKey := p.goal.sortKey()
	clustering := p.goal.Cluster && hasKey
	uses := make(map[string]int, len(files))
	for _, file := range files {
		uses[file.Path]++
	}
	members := map[groupKey][]int{}
	for i, file := range files {
		key, staysMisbucketed := p.keyOf(file, versionOf(file.DataFile))
		if p.goal.Rewrite && (p.goal.Outdated[file.ID] || p.goal.OutdatedByCatalog(file.DataFile, key.version)) {
			p.packer.outdated[file.ID] = true
		}
		// Another writer's file may already hold a column that the table gained later.
		imported := file.MappingID.Valid || !datafile.IsLakeName(file.Path)
		switch {
		case !p.packer.isCandidate(file) && !key.repartition && !clustering:
			p.leaveDeletes(file)
		case p.goal.Excluded[file.ID] != "":
			p.left[p.goal.Excluded[file.ID]]++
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
			if members[key] == nil {
				p.addGroup(key)
			}
			members[key] = append(members[key], i)
		}
	}
	// Each is made at its full size, since growing one of 100,000 files takes 100 MB more.
	for key, places := range members {
		group := make([]catalog.FileState, len(places))
		for i, place := range places {
			group[i] = files[place]
		}
		p.groups[key] = group
	}
}

// keyOf also notes a file that should be partitioned anew, and cannot.
func (p *compactPlanner) keyOf(file catalog.FileState, version int64) (key groupKey, staysMisbucketed bool) {
	key.version = version
	misbucketed := p.buckets.lacksBuckets(file)
	predates := p.goal.ChangesLayout() && p.goal.Layout.PredatesPartitioning(file.DataFile)
	if misbucketed || (predates && p.goal.Rewrite) {
		err := p.buckets.obstacle(version)
		switch {
		case err == nil:
			key.repartition = true
			return key, false
		case misbucketed:
			p.left["without the right buckets: "+errBucketsChanged.Error()]++
		default:
			p.left["under an earlier partitioning: "+err.Error()]++
		}
	}
	if file.PartitionID.Valid {
		id := file.PartitionID.V
		// An import's twin has the present keys. Whatever is written from its files joins the partitioning in force.
		if p.goal.ChangesLayout() && !predates && file.Rows > 0 && p.buckets.obstacle(version) == nil {
			id = p.present.ID
		}
		key.partition = partitionName(id, file)
	}
	return key, misbucketed
}

func partitionName(partitioning int64, file catalog.FileState) string {
	return fmt.Sprintf("%d %#v", partitioning, file.PartitionValues)
}

// refusal says why no file is written with the columns of a snapshot, or is nil.
func (p *compactPlanner) refusal(version int64) error {
	if _, known := p.refusals[version]; !known {
		p.refusals[version] = p.table.Writing.Format.CheckRewrite(p.table.Columns.At(version))
	}
	return p.refusals[version]
}

func (p *compactPlanner) addGroup(key groupKey) {
	p.order = append(p.order, key)
	if !key.repartition {
		p.versions[key.partition]++
	}
}

// task has files of a group written again, and if cut is set then as files of the target size.
func (p *compactPlanner) task(key groupKey, inputs []catalog.FileState, cut bool) Task {
	slices.SortFunc(inputs, byAge)
	isTwin := func(file catalog.FileState) bool {
		return file.PartitionID.Valid && file.PartitionID.V != p.present.ID && key.partition == partitionName(p.present.ID, file)
	}
	c := &Compaction{Files: inputs, Version: key.version, Repartition: key.repartition || slices.ContainsFunc(inputs, isTwin)}
	if cut {
		c.FileSize = p.packer.TargetSize
	}
	return Task{Compaction: c}
}

// pack returns the inputs of each of a group's other tasks.
func (p *compactPlanner) pack(key groupKey) [][]catalog.FileState {
	if key.repartition {
		bins := p.packer
		if p.goal.ChangesLayout() { // the more rows are partitioned at once, the larger each partition's file
			bins.TargetSize = layout.MostBytesSorted(bins.TargetSize)
		}
		return bins.split(p.groups[key])
	}
	ranges, known := p.rangesOf(key)
	files := p.groups[key][:0] // the group is not needed again
	for _, file := range p.groups[key] {
		if p.packer.isCandidate(file) {
			files = append(files, file)
		} else {
			p.leaveDeletes(file)
		}
	}
	var packed packing
	if known {
		p.packer.packNeighbours(files, neighbourhoodOf(ranges), &packed)
	} else {
		packed.bins, packed.unprofitable = p.packer.pack(files)
	}
	p.leaveSmall(key, packed.unprofitable, len(files), leftTooLarge)
	p.leaveSmall(key, packed.apart, len(files), leftApart)
	return packed.bins
}

// leaveSmall notes files that stay, out of so many candidates in their group.
func (p *compactPlanner) leaveSmall(key groupKey, files []catalog.FileState, candidates int, why string) {
	for _, file := range files {
		switch {
		case candidates > 1:
			p.left[why]++
		case p.versions[key.partition] > 1:
			p.left[leftByColumns]++
		default:
			p.leaveDeletes(file)
		}
	}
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
