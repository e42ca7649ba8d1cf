package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/layout"
)

// A merge across a file that stays would give a range that covers it, and so undo a clustering.
// In a sorted table, files are therefore merged only with their neighbours on the first sort key.

// neighbourhood has the ranges of a partition's files, by id.
type neighbourhood map[int64]layout.Range

// packing is the bins of some candidates, and the rest of them.
type packing struct {
	bins [][]catalog.FileState
	// unprofitable files are too large for what the others would add. Those that are apart have no neighbour to merge with.
	unprofitable, apart []catalog.FileState
}

// packNeighbours is [packer.pack] for a sorted table. All files of the neighbourhood but the given ones stay.
func (p packer) packNeighbours(files []catalog.FileState, n neighbourhood, into *packing) {
	runs, scattered := n.runs(files, p.TargetSize/tinyShare)
	bins, rest := p.pack(scattered)
	into.bins = append(into.bins, bins...)
	if len(scattered) == 1 {
		into.apart = append(into.apart, rest...)
	} else {
		into.unprofitable = append(into.unprofitable, rest...)
	}
	for _, run := range runs {
		if len(run) == 1 && !p.mustMove(run[0]) {
			into.apart = append(into.apart, run...)
			continue
		}
		if p.packedAgain(run, n, into) {
			continue
		}
		slices.SortFunc(run, n.byKey)
		for _, bin := range p.fill(run) {
			if !p.packedAgain(bin, n, into) {
				into.bins = append(into.bins, bin)
			}
		}
	}
}

// packedAgain reports whether some of the files are not worth merging. They then stay, and the others are packed around them.
func (p packer) packedAgain(files []catalog.FileState, n neighbourhood, into *packing) bool {
	merged, left := p.worthMerging(files)
	if len(left) == 0 {
		return false
	}
	into.unprofitable = append(into.unprofitable, left...)
	if len(merged) > 0 {
		p.packNeighbours(merged, n.only(files), into)
	}
	return true
}

func (n neighbourhood) byKey(a, b catalog.FileState) int {
	return cmp.Or(cmp.Compare(n[a.ID].Low, n[b.ID].Low), cmp.Compare(n[a.ID].High, n[b.ID].High), byAge(a, b))
}

func (n neighbourhood) only(files []catalog.FileState) neighbourhood {
	some := make(neighbourhood, len(files))
	for _, file := range files {
		some[file.ID] = n[file.ID]
	}
	return some
}

// runs returns the files between each two that stay.
// Scattered are those without bounds, those that reach across one that stays, and tiny ones within one.
func (n neighbourhood) runs(files []catalog.FileState, tiny int64) (runs [][]catalog.FileState, scattered []catalog.FileState) {
	staying := maps.Clone(n)
	for _, file := range files {
		delete(staying, file.ID)
	}
	fixed := slices.SortedFunc(maps.Values(staying), func(a, b layout.Range) int {
		return cmp.Or(cmp.Compare(a.High, b.High), cmp.Compare(a.Low, b.Low))
	})
	runs = make([][]catalog.FileState, len(fixed)+1)
	for _, file := range files {
		own, bounded := n[file.ID]
		next, _ := slices.BinarySearchFunc(fixed, own.Low+1, func(r layout.Range, high int) int { return cmp.Compare(r.High, high) })
		overlaps := next < len(fixed) && own.Overlaps(fixed[next])
		if !bounded || (overlaps && (file.Size <= tiny || own.High > fixed[next].High)) {
			scattered = append(scattered, file)
		} else {
			runs[next] = append(runs[next], file)
		}
	}
	return slices.DeleteFunc(runs, func(run []catalog.FileState) bool { return len(run) == 0 }), scattered
}
