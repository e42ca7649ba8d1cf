package delta_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
	"github.com/lakectl/lakectl/pkg/migrate/delta"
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
	folder := filepath.Join(dir, "orders")
	must(os.MkdirAll(filepath.Join(folder, "_delta_log"), 0o750))
	commit := `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"1","format":{"provider":"parquet"},"partitionColumns":[],"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"long\",\"nullable\":true}]}"}}`
	must(os.WriteFile(filepath.Join(folder, "_delta_log", "00000000000000000000.json"), []byte(commit), 0o600))

	migration, err := migrate.Plan(ctx, lake, delta.Source{Tables: []string{folder}}, migrate.Options{})
	must(err)
	must(migration.Apply(ctx))
	fmt.Println(migration.Tables[0].Name, migration.Tables[0].Rows)
	// Output: main.orders 0
}
