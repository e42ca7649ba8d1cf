package maintenance

import (
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

// Options are the policy of all steps. What is left unset comes from the lake's own options.
type Options struct {
	// Tables limits the work to names or globs. By default flush and compaction cover every table whose auto_compact is on.
	// Snapshots span the whole lake, so none expires unless every table is named. The named tables alone give up history,
	// by Retain or by their own rules. Retain overrides the rule of a table that is named outright.
	Tables []string
	// Skip names steps for a checkpoint to leave out.
	Skip []Step
	// Shard and Shards split the tables among workers. Shard counts modulo
	// Shards, and in a checkpoint only shard 0 expires and cleans up.
	Shard, Shards int

	// Retain is how far back one must be able to travel. It defaults to expire_older_than.
	// If neither it nor KeepLast is set, nothing expires.
	Retain *time.Duration
	// KeepLast keeps this many of the newest snapshots, besides those that Retain keeps.
	KeepLast int
	// Snapshots are expired whatever their age. With these, expire_older_than does not apply.
	Snapshots []int64

	// TargetSize is the size in bytes to merge up to. It defaults to target_file_size, or 512 MiB.
	TargetSize int64
	// DeleteThreshold is the deleted share at which a file is rewritten. It defaults to rewrite_delete_threshold, or 0.95.
	DeleteThreshold *float64
	// MaxDuration is the time after which compaction starts no further batch.
	MaxDuration time.Duration
	// Where is a SQL condition on rows. Compaction takes only files that may hold such a row, by partition values and statistics.
	// It must apply to every table that is named outright, and to one at least. Other tables are left.
	Where string
	// QuietFor makes compaction leave the partitions in which a user has inserted or deleted rows within this time.
	QuietFor time.Duration
	// Rewrite also takes files of any size that do not have the table's partitioning, sort order or
	// Parquet options, and splits those of more than twice the target size.
	Rewrite bool
	// Cluster also writes files that overlap on the table's sort order again, with disjoint ranges.
	Cluster bool
	// Horizon is for a scheduler that plans and does tasks in several passes. It is that of the first [TaskList].
	Horizon Horizon

	// Grace is how long a file waits before it is deleted. It defaults to delete_older_than, or two days.
	Grace *time.Duration
	// Orphans makes cleanup also delete the lake's own files that no catalog row names.
	Orphans bool
	// AllowManyOrphans goes on even when most of a table's folder looks orphaned.
	AllowManyOrphans bool
	// DeleteExternal treats files outside the data path as the lake's own. Otherwise they are only forgotten.
	DeleteExternal bool
	// TakeOver makes this catalog the owner of the data path, though its marker names another.
	TakeOver bool
	// AllowRecent lifts the rule that nothing in use within the last hour is expired or deleted.
	AllowRecent bool

	// Progress, if set, is told what is being worked on.
	Progress func(Progress) `json:"-"`

	// only is set by a [Watcher]; see read.Selection.
	only []int64
}

// Progress is how far a step has come. Total is 0 while it is being planned.
type Progress struct {
	Step  Step
	Table string // if the step is at one
	// Done and Total count tables in a flush, snapshots in an expiry, and otherwise files.
	Done, Total int64
}

// longestTransaction is how long another client is assumed to stay in one.
const longestTransaction = time.Hour

// inUseFor is how long a snapshot or a file is kept after its last use, whatever else the options say.
func (o Options) inUseFor() time.Duration {
	if o.AllowRecent {
		return 0
	}
	return longestTransaction
}

// clone keeps a plan from changing with the caller's variables.
func (o Options) clone() Options {
	o.Tables = slices.Clone(o.Tables)
	o.Snapshots = slices.Clone(o.Snapshots)
	o.Retain = copyOf(o.Retain)
	o.Grace = copyOf(o.Grace)
	o.DeleteThreshold = copyOf(o.DeleteThreshold)
	return o
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

func (o Options) selection() read.Selection {
	return read.Selection{Names: o.Tables, Shard: o.Shard, Shards: o.Shards, Only: o.only}
}

// Steps are those that a checkpoint with these options takes, in order.
func (o Options) Steps() []Step {
	return slices.DeleteFunc(slices.Clone(allSteps), func(step Step) bool {
		lakeWide := step == Expire || step == Cleanup
		return slices.Contains(o.Skip, step) || (lakeWide && !o.selection().InShard(0))
	})
}

func (o Options) validate(steps []Step) error {
	for _, step := range slices.Concat(steps, o.Skip) {
		if !slices.Contains(allSteps, step) {
			return problem.Usage("there is no step %q", step).Hint("the steps are retention, flush, expire, compact and cleanup")
		}
	}
	switch {
	case o.Retain != nil && *o.Retain < 0, o.Grace != nil && *o.Grace < 0, o.MaxDuration < 0, o.QuietFor < 0:
		return problem.Usage("a duration is negative").Hint("give zero or more")
	case o.KeepLast < 0:
		return problem.Usage("the number of snapshots to keep is negative").Hint("give 1 or more")
	case o.TargetSize < 0:
		return problem.Usage("the target size is negative").Hint("give one such as 512MB")
	case o.DeleteThreshold != nil && !(*o.DeleteThreshold >= 0 && *o.DeleteThreshold <= 1):
		return problem.Usage("the delete threshold %v is not between 0 and 1", *o.DeleteThreshold).Hint("for 30%% write 0.3")
	case o.Shards < 0 || o.Shard < 0 || o.Shard > o.Shards:
		return problem.Usage("there is no shard %d of %d", o.Shard, o.Shards).Hint("of N shards the first is 0, and the last N-1")
	}
	return nil
}
