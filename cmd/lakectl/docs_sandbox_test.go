package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
)

// sandbox is a folder and loopback servers that stand in for all that the manual's examples name.
type sandbox struct {
	// dir is filled afresh from sample for each story. A catalog names its data path, so stories take turns in one place.
	dir, sample string
	sources     string // an S3 prefix that is only read
	hold        string
}

// prelude stands in for other programs. Of make it asks only whether a target exists, as CI runs the targets.
const prelude = `set -o pipefail
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
until-ready() { "$@" > ready.log & until [ -s ready.log ]; do kill -0 $! || return; sleep 0.05; done; }
export-job() { printf 'day;price\n14.03.2026;1,5\n'; }
lakectl-fleet() { :; } # its own tests parse these lines
duckdb() { grep -q ATTACH "$2"; }
make() { command make -C "$REPOSITORY" --dry-run "$@" > /dev/null; }
fpath=(. .)
`

// outside finds what an example must not reach: another host, or an absolute path.
var outside = regexp.MustCompile(`\w+://|\b(md|quack|glue|rest|mysql|postgres):|(^|[\s'"=>])/\w`)

// standIns pairs what the examples name with what takes its place, starting the servers that a script needs.
func (b *sandbox) standIns(t *testing.T, script string) []string {
	bucket, database, port := laketest.S3(t), "", strconv.Itoa(laketest.FreePort())
	if strings.Contains(script, "postgres://") {
		database = laketest.Postgres(t)
	}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if content, err := foreign.ReadFile(r.Context(), storage.New(), bucket+"public"+r.URL.Path); err != nil {
			http.NotFound(w, r)
		} else {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		}
	}))
	t.Cleanup(web.Close)
	return []string{
		"s3://warehouse/", b.sources + "warehouse/", "s3://logs/", b.sources + "logs/",
		"s3://bucket/", bucket, "s3://public/", bucket + "public/",
		"https://data.example.com", web.URL, "postgres://etl@db/lake", database,
		"lakectl maintain", "lakectl maintain --timeout 1s",
		"127.0.0.1:9464", "127.0.0.1:0",
		"lakectl serve iceberg", "until-ready lakectl serve iceberg --listen 127.0.0.1:0",
		"https://lake.example.com:8181", "https://127.0.0.1:8181",
		"lakectl serve", "until-ready lakectl serve --listen 127.0.0.1:" + port,
		`--at "2026-03-14 09:00" --dry-run`, "--at now --dry-run", // The sample's backup is of today.
		"quack:127.0.0.1:9494", "quack:127.0.0.1:" + port, " & ", " ",
		"lakectl snapshots --follow", "until-ready lakectl snapshots --follow", "TOKEN=...", "TOKEN=" + laketest.QuackToken,
		" /var/", " var/", " /mnt/", " mnt/", "3f9c2a1b", b.hold, os.TempDir(), os.TempDir(),
	}
}

func (b *sandbox) fill(t *testing.T, from string) {
	must(t, errors.Join(os.RemoveAll(b.dir), os.CopyFS(b.dir, os.DirFS(from))))
}

// run runs lines of shell on the sample lake, unless they begin by creating a lake.
func (b *sandbox) run(t *testing.T, story string) {
	b.fill(t, b.sample)
	script := ""
	if strings.HasPrefix(strings.TrimSpace(story), "lakectl init") {
		script = "rm -r lake.ducklake lake.ducklake.files\n"
	}
	pairs := b.standIns(t, story)
	for line := range strings.Lines(story) {
		if parsed, reason := onlyParsed(line); reason != "" {
			t.Logf("only parsed, since %s: %s", reason, line)
			line = parsed
		} else {
			unknown, _, _ := strings.Cut(line, " # ")
			for pair := range slices.Chunk(pairs, 2) {
				unknown = strings.ReplaceAll(unknown, pair[0], " x")
			}
			if outside.MatchString(unknown) {
				t.Fatalf("this example needs an entry in standIns or in notRun: %s", line)
			}
			line = strings.NewReplacer(pairs...).Replace(line)
		}
		if strings.TrimSpace(line) != "" {
			script += "{ " + line + "} || exit\n"
		}
	}
	b.shell(t, script)
}

func onlyParsed(line string) (parsed, reason string) {
	for phrase, reason := range notRun {
		if before, arguments, found := strings.Cut(line, "lakectl "); found && strings.Contains(line, phrase) {
			return before + "parse-lakectl " + arguments, reason
		}
	}
	return "", ""
}

