package migrate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lakectl/lakectl/pkg/migrate"
)

func ExampleIceberg() {
	ctx := context.Background()
	lake, dir, remove := scratchLake()
	defer remove()
	source := migrate.Iceberg{Tables: []string{writeIcebergOrders(dir)}}

	plan, err := migrate.PlanImport(ctx, lake, source, migrate.Options{Copy: true})
	if err != nil {
		log.Panic(err)
	}
	report, err := plan.Apply(ctx)
	fmt.Println(report.Tables[0].Name, report.Tables[0].Rows, err)
	// Output: main.orders 100 <nil>
}

// A preview says what Apply would do, and changes nothing.
func ExampleDelta() {
	ctx := context.Background()
	lake, dir, remove := scratchLake()
	defer remove()
	source := migrate.Delta{Tables: []string{writeDeltaOrders(dir)}}

	plan, err := migrate.PlanImport(ctx, lake, source, migrate.Options{History: 1})
	if err != nil {
		log.Panic(err)
	}
	report, err := plan.Preview(ctx)
	fmt.Println(report.Tables[0].Name, report.Tables[0].Snapshots, err)
	// Output: main.orders 1 <nil>
}

func ExampleParquet() {
	ctx := context.Background()
	lake, dir, remove := scratchLake()
	defer remove()
	source := migrate.Parquet{Tables: []string{writeParquetOrders(dir)}}

	plan, err := migrate.PlanImport(ctx, lake, source, migrate.Options{As: "sales.orders", Copy: true})
	if err != nil {
		log.Panic(err)
	}
	report, err := plan.Apply(ctx)
	fmt.Println(report.Tables[0].Name, report.Tables[0].Rows, err)
	// Output: sales.orders 100 <nil>
}

func ExampleDuckDB() {
	ctx := context.Background()
	lake, dir, remove := scratchLake()
	defer remove()
	source := migrate.DuckDB{Files: []string{writeDuckDBOrders(dir)}}

	plan, err := migrate.PlanImport(ctx, lake, source, migrate.Options{Verify: migrate.VerifyRows, Finish: true})
	if err != nil {
		log.Panic(err)
	}
	report, err := plan.Apply(ctx)
	fmt.Println(report.Tables[0].Name, report.Tables[0].Rows, err)
	// Output: main.orders 100 <nil>
}
