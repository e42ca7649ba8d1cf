package maintenance_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func ExampleCheckpoint() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	lake, err := ducklake.Create(ctx, filepath.Join(dir, "lake.ducklake"), ducklake.CreateOptions{})
	if err != nil {
		panic(err)
	}
	defer lake.Close()
	if _, err := lake.Exec(ctx, "CREATE TABLE t AS FROM range(100); INSERT INTO t VALUES (100)", ducklake.ExecOptions{}); err != nil {
		panic(err)
	}

	report, err := maintenance.Checkpoint(ctx, lake, maintenance.Options{Retain: new(7 * 24 * time.Hour)})
	if err != nil {
		panic(err)
	}
	fmt.Println(report.Flush.Rows, "row flushed;", report.Compact.FilesReplaced, "files merged into", report.Compact.FilesWritten)
	// Output: 1 row flushed; 2 files merged into 1
}
