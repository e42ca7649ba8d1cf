package check_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/check"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func ExampleRun() {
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
	files, err := lake.Files(ctx, "orders", nil)
	must(err)
	must(os.Remove(files[0].Path))

	report, err := check.Run(ctx, lake, check.Options{})
	must(err)
	fmt.Println(report.Sound, report.Findings[0].Code)
	// Output: false missing_file
}
