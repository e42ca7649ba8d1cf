package duckdb_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
	"github.com/lakectl/lakectl/pkg/migrate/duckdb"
)

func ExampleSource() {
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
	file := filepath.Join(dir, "shop.duckdb")
	_, err = lake.Exec(ctx, "ATTACH '"+file+"'; CREATE TABLE shop.orders AS FROM range(100); DETACH shop", ducklake.ExecOptions{})
	must(err)

	migration, err := migrate.Plan(ctx, lake, duckdb.Source{Files: []string{file}}, migrate.Options{})
	must(err)
	must(migration.Apply(ctx))
	fmt.Println(migration.Tables[0].Name, migration.Tables[0].Rows)
	// Output: main.orders 100
}
