package ducklake

import (
	"context"

	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/usersql"
)

// ExecOptions say how [Lake.Exec] commits.
type ExecOptions struct {
	// Author and Message go on every snapshot made.
	Author, Message string
	// SingleTransaction makes the script all or nothing, and one snapshot.
	SingleTransaction bool
	// Assertions are queries that run after the script, in its transaction. If one returns rows, nothing is
	// committed, and the error is [ErrUnsound]. With any, the script is one transaction, and must be able to roll back.
	Assertions []string
	// Progress, if set, is told before each statement how many have run.
	Progress func(done, total int)
}

// ExecResult is what a script committed.
type ExecResult struct {
	Statements []Executed `json:"statements"`
	Snapshots  []int64    `json:"snapshots"`
	// FailedLine is where the statement that failed starts, or 0.
	FailedLine int `json:"failed_line,omitempty"`
	// FailedAssertions are those that returned rows.
	FailedAssertions []FailedAssertion `json:"-"`
}

// FailedAssertion is a query of [ExecOptions.Assertions] that returned rows.
type FailedAssertion struct {
	Query   string
	Columns []string
	// Rows are the first 20, as DuckDB's text. NULL is nil.
	Rows [][]*string
	// More means that it returned further rows.
	More bool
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
// If earlier statements were committed, the error is [ErrPartial].
//
// With args, which are as for [Lake.Query], the SQL must be one INSERT, UPDATE, DELETE or MERGE.
func (l *Lake) Exec(ctx context.Context, sql string, options ExecOptions, args ...any) (*ExecResult, error) {
	done, err := usersql.Exec(ctx, l, sql, usersql.ExecOptions(options), args)
	if done == nil {
		return nil, err
	}
	result := &ExecResult{Snapshots: done.Snapshots, FailedLine: done.FailedLine}
	for _, statement := range done.Statements {
		result.Statements = append(result.Statements, Executed(statement))
	}
	for _, failed := range guard.FailedAssertions(err) {
		result.FailedAssertions = append(result.FailedAssertions, exportAssertion(failed))
	}
	return result, err
}

func exportAssertion(failed guard.FailedAssertion) FailedAssertion {
	exported := FailedAssertion{Query: failed.Query, More: failed.More}
	for _, column := range failed.Columns {
		exported.Columns = append(exported.Columns, column.Name)
	}
	for _, cells := range failed.Rows {
		row := make([]*string, len(cells))
		for i, cell := range cells {
			if !cell.Null {
				row[i] = &cell.Text
			}
		}
		exported.Rows = append(exported.Rows, row)
	}
	return exported
}
