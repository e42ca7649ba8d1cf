package plan

import (
	"cmp"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

const (
	// FilesPerTask bounds a task's memory when its files are tiny.
	FilesPerTask = 25_000
	// A file is merged only if the smaller ones beside it add at least one part in
	// leastGrowth, so each row is rewritten a logarithmic number of times.
	leastGrowth = 4
	// A file is tiny up to one part in tinyShare of the target size.
	tinyShare = 16
	// NegligibleSize is that of a file which costs no more to rewrite than to open.
	NegligibleSize = 256 << 10
)

// LargestSmall is the size up to which a file is a candidate for its size alone. Any two such files fit in the target.
func LargestSmall(policy catalog.CompactionPolicy) int64 { return policy.TargetSize / 2 }

// packer decides which files are rewritten together.
type packer struct {
	catalog.CompactionPolicy
	// outdated has the ids of files that are written again whatever their size.
	outdated map[int64]bool
}

func (p packer) isOutdated(f catalog.FileState) bool { return p.outdated[f.ID] }

// mustMove reports whether a file is written again even if it has no other to merge with.
func (p packer) mustMove(f catalog.FileState) bool { return p.mostlyDeleted(f) || p.isOutdated(f) }

func (p packer) mostlyDeleted(f catalog.FileState) bool {
	return f.DeletedRows() > 0 && float64(f.DeletedRows()) >= p.DeleteThreshold*float64(f.Rows)
}

func (p packer) isCandidate(f catalog.FileState) bool {
	return f.Size <= LargestSmall(p.CompactionPolicy) || p.mustMove(f)
}

// weight is about how many bytes a file adds to a merged one.
func (p packer) weight(f catalog.FileState) int64 {
	if p.mostlyDeleted(f) {
		return int64(float64(f.Size) * float64(f.Rows-f.DeletedRows()) / float64(f.Rows))
	}
	return f.Size
}

// pack puts candidates that may be merged in bins, and returns the rest too.
func (p packer) pack(files []catalog.FileState) (bins [][]catalog.FileState, rest []catalog.FileState) {
	files, rest = p.worthMerging(files)
	for _, bin := range p.split(files) {
		merged, left := p.worthMerging(bin)
		rest = append(rest, left...)
		if len(merged) > 0 {
			bins = append(bins, merged)
		}
	}
	return bins, rest
}

// split puts files in bins of about the target size. Neighbours in time
// stay together, which keeps bounds narrow and row ids consecutive.
func (p packer) split(files []catalog.FileState) [][]catalog.FileState {
	slices.SortFunc(files, byAge)
	return p.fill(files)
}

// fill puts files in bins of about the target size, in the order given.
func (p packer) fill(files []catalog.FileState) (bins [][]catalog.FileState) {
	var first int
	var written, read int64
	for i, file := range files {
		writesTooMuch := written+p.weight(file) > p.TargetSize
		readsTooMuch := read+file.Size > leastGrowth*p.TargetSize
		if i > first && (i-first == FilesPerTask || writesTooMuch || readsTooMuch) {
			bins = append(bins, slices.Clip(files[first:i]))
			first, written, read = i, 0, 0
		}
		written += p.weight(file)
		read += file.Size
	}
	if first < len(files) {
		bins = append(bins, slices.Clip(files[first:]))
	}
	return bins
}

func byAge(a, b catalog.FileState) int {
	return cmp.Or(cmp.Compare(a.Begin, b.Begin), cmp.Compare(a.RowIDStart.V, b.RowIDStart.V), cmp.Compare(a.ID, b.ID))
}

// worthMerging leaves out the files that are too large for what the others would add, and a file that has no other.
// It reorders the files and returns parts of them, since each copy of 100,000 takes 30 MB.
func (p packer) worthMerging(files []catalog.FileState) (merged, left []catalog.FileState) {
	negligible := min(NegligibleSize, p.TargetSize/tinyShare)
	if len(files) > 1 && !slices.ContainsFunc(files, func(f catalog.FileState) bool { return f.Size > negligible }) {
		return slices.Clip(files), nil
	}
	rank := func(f catalog.FileState) int64 {
		if p.mustMove(f) {
			return -1
		}
		return f.Size
	}
	slices.SortStableFunc(files, func(a, b catalog.FileState) int { return cmp.Compare(rank(a), rank(b)) })
	var added int64
	taken := 0
	for i, file := range files {
		hasOthers := i > 0
		if p.mustMove(file) || hasOthers && file.Size <= max(leastGrowth*added, negligible) {
			taken = i + 1
		}
		added += p.weight(file)
	}
	return slices.Clip(files[:taken]), slices.Clip(files[taken:])
}
