package session

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
)

// SuspendRetry must precede a transaction that deletes rows and has a retry of its own.
// The extension's would commit deletes on files that a compaction has merged away meanwhile.
func SuspendRetry(ctx context.Context, conn *engine.Conn) (resume func(), err error) {
	resume = func() { _ = conn.Exec(context.WithoutCancel(ctx), "RESET ducklake_max_retry_count") } // only a broken engine cannot
	return resume, conn.Exec(ctx, "SET ducklake_max_retry_count = 0")
}