func (b *sandbox) shell(t *testing.T, script string) string {
	t.Helper()
	env, err := programEnv()
	must(t, err)
	repository, err := filepath.Abs("../..")
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "bash", "-c", prelude+"set -x\n"+script)
	var log strings.Builder
	env = append(env, "PATH="+os.Getenv("PATH"), "HOME="+b.dir, "REPOSITORY="+repository)
	cmd.Dir, cmd.Stderr, cmd.Env = b.dir, &log, env
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v:\n%s%s", err, log.String(), out)
	}
	return string(out)
}

func newSandbox(t *testing.T) *sandbox {
	// A short path, since a long one would be cut or wrapped in the output that the manual shows.
	root, err := os.MkdirTemp("", "") //nolint:usetesting // t.TempDir has the test's name in it
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	b := &sandbox{dir: root + "/work", sample: root + "/sample", sources: laketest.S3(t)}
	for name, content := range sampleFiles {
		path := filepath.Join(b.dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)))
	}
	b.writeSources(t)
	place := laketest.Place{Kind: laketest.KindDuckDB, Catalog: b.dir + "/lake.ducklake", DataPath: b.dir + "/lake.ducklake.files/"}
	db := laketest.Stock(t, place)
	db.Exec(`CREATE TABLE orders AS SELECT i AS id, 'north' AS region, 20 AS total, 'open' AS status FROM range(100) r(i);
		CREATE TABLE events_2025 AS SELECT 1 AS id; CREATE SCHEMA sales; CREATE TABLE sales.invoices AS FROM range(100) r(id)`)
	for id := 5; id <= 45; id++ {
		db.Exec(fmt.Sprintf("INSERT INTO orders VALUES (%d, 'south', 35, 'open')", 100+id))
	}
	db.Exec("UPDATE __ducklake_metadata_lake.ducklake_snapshot " +
		"SET snapshot_time = TIMESTAMPTZ '2026-01-01' + to_days(snapshot_id::INTEGER)")
	db.Close()
	var backup struct {
		Hold string `json:"hold_id"`
	}
	must(t, json.Unmarshal([]byte(b.shell(t, `set -e
		lakectl tag add -q before-migration; lakectl tag add -q month-end 30
		lakectl backup backups/monday.ducklake --json; cp backups/monday.ducklake backups/lake-20260314T020000Z-42.ducklake
		mkdir -p mnt/big var/lib/node_exporter .config/fish/completions; cp -R lake.ducklake.files mnt/big/lake`)), &backup))
	b.hold = backup.Hold
	must(t, os.Rename(b.dir, b.sample))
	return b
}

const sampleOrders = "id,region,total,status\n7,north,20,open\n"

var sampleFiles = map[string]string{
	"orders.csv": sampleOrders, "exports/march.csv": sampleOrders,
	"drops/monday.csv": "id,region,total,status\n8,south,35,open\n",
	"changes.csv":      "id,name,seq,op\n1,Ada,1,U\n", "fixed.csv": "day,total\n2026-03-14,20\n",
	"report.sql": "FROM orders", "nightly.sql": "DELETE FROM orders WHERE id = 1",
	"logs/2026/03/.keep": "", "logs/events/.keep": "",
	"warehouse/orders/_delta_log/00000000000000000000.json": `{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
{"metaData": {"id": "orders", "format": {"provider": "parquet", "options": {}}, "partitionColumns": [], "configuration": {}, ` +
		`"schemaString": "{\"type\": \"struct\", \"fields\": ` +
		`[{\"name\": \"id\", \"type\": \"long\", \"nullable\": true, \"metadata\": {}}]}"}}`,
}

// writeSources makes the files and tables that the examples bring in, and copies some to the bucket.
func (b *sandbox) writeSources(t *testing.T) {
	for _, dir := range []string{"events", "sales.db/orders"} {
		table := icebergtest.New(t, b.dir+"/warehouse/"+dir, "1 id long")
		table.Commit(table.Data("FROM range(3) r(id)"))
		table.Save()
	}
	db := laketest.Plain(t)
	for _, file := range []string{"exports/orders-1.parquet", "logs/events/0.parquet", "logs/2026/03/14.json.gz"} {
		db.Exec("COPY (SELECT 1 AS id, TIMESTAMP '2026-03-14 09:30:00' AS time) TO " + laketest.Quote(b.dir+"/"+file))
	}
	db.Exec("ATTACH " + laketest.Quote(b.dir+"/shop.duckdb") + "; CREATE TABLE shop.prices AS SELECT 1 AS id")
	db.Close()
	store := storage.New()
	for _, dir := range []string{"/warehouse/", "/logs/"} {
		for file, err := range store.List(t.Context(), b.dir+dir) {
			must(t, err)
			must(t, store.Copy(t.Context(), file.Path, b.sources+strings.TrimPrefix(file.Path, b.dir+"/")))
		}
	}
}
