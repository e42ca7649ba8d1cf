package layout

import (
	"cmp"
	"math"
	"slices"
)

const (
	// leastGain is the share by which a cluster must cut the bytes that a lookup of its own rows reads.
	// So a small file that spans a clustered table does not have all of it written again.
	leastGain = 0.2
	// A file joins a cluster if at least this share of its range lies within the cluster's.
	leastShared = 0.2
	// It also joins if the range holds this many times its own bytes. It would be written again anyway,
	// and two clusters side by side would still overlap at their ends.
	crowded = 1.5
	// filesPerCluster bounds a task's memory when its files are tiny.
	filesPerCluster = 1000
)

// MostBytesSorted bounds the input of a task that writes several files, and so its time and its temporary space.
// A pass over a table divides the overlap by the number of files that each task writes.
func MostBytesSorted(targetSize int64) int64 {
	const fewestFiles, mostFiles, usualBytes = 4, 64, 2 << 30
	targetSize = min(targetSize, math.MaxInt64/mostFiles)
	return max(fewestFiles*targetSize, min(mostFiles*targetSize, usualBytes))
}

// Cluster is overlapping files that are worth writing again with disjoint ranges.
type Cluster struct {
	Files []int64
	// Gain is the bytes that lookups save, as a multiple of what they would read at best.
	Gain float64
}

// Clusters picks one pass's clusters, which share no file, among the files that movable accepts. If that is nil, all may move.
// What they give may be clustered further.
func (r Ranges) Clusters(targetSize int64, movable func(file int64) bool) (clusters []Cluster) {
	lengths := r.lengths()
	density := r.stack(func(file Range) float64 { return float64(file.Size) / lengths.over(file) })
	c := clusterer{bytes: r.sum(density), targetSize: targetSize}
	for _, file := range r.Files {
		if movable == nil || movable(file.File) {
			c.free = append(c.free, file)
		}
	}
	// Wide files come first, since they cost lookups the most. Among those of like width, neighbours stay together.
	width := func(file Range) int { return math.Ilogb(max(c.bytes.inside(file), 1)) }
	slices.SortFunc(c.free, func(a, b Range) int {
		return cmp.Or(cmp.Compare(width(b), width(a)), cmp.Compare(a.Low, b.Low), cmp.Compare(a.File, b.File))
	})
	c.taken = make([]bool, len(c.free))
	for seed, file := range c.free {
		alone := c.bytes.inside(file) < (1+leastGain/2)*float64(file.Size)
		if c.taken[seed] || alone {
			continue
		}
		if cluster := c.around(seed); cluster.Gain >= leastGain {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

type clusterer struct {
	// bytes is how many of the partition's have keys in each cell.
	bytes      sums
	targetSize int64
	free       []Range
	taken      []bool
}

// around gathers the files that overlap one, and those that overlap these. It takes them if that gains enough.
func (c *clusterer) around(seed int) Cluster {
	members := []int{seed}
	c.taken[seed] = true
	hull := c.free[seed]
	for grown := true; grown; {
		grown = false
		for i, file := range c.free {
			// Two files always fit, or those far too large would stay as they are.
			fits := len(members) == 1 || hull.Size+file.Size <= MostBytesSorted(c.targetSize)
			if c.taken[i] || !fits || len(members) == filesPerCluster || !c.joins(file, hull) {
				continue
			}
			members = append(members, i)
			c.taken[i] = true
			grown = grown || file.Low < hull.Low || file.High > hull.High
			hull = Range{Low: min(hull.Low, file.Low), High: max(hull.High, file.High), Size: hull.Size + file.Size}
		}
	}
	cluster := Cluster{Gain: c.gain(members, hull)}
	for _, i := range members {
		cluster.Files = append(cluster.Files, c.free[i].File)
		c.taken[i] = cluster.Gain >= leastGain
	}
	return cluster
}

func (c *clusterer) joins(file, hull Range) bool {
	if !file.Overlaps(hull) {
		return false
	}
	shared := Range{Low: max(file.Low, hull.Low), High: min(file.High, hull.High)}
	inRange := c.bytes.inside(file)
	return c.bytes.inside(shared) >= leastShared*inRange || inRange >= crowded*float64(file.Size)
}

// gain weighs each file by its size and by the share of lookups that read it. Afterwards a lookup reads one file of their usual size.
func (c *clusterer) gain(members []int, hull Range) float64 {
	if len(members) < 2 {
		return 0
	}
	var before, usualSize float64
	for _, i := range members {
		size := float64(c.free[i].Size)
		before += size * c.bytes.inside(c.free[i])
		usualSize += size * size / float64(hull.Size)
	}
	after := usualSize * c.bytes.inside(hull)
	return (before - after) / (usualSize * float64(hull.Size))
}
