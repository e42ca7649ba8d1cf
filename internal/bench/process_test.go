package bench

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest"
)

// The test binary also plays two other programs, named by its first argument.
const (
	asDuckDB = "as-duckdb"
	asTimer  = "as-timer"
)

func TestMain(m *testing.M) {
	var err error
	switch append(os.Args[1:], "")[0] {
	case asDuckDB:
		err = runStatements(os.Args[2:])
	case asTimer:
		err = timeCommand(os.Args[2:])
	default:
		laketest.Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runStatements(statements []string) error {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err = db.ExecContext(context.Background(), statement); err != nil {
			break
		}
	}
	return errors.Join(err, db.Close())
}

// cost is what one whole process took.
type cost struct {
	Wall, CPU time.Duration
	PeakMB    float64
}

// timeCommand runs in a process of its own, since a child's peak memory starts at its parent's.
func timeCommand(args []string) error {
	cmd := exec.CommandContext(context.Background(), args[0], args[1:]...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	spent := cost{Wall: time.Since(start), CPU: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		spent.PeakMB = float64(usage.Maxrss) / 1e6
		if runtime.GOOS != "darwin" {
			spent.PeakMB *= 1024
		}
	}
	return json.NewEncoder(os.Stdout).Encode(spent)
}

func measure(b *testing.B, env []string, args ...string) cost {
	b.Helper()
	syscall.Sync() // or the first to sync a file pays for writing out the lake that was just built
	cmd := exec.CommandContext(b.Context(), os.Args[0], append([]string{asTimer}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	must(b, err)
	var spent cost
	must(b, json.Unmarshal(out, &spent))
	return spent
}

func binary(b *testing.B) string {
	path := os.Getenv("LAKECTL_BINARY")
	if path == "" {
		b.Fatal("LAKECTL_BINARY is not set; run `make bench`")
	}
	return path
}

// lakectl runs a command on the lake at place.
func lakectl(b *testing.B, place laketest.Place, args ...string) cost {
	b.Helper()
	return lakectlAt(b, os.Getenv("AWS_ENDPOINT_URL"), place, args...)
}

func lakectlAt(b *testing.B, endpoint string, place laketest.Place, args ...string) cost {
	b.Helper()
	return measure(b, []string{"AWS_ENDPOINT_URL=" + endpoint}, append([]string{binary(b), "-c", place.Catalog}, args...)...)
}

// stock runs statements in the same DuckDB, with the extension's best setting for this work: no file cache.
func stock(b *testing.B, place laketest.Place, statements ...string) cost {
	b.Helper()
	return stockAt(b, os.Getenv("AWS_ENDPOINT_URL"), place, statements...)
}

func stockAt(b *testing.B, endpoint string, place laketest.Place, statements ...string) cost {
	b.Helper()
	args := []string{os.Args[0], asDuckDB, "SET enable_external_file_cache = false"}
	load := func(name string) {
		path, err := extension.Ensure(b.Context(), name, nil)
		must(b, err)
		args = append(args, "LOAD "+laketest.Quote(path))
	}
	load("ducklake")
	if place.Kind != laketest.KindDuckDB {
		load(place.Kind + "_scanner")
	}
	if strings.HasPrefix(place.DataPath, "s3://") {
		load("httpfs")
		args = append(args, fmt.Sprintf("CREATE SECRET (TYPE s3, KEY_ID '%s', SECRET '%s', ENDPOINT '%s', URL_STYLE 'path', USE_SSL false)",
			laketest.S3KeyID, laketest.S3Secret, strings.TrimPrefix(endpoint, "http://")))
	}
	catalog := strings.Replace(place.Catalog, "postgres://", "postgres:postgres://", 1)
	args = append(args, "ATTACH "+laketest.Quote("ducklake:"+catalog)+" AS lake")
	return measure(b, nil, append(args, statements...)...)
}

// report gives a benchmark its figures, in place of the time that building its lakes took.
func report(b *testing.B, ours, theirs cost) {
	reportCosts(b, theirs.Wall.Seconds()/ours.Wall.Seconds(), map[string]cost{"lakectl": ours, "extension": theirs})
}

func reportCosts(b *testing.B, ratio float64, costs map[string]cost) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratio, "ratio")
	for name, spent := range costs {
		b.ReportMetric(spent.Wall.Seconds(), name+"-s")
		b.ReportMetric(spent.CPU.Seconds(), name+"-cpu-s")
		b.ReportMetric(spent.PeakMB, name+"-MB")
	}
}

// reportMedians is for work that changes nothing, and so can be repeated.
func reportMedians(b *testing.B, pair func() (ours, theirs cost)) {
	const runs = 5
	var ours, theirs [runs]cost
	for i := range runs {
		ours[i], theirs[i] = pair()
	}
	report(b, median(ours[:]), median(theirs[:]))
}

func median(costs []cost) cost {
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.Wall, b.Wall) })
	return costs[len(costs)/2]
}
