package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

func (c *Catalog) canLookUp() bool { return !c.Location.IsFile() && !c.ExtensionOnly() }

// RetryLakeWrite runs a whole transaction of the extension's again while it loses to other writers. A commit that
// gets no answer is looked up, and never repeated. If it is found by its id, lookedUp is its snapshot.
func (c *Catalog) RetryLakeWrite(ctx context.Context, commitID string, attempt func() error) (lookedUp Optional, err error) {
	var before Snapshot
	if c.canLookUp() {
		before, err = Get(ctx, c, func(tx *Tx) (Snapshot, error) { return tx.Snapshots().Latest(ctx) })
		if err != nil {
			return lookedUp, err
		}
	}
	err = c.db.RetryExtension(ctx, attempt)
	if c.db.Unanswered(err) && failure.Of(err) == failure.Transient {
		return c.lookUpLakeCommit(ctx, before.ID, commitID, err)
	}
	return lookedUp, err
}

// lookUpLakeCommit returns the snapshot of a commit that got no answer, if it was made.
// before is the newest snapshot ahead of it. It may have no id.
func (c *Catalog) lookUpLakeCommit(ctx context.Context, before int64, commitID string, cause error) (made Optional, err error) {
	newest := int64(-1)
	find := func(commit *Commit) error {
		newest = commit.Base.ID
		query := fmt.Sprintf("SELECT snapshot_id FROM %s WHERE snapshot_id > %d AND commit_extra_info LIKE %s",
			commit.sql.NativeTable("ducklake_snapshot_changes"), before, engine.Literal(commitInfoPrefix+commitID+`"%`))
		if err := commit.sql.Get(ctx, "SELECT max(snapshot_id::BIGINT) FROM "+commit.sql.Native(query), &made); err != nil {
			return err
		}
		return ErrNothingToCommit
	}
	err = failure.Retry(ctx, failure.For(backend.LookUpTimeout, failure.Unavailable), func() error {
		// Taking the next snapshot id waits for a commit that is still under way.
		_, err := c.Commit(ctx, find)
		return err
	})
	switch {
	case err == nil && commitID != "" && made.Valid:
		return made, nil
	case err == nil && (commitID != "" || newest == before):
		return Optional{}, c.db.ErrNotCommitted(cause)
	}
	const message = "the catalog %s did not confirm a commit, which may have been done as a snapshot after %d"
	return Optional{}, problem.New(message, c.Location, before).
		Hint("look at `lakectl snapshots` before you repeat the command, and run `lakectl check`: " +
			"the DuckLake extension deletes the new files of such a commit").
		Kind(problem.ErrInDoubt)
}
