package ducklake

import (
	"context"

	"github.com/lakectl/lakectl/internal/usersql"
)

// ExecOptions say how [Lake.Exec] commits.
type ExecOptions struct {
	// Author and Message go on every snapshot made.
	Author, Message string
	// SingleTransaction makes the script all or nothing, and one snapshot.
	SingleTransaction bool
	// Progress, if set, is told before each statement how many have run.
	Progress func(done, total int)
}

// ExecResult is what a script committed.
type ExecResult struct {
	Statements []Executed `json:"statements"`
	Snapshots  []int64    `json:"snapshots"`
}

// Executed is a committed statement.
type Executed struct {
	Line int    `json:"line"`
	Kind string `json:"kind"` // its keyword, such as INSERT
	Rows *int64 `json:"rows"` // that it changed; nil for a statement that changes none by nature
	// Snapshot is nil if its transaction changed nothing in the lake.
	Snapshot *int64 `json:"snapshot_id"`
}

// Exec runs SQL that writes. Each statement commits by itself, unless it stands
// between BEGIN and COMMIT. A transaction that loses to another writer is run again.
// It stops at the first failure, and then too returns what was committed, unless nothing has run.
//
// With args, which are as for [Lake.Query], the SQL must be one INSERT, UPDATE, DELETE or MERGE.
func (l *Lake) Exec(ctx context.Context, sql string, options ExecOptions, args ...any) (*ExecResult, error) {
	done, err := usersql.Exec(ctx, l, sql, usersql.ExecOptions(options), args)
	if done == nil {
		return nil, err
	}
	result := &ExecResult{Snapshots: done.Snapshots}
	for _, statement := range done.Statements {
		result.Statements = append(result.Statements, Executed(statement))
	}
	return result, err
}
