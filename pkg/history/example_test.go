package history_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/check"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/history"
)

func ExamplePlanRestore() {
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
	_, err = lake.Exec(ctx, "CREATE TABLE orders AS FROM range(100); DROP TABLE orders", ducklake.ExecOptions{})
	must(err)

	plan, err := history.PlanRestore(ctx, lake, history.Restore{Tables: []string{"orders"}, To: 1})
	must(err)
	defer plan.Close()
	must(plan.Apply(ctx, history.CommitOptions{Author: "etl"}))
	report, err := check.Run(ctx, lake, check.Options{Deep: true})
	must(err)
	fmt.Println(plan.Steps[0].Action, plan.Steps[0].Object, plan.Steps[0].RowsAdded, report.Sound)
	// Output: create main.orders 100 true
}
