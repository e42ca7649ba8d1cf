package lifecycle_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/lifecycle"
)

func ExamplePlanBackup() {
	ctx := context.Background()
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "lake")
	must(err)
	defer os.RemoveAll(dir)
	lake, err := ducklake.Create(ctx, filepath.Join(dir, "lake.ducklake"), ducklake.CreateOptions{})
	must(err)
	defer lake.Close()
	_, err = lake.Exec(ctx, "CREATE TABLE orders AS FROM range(100)", ducklake.ExecOptions{})
	must(err)

	destination := filepath.Join(dir, "backup.ducklake")
	backup, err := lifecycle.PlanBackup(ctx, lake, lifecycle.BackupOptions{Destination: destination})
	must(err)
	must(backup.Apply(ctx))

	holds, err := lifecycle.Holds(ctx, lake)
	must(err)
	fmt.Println(len(holds), holds[0].ID == *backup.HoldID)
	// Output: 1 true
}
