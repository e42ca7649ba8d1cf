// Command demo runs a lakectl binary through its main job, in a scratch folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// tour is what to say, each followed by the commands that show it.
var tour = []struct {
	title    string
	commands [][]string
}{
	{"Create a lake, and load TPC-H data from CSV, JSON and Parquet", [][]string{
		{"init"},
		{"load", "orders", "orders-1.csv", "--author", "etl", "-m", "First half of the orders"},
		{"load", "orders", "orders-2.csv", "--author", "etl", "-m", "Second half of the orders"},
		{"load", "nation", "nation.json", "--author", "etl"},
		{"load", "customer", "customer.parquet", "--author", "etl"},
	}},
	{"Change rows, and add a column", [][]string{
		{
			"exec", "UPDATE orders SET o_orderstatus = 'F' WHERE o_orderstatus = 'P'",
			"--author", "nightly-job", "-m", "Close pending orders",
		},
		{"exec", "ALTER TABLE orders ADD COLUMN gift BOOLEAN DEFAULT 'false'", "--author", "etl", "-m", "Track gifts"},
	}},
	{"See who did what", [][]string{{"snapshots"}}},
	{"Query the present, and the past", [][]string{
		{"query", byStatus},
		{"query", byStatus, "--at", "4"},
	}},
	{"Maintain the lake: see the plan, then carry it out", [][]string{
		{"checkpoint", "--retain", "7d", "--dry-run"},
		{"checkpoint", "--retain", "7d"},
	}},
	{"Bring in an Iceberg table, without copying its data", [][]string{
		{"migrate", "iceberg", "warehouse/lineitem"},
		{"query", `SELECT n_name AS nation, round(sum(l_extendedprice)) AS revenue
    FROM lineitem JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
    JOIN nation ON c_nationkey = n_nationkey GROUP BY ALL ORDER BY revenue DESC LIMIT 3`},
		{"tables"},
	}},
}

const byStatus = "SELECT o_orderstatus, count(*) AS orders FROM orders GROUP BY ALL ORDER BY 1"

func main() {
	bare := flag.Bool("bare", false, "give the binary an empty home folder and no way to fetch extensions, and delete the lake afterwards")
	picture := flag.String("picture", "", "in place of the tour, draw a short session into this SVG `file`")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: demo [-bare | -picture FILE] LAKECTL")
		os.Exit(2)
	}
	if err := run(context.Background(), flag.Arg(0), *bare, *picture); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, bare bool, picture string) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "lakectl-demo-")
	if err != nil {
		return err
	}
	if err := writeSamples(ctx, dir); err != nil {
		return err
	}
	if picture != "" {
		return errors.Join(drawPicture(ctx, binary, dir, picture), os.RemoveAll(dir))
	}
	for _, stop := range tour {
		fmt.Printf("\n# %s\n", stop.title)
		for _, args := range stop.commands {
			fmt.Printf("\n$ lakectl %s\n", spell(args))
			cmd := command(ctx, binary, dir, args)
			cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
			if bare {
				cmd.Env = []string{"HOME=" + dir, "LAKECTL_EXTENSION_SOURCES=none"}
			}
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("lakectl %s: %w", args[0], err)
			}
		}
	}
	if bare {
		return os.RemoveAll(dir)
	}
	fmt.Printf("\nThe lake is yours to play with, and to delete:\n\n  cd %s && %s tables\n", dir, binary)
	return nil
}

// command names the catalog, so that no setting of the user's leads to a real lake.
func command(ctx context.Context, binary, dir string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, append([]string{"--catalog", "lake.ducklake"}, args...)...)
	cmd.Dir = dir
	return cmd
}

func spell(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if strings.Contains(arg, " ") {
			words[i] = `"` + arg + `"`
		}
	}
	return strings.Join(words, " ")
}

// writeSamples stands in for the systems that the data would come from.
func writeSamples(ctx context.Context, dir string) error {
	db, err := engine.Open(engine.Config{Notify: func(notice string) { fmt.Fprintln(os.Stderr, notice) }})
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Load(ctx, "tpch", "avro", "iceberg"); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, "warehouse"), 0o755); err != nil {
		return err
	}
	to := func(name string) string { return " TO " + engine.Literal(filepath.Join(dir, name)) }
	return db.Exec(ctx, `CALL dbgen(sf = 0.01);
		COPY (FROM orders WHERE o_orderkey <= 30000)`+to("orders-1.csv")+`;
		COPY (FROM orders WHERE o_orderkey > 30000)`+to("orders-2.csv")+`;
		COPY nation`+to("nation.json")+`;
		COPY customer`+to("customer.parquet")+`;
		COPY lineitem`+to("warehouse/lineitem")+` (FORMAT iceberg)`)
}
