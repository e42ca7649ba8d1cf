package migrate_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
	"github.com/lakectl/lakectl/pkg/migrate/parquet"
)

func ExamplePlan() {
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
	folder := filepath.Join(dir, "orders")
	_, err = lake.Exec(ctx, "COPY (SELECT range AS id, range % 2 AS shop FROM range(100)) TO '"+folder+"' (FORMAT parquet, PARTITION_BY shop)", ducklake.ExecOptions{})
	must(err)

	migration, err := migrate.Plan(ctx, lake, parquet.Source{Tables: []string{folder}}, migrate.Options{As: "sales.orders", Copy: true})
	must(err)
	must(migration.Apply(ctx))
	fmt.Println(migration.Tables[0].Name, migration.Tables[0].Rows)
	// Output: sales.orders 100
}
