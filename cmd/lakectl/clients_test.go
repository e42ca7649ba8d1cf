package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// clientProject is a project of dbt or SQLMesh, and a lake with the table events.
type clientProject struct {
	t       *testing.T
	place   laketest.Place
	dir     string
	program string
	env     []string
}

// newClientProject runs only in `make interop`, which alone installs these programs.
func newClientProject(t *testing.T, client tool.Tool, kind string) *clientProject {
	t.Helper()
	if os.Getenv("LAKECTL_INTEROP") == "" {
		t.Skip("run `make interop`")
	}
	program, err := client.Ensure(t.Context())
	must(t, err)
	p := &clientProject{t: t, place: laketest.NewPlace(t, kind), dir: t.TempDir(), program: program}
	archive, err := txtar.ParseFile(filepath.Join("testdata", "clients", client.Program+".txtar"))
	must(t, err)
	must(t, txtar.Write(archive, p.dir))

	// With the extensions in place, INSTALL needs no network.
	home := t.TempDir()
	for _, name := range []string{"ducklake", "sqlite_scanner", "postgres_scanner"} {
		file, err := extension.Ensure(t.Context(), name, nil)
		must(t, err)
		installed := filepath.Join(home, ".duckdb", "extensions", extension.DuckDBVersion, filepath.Base(filepath.Dir(file)))
		must(t, os.MkdirAll(installed, 0o755))
		must(t, os.Symlink(file, filepath.Join(installed, filepath.Base(file))))
	}
	p.env, err = programEnv()
	must(t, err)
	p.env = append(p.env, "PATH="+os.Getenv("PATH"), "HOME="+home, "PYTHONPATH="+filepath.Dir(filepath.Dir(program)),
		"LAKECTL_CATALOG="+p.place.Catalog, "PGPASSWORD="+laketest.PostgresPassword,
		"DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false", "DBT_VERSION_CHECK=false", "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS=true")

	p.run("lakectl", "init", "--data-path", p.place.DataPath, "--no-config")
	p.run("lakectl", "exec", "CREATE TABLE events (id BIGINT, day DATE, customer BIGINT, amount BIGINT)", "-m", "Start")
	return p
}

func (p *clientProject) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.t.Context(), program, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

func (p *clientProject) run(program string, args ...string) {
	p.t.Helper()
	if output, err := p.command(program, args...).CombinedOutput(); err != nil {
		p.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
}

// connect saves what `lakectl connect` prints, which is all that the program learns of the lake.
func (p *clientProject) connect(file string, args ...string) {
	p.t.Helper()
	text, err := p.command("lakectl", append([]string{"connect"}, args...)...).Output()
	must(p.t, err)
	must(p.t, os.WriteFile(filepath.Join(p.dir, file), text, 0o644))
}

// addDay adds events of a day of January 2026, whose amounts are above all earlier ones. An even day has few enough to be inlined.
func (p *clientProject) addDay(day int) {
	p.t.Helper()
	const insert = `INSERT INTO events
		SELECT %[1]d * 1000 + i, make_date(2026, 1, %[1]d), (i + %[1]d * 20) %% 90, %[1]d * 1000 + i FROM range(%d) r(i)`
	p.run("lakectl", "exec", fmt.Sprintf(insert, day, 5+day%2*60), "-m", "Add a day")
}

// besideCheckpoints runs one checkpoint after another, without a pause, for as long as work takes.
func (p *clientProject) besideCheckpoints(work func()) {
	ctx, stop := context.WithCancel(p.t.Context())
	var loop sync.WaitGroup
	defer loop.Wait()
	defer stop()
	loop.Go(func() {
		runs := 0
		for ; ctx.Err() == nil; runs++ {
			if output, err := p.command("lakectl", "checkpoint").CombinedOutput(); err != nil {
				p.t.Errorf("checkpoint: %v\n%s", err, output)
			}
		}
		p.t.Logf("%d checkpoints ran meanwhile", runs)
	})
	work()
}

// judge compares each model with a query, in a plain DuckDB.
func (p *clientProject) judge(models map[string]string) {
	p.t.Helper()
	db := laketest.Stock(p.t, p.place, "READ_ONLY")
	defer db.Close()
	for model, query := range models {
		got, want := db.Text("FROM ("+model+") ORDER BY ALL"), db.Text("FROM ("+query+") ORDER BY ALL")
		if got != want || got == "" {
			p.t.Errorf("%s has\n%s\nwant\n%s", model, got, want)
		}
	}
}

// judgeCommits expects each commit to be the test's own, the maintenance's, or else by the author with a message that starts so.
func (p *clientProject) judgeCommits(author, start string, wanted ...string) {
	p.t.Helper()
	p.run("lakectl", "check", "--deep")
	db := laketest.Stock(p.t, p.place, "READ_ONLY")
	defer db.Close()
	const others = `FROM lake.snapshots() WHERE snapshot_id > 0 AND coalesce(author, '') NOT IN ('etl', 'lakectl')`
	commits := db.Rows("SELECT author, commit_message " + others)
	for _, commit := range commits {
		if (commit[0] != author || !strings.HasPrefix(commit[1], start)) && commit[1] != "A message of my own" {
			p.t.Errorf("a commit is by %q, with the message %q", commit[0], commit[1])
		}
	}
	for _, message := range wanted {
		db.Expect("SELECT count(*) > 0 "+others+" AND commit_message LIKE "+laketest.Quote(message), "true")
	}
	maintained := db.Text("SELECT count(*) FROM lake.snapshots() WHERE author = 'lakectl'")
	if maintained == "0" {
		p.t.Error("no checkpoint has committed")
	}
	p.t.Logf("%d commits of the client's, and %s of the checkpoints'", len(commits), maintained)
}

// failsWithoutCatalog expects the program to put no new lake in the place of a lost one.
func (p *clientProject) failsWithoutCatalog(args ...string) {
	p.t.Helper()
	must(p.t, os.Remove(p.place.Catalog))
	output, err := p.command(p.program, args...).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "does not exist") {
		p.t.Errorf("without the catalog, the error is %v\n%s", err, output)
	}
	if output, _ := p.command("lakectl", "tables").CombinedOutput(); !strings.Contains(string(output), "there is no lake") {
		p.t.Errorf("in the place of the lost catalog, lakectl finds: %s", output)
	}
}

