package ducklake_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/pkg/ducklake"
)

// newShop makes a lake with a table of orders in a temporary folder.
func newShop(ctx context.Context) (location string, remove func()) {
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	location = filepath.Join(dir, "lake.ducklake")
	lake, err := ducklake.Create(ctx, location, ducklake.CreateOptions{})
	check(err)
	_, err = lake.Exec(ctx, `CREATE TABLE orders AS
		FROM (VALUES (1, 'eu', 19.90), (2, 'us', 5.00), (3, 'eu', 120.00)) AS o(id, region, total)`, ducklake.ExecOptions{})
	check(err)
	check(lake.Close())
	return location, func() { os.RemoveAll(dir) }
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func ExampleLake_Query() {
	ctx := context.Background()
	location, remove := newShop(ctx)
	defer remove()

	lake, err := ducklake.Open(ctx, location, ducklake.Options{})
	check(err)
	defer lake.Close()

	rows, err := lake.Query(ctx, "SELECT id, total FROM orders WHERE region = ? AND total > ? ORDER BY id", "eu", 10)
	check(err)
	defer rows.Close()
	fmt.Println(rows.Columns())
	for rows.Next() {
		var id int
		var total string // exact; a float64 would do too
		check(rows.Scan(&id, &total))
		fmt.Println(id, total)
	}
	check(rows.Err())
	// Output:
	// [{id INTEGER} {total DECIMAL(5,2)}]
	// 1 19.90
	// 3 120.00
}

func ExampleLake_QueryAt() {
	ctx := context.Background()
	location, remove := newShop(ctx)
	defer remove()

	lake, err := ducklake.Open(ctx, location, ducklake.Options{Writable: true})
	check(err)
	defer lake.Close()

	before, err := lake.Resolve(ctx, "latest") // or a snapshot id, a tag, a time, or an age such as 7d
	check(err)
	_, err = lake.Exec(ctx, "DELETE FROM orders WHERE region = ?", ducklake.ExecOptions{Message: "Close the EU shop"}, "eu")
	check(err)

	for _, at := range []*ducklake.Point{&before, nil} {
		rows, err := lake.QueryAt(ctx, at, "SELECT count(*) FROM orders")
		check(err)
		var count int
		rows.Next()
		check(rows.Scan(&count))
		check(rows.Close())
		fmt.Println(count)
	}
	// Output:
	// 3
	// 1
}

func ExampleKindOf() {
	ctx := context.Background()
	location, remove := newShop(ctx)
	defer remove()

	lake, err := ducklake.Open(ctx, location, ducklake.Options{})
	check(err)
	defer lake.Close()

	_, err = lake.Query(ctx, "FROM ordres")
	switch ducklake.KindOf(err) {
	case ducklake.KindNotFound: // errors.Is(err, ducklake.ErrNotFound) is true too
		fmt.Println(err)
		fmt.Println(ducklake.Hint(err))
	case ducklake.KindBusy:
		fmt.Println("try again later")
	default:
		check(err)
	}
	// Output:
	// there is no table ordres
	// did you mean main.orders?
}

func ExamplePlan() {
	ctx := context.Background()
	location, remove := newShop(ctx)
	defer remove()

	lake, err := ducklake.Open(ctx, location, ducklake.Options{Writable: true})
	check(err)
	defer lake.Close()

	plan, err := lake.PlanSetting(ctx, ducklake.Scope{Table: "orders"}, "target_file_size", new("256MB"))
	check(err)
	preview, err := plan.Preview(ctx)
	check(err)
	fmt.Println("would set", preview.Key, "of", preview.Object)
	report, err := plan.Apply(ctx)
	check(err)
	fmt.Println("set it to", *report.Value)
	// Output:
	// would set target_file_size of main.orders
	// set it to 256000000
}

func ExampleLake_Tables() {
	ctx := context.Background()
	location, remove := newShop(ctx)
	defer remove()

	lake, err := ducklake.Open(ctx, location, ducklake.Options{Writable: true})
	check(err)
	defer lake.Close()
	_, err = lake.Exec(ctx, "DELETE FROM orders WHERE id = 1", ducklake.ExecOptions{})
	check(err)

	then, err := lake.Resolve(ctx, "1")
	check(err)
	for _, at := range []*ducklake.Point{&then, nil} {
		tables, err := lake.Tables(ctx, at)
		check(err)
		fmt.Println(tables[0].Name, tables[0].Rows)
	}
	// Output:
	// orders 3
	// orders 2
}
