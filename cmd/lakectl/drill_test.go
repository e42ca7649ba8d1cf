package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
)

// drill is a lake that loses its catalog under a writer, again and again.
type drill struct {
	t     *testing.T
	place laketest.Place
	// kept are the commits whose rows the lake must have, and next is the number of the writer's next.
	kept []int
	next int
}

// acknowledged is an entry of the writer's ledger.
type acknowledged struct {
	commit int
	at     time.Time
}

// Every other commit is small enough to be inlined.
func isInlinedCommit(commit int) bool { return commit%2 == 1 }

func rowsOfCommit(commit int) string {
	rows := 20
	if isInlinedCommit(commit) {
		rows = 2
	}
	return fmt.Sprintf("SELECT %d AS commit, i, md5(concat(%[1]d, '/', i)) AS payload FROM range(%d) r(i)", commit, rows)
}

func TestDrill(t *testing.T) {
	t.Parallel()
	newDrill(t).round(0)
}

func TestSoakDrill(t *testing.T) {
	laketest.Soak(t)
	for name, flags := range map[string][]string{"backup": nil, "maintain": {"--maintain", "--every", "1s", "--quiet-for", "0s"}} {
		t.Run(name, func(t *testing.T) {
			d := newDrill(t)
			for range 5 {
				d.round(8*time.Second, flags...)
			}
		})
	}
}

func newDrill(t *testing.T) *drill {
	d := &drill{t: t, place: laketest.NewPlace(t, laketest.KindDuckDB)}
	d.run("lakectl", "init", "--no-config", "--data-path", d.place.DataPath)
	d.run("lakectl", "exec", "CREATE TABLE t (commit INT, i BIGINT, payload VARCHAR)")
	return d
}

func (d *drill) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = d.place.Dir, d.t.Output()
	cmd.Env = append(os.Environ(), "LAKECTL_CATALOG="+d.place.Catalog, quackToken+"="+laketest.QuackToken)
	return cmd
}

func (d *drill) run(program string, args ...string) []byte {
	d.t.Helper()
	out, err := d.command(program, args...).Output()
	if err != nil {
		d.t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

// round serves, writes for at least so long, kills, recovers, and follows the recovery's advice.
func (d *drill) round(atLeast time.Duration, flags ...string) {
	t := d.t
	ledger := d.writeUntilKilled(atLeast, flags)
	must(t, errors.Join(os.Remove(d.place.Catalog), os.RemoveAll(d.place.Catalog+".wal")))
	var report struct {
		OwnsData  bool       `json:"owns_data"`
		NextSteps []nextStep `json:"next_steps"`
	}
	must(t, json.Unmarshal(d.run("lakectl", "recover", "backups", "--to", d.place.Catalog, "--json"), &report))
	if !report.OwnsData {
		t.Error("the recovered catalog does not own its data path")
	}

	// The backup has the ledger's commits up to some point, and none after it.
	present := d.commits()
	saved := len(present) - len(d.kept)
	if saved < 1 || saved > len(ledger) {
		t.Fatalf("the lake has the commits %v, after %v and then %d more", present, d.kept, len(ledger))
	}
	for _, entry := range ledger[:saved] {
		d.kept = append(d.kept, entry.commit)
	}
	d.compare()
	lost := ledger[saved:]
	span := ledger[len(ledger)-1].at.Sub(ledger[saved-1].at)
	t.Logf("lost %d of %d commits, those of the last %.1f s", len(lost), len(ledger), span.Seconds())

	for _, step := range report.NextSteps {
		d.run("sh", "-c", step.Command)
	}
	// Every lost commit that wrote a file is back. So may be one that was flushed, and the one that the kill broke off.
	present = d.commits()
	for commit := ledger[saved-1].commit + 1; commit < d.next; commit++ {
		certain := !isInlinedCommit(commit) && commit < d.next-1
		if certain || slices.Contains(present, commit) {
			d.kept = append(d.kept, commit)
		}
	}
	d.compare()
}

func (d *drill) writeUntilKilled(atLeast time.Duration, flags []string) (ledger []acknowledged) {
	t := d.t
	server := d.command("lakectl", append([]string{"serve", "--backup", "backups", "--listen", "127.0.0.1:0", "--json"}, flags...)...)
	out, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	var started struct{ Catalog string }
	must(t, json.NewDecoder(out).Decode(&started))
	writer := laketest.Stock(t, laketest.Place{Kind: laketest.KindQuack, Catalog: started.Catalog, DataPath: d.place.DataPath})
	defer writer.Close()

	var kill *time.Timer
	var firstCommit time.Time
	for ; ; time.Sleep(100 * time.Millisecond) {
		commit := d.next
		d.next++
		if err := writer.Try("INSERT INTO t " + rowsOfCommit(commit)); err != nil {
			if kill == nil || kill.Stop() {
				t.Fatalf("a commit failed before the kill: %v", err)
			}
			break
		}
		ledger = append(ledger, acknowledged{commit, time.Now()})
		firstCommit = ledger[0].at
		if kill == nil && time.Since(firstCommit) >= atLeast && d.newestBackup().After(firstCommit) {
			kill = time.AfterFunc(rand.N(1500*time.Millisecond), func() { _ = server.Process.Kill() })
		}
		if time.Since(firstCommit) > atLeast+2*time.Minute {
			t.Fatal("no backup was made")
		}
	}
	if err := server.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the server ended with %v", err)
	}
	return ledger
}

// newestBackup is the time in the name of the newest.
func (d *drill) newestBackup() time.Time {
	names, err := filepath.Glob(d.place.Dir + "/backups/lake-*")
	if err != nil || len(names) == 0 {
		return time.Time{}
	}
	at, err := time.Parse("20060102T150405Z", strings.Split(filepath.Base(slices.Max(names)), "-")[1])
	must(d.t, err)
	return at
}

func (d *drill) commits() (commits []int) {
	judge := laketest.Stock(d.t, d.place, "READ_ONLY")
	defer judge.Close()
	for _, row := range judge.Rows("SELECT DISTINCT commit FROM t ORDER BY 1") {
		commit, err := strconv.Atoi(row[0])
		must(d.t, err)
		commits = append(commits, commit)
	}
	return commits
}

// compare holds every row against the ledger, in both directions.
func (d *drill) compare() {
	d.t.Helper()
	judge := laketest.Stock(d.t, d.place, "READ_ONLY")
	defer judge.Close()
	var want []string
	for _, commit := range d.kept {
		want = append(want, rowsOfCommit(commit))
	}
	judge.Exec("CREATE TEMP TABLE want AS " + strings.Join(want, " UNION ALL "))
	judge.Expect("SELECT 'lacks', * FROM (FROM want EXCEPT ALL FROM t) UNION ALL SELECT 'adds', * FROM (FROM t EXCEPT ALL FROM want)", "")
}
