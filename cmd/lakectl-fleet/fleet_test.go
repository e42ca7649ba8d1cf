package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestACheckpointOutlivesItsWorkerItsStarterAndTheServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	db := laketest.Stock(t, s.place, "ENCRYPTED")
	db.Exec(orders)
	ids := db.Text(rowIDs)
	const keysQuery = "SELECT encryption_key FROM " + meta + "ducklake_data_file"
	keys := db.Rows(keysQuery)
	args := []string{"checkpoint", "--keep-last", "4", "--grace", "0s", "--allow-recent", "--worker-timeout", "5s", "--json"}

	firstGate, secondGate := newGate(t, 2), newGate(t, 1)
	worker, starter := s.worker(firstGate.env), s.start(nil, args...)
	eventually(t, "the first worker is within a task", firstGate.holding.Load)
	worker.kill()
	starter.kill()

	says(t, s.run(cli.ExitBusy, "checkpoint", "--retain", "1d"), "another checkpoint of this lake is running")
	worker, starter = s.worker(secondGate.env), s.start(nil, args...)
	starter.await("running already")
	eventually(t, "the second worker is within a task", secondGate.holding.Load)
	s.temporal.Kill()
	secondGate.open()
	s.temporal.Restart()
	starter.exits(cli.ExitDone)
	must(t, worker.cmd.Process.Signal(syscall.SIGTERM))
	worker.exits(cli.ExitDone)

	var report maintenance.Report
	must(t, json.Unmarshal([]byte(starter.stdout.String()), &report))
	alone, want := checkpointAlone(t)
	if got := picture(db); got != want {
		t.Errorf("the lake is not as one machine leaves it:\n%s\n%s", got, want)
	}
	db.Expect(rowIDs, ids)
	if report.Tasks.Done+report.Tasks.Stale != 6 || report.Flush.Rows != alone.Flush.Rows ||
		report.Expire.SnapshotsExpired != alone.Expire.SnapshotsExpired || report.Cleanup.FilesDeleted < alone.Cleanup.FilesDeleted {
		t.Errorf("the report is %s", &starter.stdout)
	}
	db.Expect("SELECT command, outcome FROM "+meta+"lakectl_run ORDER BY started_at", "flush|ok; expire|ok; checkpoint|ok")
	history := s.history()
	says(t, history, "main.orders")
	s.expectNoSecrets(history, slices.Concat(slices.Concat(keys, db.Rows(keysQuery))...)...)
}

// checkpointAlone returns the report and the picture of [orders] after a checkpoint in one process.
func checkpointAlone(t *testing.T) (*maintenance.Report, string) {
	place := laketest.NewPlace(t, laketest.KindPostgres)
	db := laketest.Stock(t, place)
	db.Exec(orders)
	lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true})
	must(t, err)
	defer lake.Close()
	options := maintenance.Options{KeepLast: 4, Grace: new(time.Duration(0)), AllowRecent: true}
	report, err := maintenance.Checkpoint(t.Context(), lake, options)
	must(t, err)
	return report, picture(db)
}

func TestWhatAFleetCannotDoIsRefusedBeforeTemporalIsAsked(t *testing.T) {
	t.Parallel()
	file, unmarked := laketest.NewPlace(t, laketest.KindDuckDB), laketest.NewPlace(t, laketest.KindPostgres)
	for _, place := range []laketest.Place{file, unmarked} {
		laketest.Stock(t, place).Close()
	}
	nobody := "--address=127.0.0.1:0"
	for phrase, args := range map[string][]string{
		"several machines cannot share": {"worker", nobody, "-c", file.Catalog},
		"is a file":                     {"checkpoint", nobody, "-c", file.Catalog},
		"not marked as the lake's":      {"worker", nobody, "-c", unmarked.Catalog},
		"no Temporal server is named":   {"checkpoint"},
		"--address is empty":            {"worker", "--address="},
		"--slots is 0":                  {"worker", "--slots=0"},
		"--parallel is 501":             {"checkpoint", "--parallel=501"},
		"too short for a heartbeat":     {"checkpoint", "--worker-timeout=1s"},
		"exactly one of":                {"schedule", "--every=1h", "--remove"},
		"not for a schedule":            {"schedule", "--every=1h", "--take-over"},
		"did you mean worker":           {"workr"},
	} {
		says(t, run(t, cli.ExitUsage, args...), phrase)
	}
}

func TestLakectlDoesNotLinkTemporal(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../lakectl", "../../pkg/...").Output()
	must(t, err)
	says(t, string(packages), "pkg/maintenance")
	if linked := regexp.MustCompile(`go\.temporal\.io\S*|google\.golang\.org/grpc\S*`).Find(packages); linked != nil {
		t.Errorf("lakectl links %s", linked)
	}
}

func TestTheManualsCommandLinesParse(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/fleet.md")
	must(t, err)
	texts := []string{string(page)}
	for _, cmd := range newRootCommand(&cli.App{}).Commands() {
		texts = append(texts, cmd.Example)
	}
	argument := regexp.MustCompile(`"[^"]*"|\S+`)
	lines := regexp.MustCompile(`(?m)^ *lakectl-fleet (.*)`).FindAllStringSubmatch(strings.Join(texts, "\n"), -1)
	for _, line := range lines {
		cmd, rest, err := newRootCommand(&cli.App{}).Find(argument.FindAllString(line[1], -1))
		must(t, err)
		if err := cmd.ParseFlags(rest); err != nil || !cmd.HasParent() || cmd.ValidateArgs(cmd.Flags().Args()) != nil {
			t.Errorf("%s: %v", strings.TrimSpace(line[0]), err)
		}
	}
	says(t, string(page), "\nlakectl-fleet worker")
}
