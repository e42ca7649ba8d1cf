package migrate_test

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/iceberg/export"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// The lakes and sources of the examples, which have no testing.T.

func orPanic(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// scratchLake returns an empty lake, and the folder that it is in.
func scratchLake() (lake *ducklake.Lake, dir string, remove func()) {
	dir, err := os.MkdirTemp("", "lake")
	orPanic(err)
	lake, err = ducklake.Create(context.Background(), filepath.Join(dir, "lake.ducklake"), ducklake.CreateOptions{})
	orPanic(err)
	return lake, dir, func() {
		orPanic(lake.Close())
		orPanic(os.RemoveAll(dir))
	}
}

// lakeAfter runs SQL in a lake of its own below dir.
func lakeAfter(dir, statements string) *ducklake.Lake {
	lake, err := ducklake.Create(context.Background(), filepath.Join(dir, "writer.ducklake"), ducklake.CreateOptions{})
	orPanic(err)
	_, err = lake.Exec(context.Background(), statements, ducklake.ExecOptions{})
	orPanic(err)
	return lake
}

func writeIcebergOrders(dir string) string {
	lake := lakeAfter(dir, "CREATE TABLE orders AS FROM range(100)")
	defer lake.Close()
	plan, err := export.Plan(context.Background(), lake, export.Options{Tables: []string{"orders"}, To: dir + "/warehouse"})
	orPanic(err)
	report, err := plan.Apply(context.Background())
	orPanic(err)
	return report.Tables[0].Metadata
}

func writeDeltaOrders(dir string) string {
	const commit = `{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
		{"metaData": {"id": "1", "schemaString": "{\"type\": \"struct\", \"fields\": [{\"name\": \"id\", \"type\": \"long\"}]}"}}`
	orPanic(os.MkdirAll(dir+"/orders/_delta_log", 0o750))
	orPanic(os.WriteFile(dir+"/orders/_delta_log/00000000000000000000.json", []byte(commit), 0o600))
	return dir + "/orders"
}

func writeParquetOrders(dir string) string {
	const rows = "SELECT range AS id, range % 2 AS shop FROM range(100)"
	orPanic(lakeAfter(dir, "COPY ("+rows+") TO '"+dir+"/orders' (FORMAT parquet, PARTITION_BY shop)").Close())
	return dir + "/orders"
}

func writeDuckDBOrders(dir string) string {
	file := dir + "/shop.duckdb"
	orPanic(lakeAfter(dir, "ATTACH '"+file+"'; CREATE TABLE shop.orders AS FROM range(100); DETACH shop").Close())
	return file
}
