package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// What the DuckLake extension calls its own things. The connections here are those to the attached lake.
const (
	// InliningSetting is the most rows of a write that are inlined, unless the lake has an option for that.
	InliningSetting = "ducklake_default_data_inlining_row_limit"
	// RetrySetting is how often the extension repeats a commit by itself.
	RetrySetting = "ducklake_max_retry_count"
	// ScanOperator reads a table of the lake in DuckDB's plans.
	ScanOperator = "DUCKLAKE_SCAN"
	// OwnLakePlaceholder stands, in braces, for the lake's name in a view's stored SQL.
	OwnLakePlaceholder = "DUCKLAKE_CATALOG"
	// RowIsUncommitted is true of the rows of a user's table that the open transaction has written.
	RowIsUncommitted = "(snapshot_id IS NULL)"
	// FirstUncommittedRowID is where the ids of those rows start. One that is updated before the commit may keep such an id.
	FirstUncommittedRowID = 1_000_000_000_000_000_000
	// RowWillBeInlined is true of those of them that it is going to inline.
	RowWillBeInlined = "(filename = '__ducklake_inlined_transaction_local_data')"
)

// The extension's functions that lakectl looks for in users' SQL, under both of their names.
var (
	AddFilesFunctions      = withPrefix("add_data_files")
	SetOptionFunctions     = withPrefix("set_option")
	CommitMessageFunctions = withPrefix("set_commit_message")
	CommitFunctions        = withPrefix("commit")
	ChangeFeedFunctions    = withPrefix("table_changes", "table_insertions", "table_deletions")
)

func withPrefix(functions ...string) []string {
	var names []string
	for _, function := range functions {
		names = append(names, function, "ducklake_"+function)
	}
	return names
}

// MaintenanceFunctions run the extension's own maintenance, which knows nothing of tags, holds,
// foreign files and open transactions. Each has the command of lakectl's that does its job.
var MaintenanceFunctions = map[string]remedy.Name{
	"ducklake_cleanup_old_files":     "`lakectl cleanup`",
	"ducklake_delete_orphaned_files": remedy.DeleteOrphans,
	"ducklake_expire_snapshots":      "`lakectl expire`",
	"ducklake_flush_inlined_data":    "`lakectl flush`",
	"ducklake_merge_adjacent_files":  "`lakectl compact`",
	"ducklake_rewrite_data_files":    "`lakectl compact`",
	"merge_adjacent_files":           "`lakectl compact`",
	"checkpoint":                     "`lakectl checkpoint`",
	"force_checkpoint":               "`lakectl checkpoint`",
}

// IsMaintenanceOperator reports whether a step of DuckDB's plan runs the extension's own maintenance.
func IsMaintenanceOperator(name string) bool {
	name = strings.ToLower(name)
	return MaintenanceFunctions[name] != "" || name == "ducklake_compaction" || name == "ducklake_flush_data"
}

// SetCommitInfo says what the open transaction's snapshot records. What is empty is left out.
func SetCommitInfo(ctx context.Context, lake *engine.Conn, author, message string, info CommitInfo) error {
	orNull := func(text string) string { return "nullif(" + engine.Literal(text) + ", '')" }
	return lake.Exec(ctx, fmt.Sprintf("CALL ducklake_set_commit_message('%s', %s, %s, extra_info => %s)",
		LakeName, orNull(author), orNull(message), orNull(info.String())))
}

// LastCommitted is the last snapshot made through the attached lake, if any. It is not interrupted.
func LastCommitted(ctx context.Context, lake *engine.Conn) (id Optional, err error) {
	err = lake.Get(context.WithoutCancel(ctx), "SELECT id::BIGINT FROM ducklake_last_committed_snapshot('"+LakeName+"')", &id)
	return id, err
}

// PinSnapshot makes the open transaction choose now the snapshot that it reads, and not at its first use of a table.
func PinSnapshot(ctx context.Context, lake *engine.Conn) error {
	return lake.Exec(ctx, "FROM ducklake_current_snapshot('"+LakeName+"')")
}

// InLake fills in the placeholder by which a view's SQL names its own lake.
func InLake(sql string) string {
	var b strings.Builder
	s := sqltext.Parse(sql)
	end := 0
	for i, token := range s.Tokens {
		if s.Matches(i, "{", OwnLakePlaceholder, "}", ".") {
			b.WriteString(sql[end:token.Start] + LakeName)
			end = s.At(i + 2).End
		}
	}
	return b.String() + sql[end:]
}
