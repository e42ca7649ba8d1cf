package load_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/load"
)

func ExampleNewPlan() {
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

	csv := strings.NewReader("id;total\n1;9,50\n2;12,25\n")
	plan, err := load.NewPlan(ctx, lake, load.Request{Table: "orders", Sources: []string{"-"}, Stdin: csv})
	must(err)
	defer plan.Close()
	result, err := plan.Apply(ctx)
	must(err)
	fmt.Println(result.Inserted)
	// Output: 2
}
