package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/layout"
)

// rangesOf compares all files of a group's partition, if the table has a sort key that their bounds show.
func (p *compactPlanner) rangesOf(key groupKey) (_ layout.Ranges, known bool) {
	sortKey, known := p.goal.sortKey()
	if !known || key.repartition || len(p.groups[key]) == 0 {
		return layout.Ranges{}, false
	}
	if p.partitions == nil {
		p.partitions = p.goal.Layout.Partitions()
	}
	return sortKey.Ranges(p.partitions[p.goal.Layout.Partition(p.groups[key][0].DataFile)]), true
}

// cluster takes overlapping files out of the groups, and returns their tasks, those that gain most first.
func (p *compactPlanner) cluster() (tasks []Task) {
	gains := map[*Compaction]float64{}
	for _, key := range p.order {
		ranges, known := p.rangesOf(key)
		if !known || p.goal.Unsortable[key.version] != nil {
			continue
		}
		free := map[int64]catalog.FileState{}
		for _, file := range p.groups[key] {
			free[file.ID] = file
		}
		for _, cluster := range ranges.Clusters(p.packer.TargetSize, func(id int64) bool { return free[id].Rows > 0 }) {
			var inputs []catalog.FileState
			for _, id := range cluster.Files {
				inputs = append(inputs, free[id])
				delete(free, id)
			}
			task := p.task(key, inputs, true)
			gains[task.Compaction] = cluster.Gain
			tasks = append(tasks, task)
		}
		p.dropClustered(key, free, ranges)
	}
	slices.SortStableFunc(tasks, func(a, b Task) int { return cmp.Compare(gains[b.Compaction], gains[a.Compaction]) })
	return tasks
}

// remainingOverlap tells of one that is worth knowing, in a table that has no more to cluster.
func remainingOverlap(t *layout.Table) []string {
	const noticeable = 1.1
	if overlap, err := t.Overlap(); err == nil && overlap.Mean >= noticeable {
		return []string{fmt.Sprintf("its overlap is %.1f, and more clustering would gain little", overlap.Mean)}
	}
	return nil
}

// dropClustered leaves in a group the files that no cluster has taken, and notes why the large ones stay.
func (p *compactPlanner) dropClustered(key groupKey, free map[int64]catalog.FileState, ranges layout.Ranges) {
	p.groups[key] = slices.DeleteFunc(p.groups[key], func(file catalog.FileState) bool {
		_, isFree := free[file.ID]
		return !isFree
	})
	n := neighbourhoodOf(ranges)
	for _, file := range p.groups[key] {
		_, bounded := n[file.ID]
		switch {
		case p.packer.isCandidate(file):
		case !bounded:
			p.left[leftUnbounded]++
		case p.versions[key.partition] > 1:
			p.left[leftByColumns]++
		}
	}
}

func neighbourhoodOf(ranges layout.Ranges) neighbourhood {
	n := make(neighbourhood, len(ranges.Files))
	for _, r := range ranges.Files {
		n[r.File] = r
	}
	return n
}
