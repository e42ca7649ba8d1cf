// Package commit makes the catalog's transactions for flush, compaction and expiry.
package commit

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/retention"
)

// Committer commits for one run.
type Committer struct {
	// Run is the id under which the run holds its leases.
	Run string
	// DeleteExternal queues files for cleanup that are not the lake's own too. Otherwise they are only forgotten.
	DeleteExternal bool
	// Rules are those that an expiry was planned with.
	Rules *retention.Rules
	// Synced returns when the files of the rewrites are on the disk.
	Synced func() error
}

// Rewrite is a task whose files have been written.
type Rewrite struct {
	// Lease is the resource that the run must still have.
	Lease  string
	Inputs catalog.Inputs
	Result catalog.Replacement
}

// Files makes one snapshot of the rewrites, if the run still has their leases and all their inputs are as they were planned.
func (c Committer) Files(ctx context.Context, lake *catalog.Catalog, info catalog.SnapshotInfo, rewrites []Rewrite) error {
	var inputs []catalog.Inputs
	var results []catalog.Replacement
	var leases []string
	for _, rewrite := range rewrites {
		inputs = append(inputs, rewrite.Inputs)
		results = append(results, rewrite.Result)
		leases = append(leases, rewrite.Lease)
	}
	leases = slices.Compact(slices.Sorted(slices.Values(leases)))
	// The disk may work during the transaction only where no other writer would wait for its lock.
	if !lake.Location.IsExclusive() {
		if err := c.Synced(); err != nil {
			return err
		}
	}
	_, err := lake.Commit(ctx, func(commit *catalog.Commit) error {
		if err := commit.State().Lock(ctx); err != nil {
			return err
		}
		if err := state.RequireLeases(ctx, commit.Tx, c.Run, leases); err != nil {
			return err
		}
		if err := commit.Files().CheckInputs(ctx, inputs...); err != nil {
			return err
		}
		if err := state.SaveRowCounts(ctx, commit.Tx); err != nil {
			return err
		}
		commit.Begin(info)
		released, err := commit.ReplaceFiles(ctx, results...)
		if err != nil {
			return err
		}
		if !c.DeleteExternal {
			// An imported original is left alone, even under the data path.
			released = slices.DeleteFunc(released, func(f catalog.File) bool { return !datafile.IsLakeName(f.Path) })
		}
		if err := commit.Queue().Add(ctx, c.queueable(lake.Settings.DataPath, released)); err != nil {
			return err
		}
		return c.Synced()
	})
	return err
}

func (c Committer) queueable(dataPath string, files []catalog.File) []catalog.File {
	if c.DeleteExternal {
		return files
	}
	own, _ := reclaim.Split(dataPath, files)
	return own
}
