package ducklake_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/ducklake"
)

func ExampleLake_Tables() {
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

	result, err := lake.Exec(ctx, "CREATE TABLE orders AS FROM range(100)", ducklake.ExecOptions{})
	must(err)
	_, err = lake.Exec(ctx, "DELETE FROM orders WHERE range < 40", ducklake.ExecOptions{})
	must(err)

	then, err := lake.Resolve(ctx, fmt.Sprint(result.Snapshots[0]))
	must(err)
	for _, at := range []*ducklake.Point{&then, nil} {
		tables, err := lake.Tables(ctx, at)
		must(err)
		fmt.Println(tables[0].Name, tables[0].Rows)
	}
	// Output:
	// orders 100
	// orders 60
}
