package iceberg_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
	"github.com/lakectl/lakectl/pkg/migrate/iceberg"
)

func Example() {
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

	export, err := iceberg.PlanExport(ctx, lake, iceberg.ExportOptions{Tables: []string{"orders"}, To: filepath.Join(dir, "warehouse")})
	must(err)
	must(export.Apply(ctx))

	other, err := ducklake.Create(ctx, filepath.Join(dir, "other.ducklake"), ducklake.CreateOptions{})
	must(err)
	defer other.Close()
	migration, err := migrate.Plan(ctx, other, iceberg.Source{Tables: []string{export.Tables[0].Metadata}}, migrate.Options{Copy: true})
	must(err)
	must(migration.Apply(ctx))
	fmt.Println(migration.Tables[0].Name, migration.Tables[0].Rows)
	// Output: main.orders 100
}