const (
	allEvents     = "FROM events"
	regionTotals  = "SELECT ['north', 'south', 'east'][customer % 3 + 1], sum(amount) FROM events GROUP BY ALL"
	latestAmounts = "SELECT customer, max(amount) FROM events GROUP BY ALL"
)

var sharedCatalogs = []string{laketest.KindSQLite, laketest.KindPostgres}

func TestInteropDBT(t *testing.T) {
	for _, kind := range sharedCatalogs {
		t.Run(kind, func(t *testing.T) {
			p := newClientProject(t, tool.DBT, kind)
			p.run("lakectl", "options", "set", "require_commit_message", "true")
			p.connect("profiles.yml", "dbt", "--author", "nightly")
			p.besideCheckpoints(func() {
				for i, args := range [][]string{{"build"}, {"build"}, {"build"}, {"build", "--full-refresh"}} {
					p.addDay(i + 1)
					p.run(p.program, args...)
					p.judge(map[string]string{
						"FROM main_marts.appended":    allEvents,
						"FROM main_marts.partitioned": allEvents,
						"FROM main_marts.copied":      allEvents,
						"FROM main_marts.from_python": allEvents,
						"FROM main_marts.merged":      latestAmounts,
						"FROM main_marts.replaced":    latestAmounts,
						"FROM main_marts.totals":      regionTotals,
						"FROM runs":                   fmt.Sprintf("SELECT 'größer; done' FROM range(%d)", i+1),

						"SELECT customer, amount FROM history WHERE dbt_valid_to IS NULL": latestAmounts,
					})
				}
			})
			p.judgeCommits("nightly", "dbt build", "dbt build: model.shop.merged", "dbt build: seed.shop.regions", "A message of my own")
		})
	}
	t.Run(laketest.KindDuckDB, func(t *testing.T) {
		p := newClientProject(t, tool.DBT, laketest.KindDuckDB)
		p.addDay(1)
		p.connect("profiles.yml", "dbt")
		// As on another machine, the plugin is only in the project.
		p.connect("lakectl_dbt.py", dbtPlugin)
		p.run("sh", "-c", `rm "$HOME/.config/lakectl/dbt/lakectl_dbt.py"`)
		p.run(p.program, "build")
		p.judge(map[string]string{"FROM main_marts.merged": latestAmounts})
		p.failsWithoutCatalog("build")
	})
}

func TestInteropSQLMesh(t *testing.T) {
	models := map[string]string{
		"FROM shop.by_day": allEvents,
		"FROM shop.by_key": latestAmounts,
		"FROM shop.totals": "SELECT day, sum(amount) FROM events GROUP BY ALL",
	}
	plan := []string{"plan", "--auto-apply", "--no-prompts", "--execution-time", "2026-01-02"}
	for _, kind := range sharedCatalogs {
		t.Run(kind, func(t *testing.T) {
			p := newClientProject(t, tool.SQLMesh, kind)
			p.run("lakectl", "options", "set", "require_commit_message", "true")
			p.connect("config.py", "sqlmesh-python", "--author", "nightly")
			p.besideCheckpoints(func() {
				p.addDay(1)
				p.run(p.program, plan...)
				p.judge(models)
				for day := 2; day <= 3; day++ {
					p.addDay(day)
					p.run(p.program, "run", "--end", fmt.Sprint("2026-01-0", day))
					p.judge(models)
				}
			})
			p.judgeCommits("nightly", "SQLMesh: ", "SQLMesh: INSERT INTO sqlmesh__shop.shop__by_day__%")
		})
	}
	t.Run("config.yaml", func(t *testing.T) {
		p := newClientProject(t, tool.SQLMesh, laketest.KindSQLite)
		p.addDay(1)
		p.connect("config.yaml", "sqlmesh")
		p.run(p.program, plan...)
		p.judge(models)
	})
	t.Run("a lost catalog", func(t *testing.T) {
		p := newClientProject(t, tool.SQLMesh, laketest.KindDuckDB)
		p.connect("config.py", "sqlmesh-python")
		p.failsWithoutCatalog(plan...)
	})
}
