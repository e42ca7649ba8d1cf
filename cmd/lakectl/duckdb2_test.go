package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
	"github.com/lakectl/lakectl/internal/storage"
)

// duckdb2Shell runs commands in a folder, with DuckDB 2.0 as duckdb.
type duckdb2Shell struct {
	t   *testing.T
	dir string
	env []string
}

func newDuckDB2Shell(t *testing.T, dir string) duckdb2Shell {
	program, err := tool.DuckDB2.Ensure(t.Context())
	if err != nil {
		laketest.Unavailable(t, "%v", err)
	}
	env, err := programEnv()
	failOn(t, err)
	return duckdb2Shell{t, dir, append(env, "HOME="+dir, "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))}
}

func failOn(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s duckdb2Shell) try(script string, args ...string) (string, error) {
	shell := exec.CommandContext(s.t.Context(), "sh", append([]string{"-c", script, "sh"}, args...)...)
	shell.Dir, shell.Env = s.dir, s.env
	output, err := shell.CombinedOutput()
	return string(output), err
}

func (s duckdb2Shell) run(script string, args ...string) string {
	s.t.Helper()
	output, err := s.try(script, args...)
	if err != nil {
		s.t.Fatalf("%v\n%s\nin: %s", err, output, script)
	}
	return output
}

// write has DuckDB 2.0 attach a file as its DuckLake extension does, and run statements there.
func (s duckdb2Shell) write(file, statements string) {
	s.t.Helper()
	s.run(`duckdb -c "$1"`, "ATTACH "+laketest.Quote(file)+" AS f (TYPE duckdb, STORAGE_VERSION 'latest'); USE f; "+statements)
}

var hintedStep = regexp.MustCompile(`(?m)^ +(duckdb|mv|lakectl) .*\n`)

// refusal runs a command that must fail with the cause and leave the file and its log as they are. It returns the steps of the hint.
func (s duckdb2Shell) refusal(file, cause string, args ...string) string {
	s.t.Helper()
	content := func() []byte {
		database, err := os.ReadFile(file)
		failOn(s.t, err)
		log, _ := os.ReadFile(file + ".wal") // most have none
		return append(database, log...)
	}
	before := content()
	output, err := s.try(`lakectl "$@"`, args...)
	if err == nil || !strings.Contains(output, cause) || strings.Contains(output, "damaged") {
		s.t.Fatalf("%v ended with %v:\n%s", args, err, output)
	}
	if !bytes.Equal(before, content()) {
		s.t.Errorf("%v changed the file", args)
	}
	return strings.Join(hintedStep.FindAllString(output, -1), "")
}

const (
	newerStorage = "was written by DuckDB 2.0 or later"
	// leaveLog ends DuckDB as a crash would.
	leaveLog = "PRAGMA disable_checkpoint_on_shutdown; "
	// lastCommit is the only trace of its message, so that a lost log shows.
	lastCommit = "UPDATE ducklake_snapshot_changes SET commit_message = 'by 2.0' WHERE snapshot_id = 1"
)

func TestTheStepsOfTheErrorMoveACatalogThatDuckDB2HasWritten(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		file, format, to                string
		isNew, leavesLog, liesInABucket bool
	}{
		"an old file":           {file: `it's a "$lake"!.ducklake`, format: "1.0", to: laketest.KindSQLite},
		"only the log":          {file: "my lake.ducklake", format: "1.1", to: laketest.KindSQLite, leavesLog: true},
		"a new one in a bucket": {file: "lake.ducklake", format: "1.1", to: laketest.KindPostgres, isNew: true, liesInABucket: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			place.Catalog = filepath.Join(place.Dir, c.file)
			shell, file := newDuckDB2Shell(t, place.Dir), place.Catalog
			queries := []string{"FROM t ORDER BY id", "FROM t AT (VERSION => 3) ORDER BY id", "FROM shapes", "FROM notes ORDER BY id"}
			stock := laketest.Stock(t, place)
			stock.Exec(`CREATE TABLE t AS SELECT range AS id, 'é' || range AS name FROM range(20);
				INSERT INTO t VALUES (20, 'inlined'); DELETE FROM t WHERE id IN (3, 4); UPDATE t SET name = NULL WHERE id = 20;
				CREATE TABLE shapes (g GEOMETRY); INSERT INTO shapes VALUES ('POINT (1 2)');
				CREATE TABLE notes (id INT, v VARIANT); INSERT INTO notes VALUES (1, {'a': [1, 2]}::VARIANT), (2, 'b'::VARIANT)`)
			var want []string
			for _, query := range queries {
				want = append(want, stock.Text(query))
			}
			stock.Close()
			if !c.liesInABucket {
				shell.run(`lakectl cleanup -c "$1"`, file) // so that the catalog owns its data path
			}
			if c.format == "1.1" {
				laketest.ToFormat11(t, place)
			}
			switch {
			case c.isNew:
				failOn(t, os.Rename(file, file+".old"))
				shell.write(file, "ATTACH "+laketest.Quote(file+".old")+" AS old (TYPE duckdb); COPY FROM DATABASE old TO f; "+lastCommit)
			case c.leavesLog:
				shell.write(file, leaveLog+lastCommit)
			default:
				shell.write(file, lastCommit)
			}
			location := file
			if c.liesInABucket {
				location = laketest.S3(t) + c.file
				shell = newDuckDB2Shell(t, place.Dir)
				failOn(t, storage.New().Copy(t.Context(), file, location))
			}

			steps := shell.refusal(file, newerStorage, "checkpoint", "-c", location)
			moved := laketest.Place{Kind: c.to, Catalog: "sqlite:" + strings.TrimSuffix(file, ".ducklake") + ".sqlite"}
			if c.to == laketest.KindPostgres {
				moved.Catalog = laketest.Postgres(t)
				steps = steps[:strings.LastIndex(steps, "sqlite:")] + moved.Catalog
			}
			if output := shell.run(steps); strings.Contains(output, "Another catalog owns") {
				t.Errorf("the steps gave:\n%s", output)
			}

			if output, err := shell.try(`lakectl checkpoint -c "$1"`, file); err == nil || !strings.Contains(output, "superseded") {
				t.Errorf("at the old location, a checkpoint ended with %v:\n%s", err, output)
			}
			if c.format == "1.1" {
				// Format 1.0 has no inlined VARIANT there, so DuckDB's decoder judges the bytes.
				plain := laketest.Catalog(t, moved)
				inlined := plain.Text("SELECT i.table_name FROM ducklake_inlined_data_tables i JOIN ducklake_table t USING (table_id) " +
					"WHERE t.table_name = 'notes'")
				plain.Expect("SELECT id, variant_bytes_to_variant(v) FROM "+inlined+" ORDER BY id", want[3])
				plain.Close()
				queries = queries[:3]
				laketest.ToFormat10(t, moved)
			}
			stock = laketest.Stock(t, moved)
			stock.Expect("SELECT commit_message FROM lake.snapshots() WHERE snapshot_id = 1", "by 2.0")
			for i, query := range queries {
				stock.Expect(query, want[i])
			}
		})
	}
}

func TestAVariantThatWouldBeCutShortIsNotWrittenAgain(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS SELECT 1::VARIANT AS v; INSERT INTO t VALUES (2::VARIANT)")
	shell, file := newDuckDB2Shell(t, place.Dir), stock.Text("SELECT filename FROM t WHERE rowid = 1")
	const value = "TIMESTAMPTZ_NS '2020-01-01 00:00:00.123456789+00'::VARIANT"
	shell.run(`duckdb -c "$1"`, "COPY (SELECT "+value+" AS v) TO "+laketest.Quote(file)+" (FIELD_IDS {v: 1})")
	stock.Exec(`UPDATE __ducklake_metadata_lake.ducklake_data_file SET footer_size = NULL,
		file_size_bytes = (SELECT size FROM read_blob(` + laketest.Quote(file) + ")) WHERE row_id_start = 1")

	output, err := shell.try(`lakectl compact -c "$1"`, place.Catalog)
	if err == nil || !strings.Contains(output, "zoned nanoseconds in a VARIANT") {
		t.Errorf("compaction ended with %v:\n%s", err, output)
	}
	stock.Expect("SELECT DISTINCT filename FROM t WHERE rowid = 1", file)

	// An import into an encrypted lake writes every file again.
	encrypted := laketest.NewPlace(t, laketest.KindSQLite)
	shell.run(`lakectl init --encrypted --no-config -c "$1"`, encrypted.Catalog)
	const importing = `lakectl migrate parquet "$1" --as t -c "$2"`
	if output, err := shell.try(importing, file, encrypted.Catalog); err == nil || !strings.Contains(output, "zoned nanoseconds") {
		t.Errorf("the import ended with %v:\n%s", err, output)
	}
	laketest.ToFormat11(t, encrypted)
	plain := stock.Text("SELECT filename FROM t WHERE rowid = 0")
	if output, err := shell.try(importing, plain, encrypted.Catalog); err == nil || !strings.Contains(output, "holds a VARIANT") {
		t.Errorf("the import into format 1.1 ended with %v:\n%s", err, output)
	}
}

func TestADatabaseOfDuckDB2IsImportedByTheStepOfTheError(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	laketest.Stock(t, place).Close()
	shell, file := newDuckDB2Shell(t, place.Dir), filepath.Join(place.Dir, "shop's.duckdb")
	old := laketest.Plain(t)
	old.Exec("ATTACH " + laketest.Quote(file) + " AS f; CREATE TABLE f.t AS SELECT 1 AS id")
	old.Close()
	shell.write(file, leaveLog+"INSERT INTO t VALUES (2)")

	shell.run(shell.refusal(file, newerStorage, "migrate", "duckdb", file, "-c", place.Catalog))
	shell.run(`lakectl migrate duckdb "$1" -c "$2"`, file+".copy", place.Catalog)
	laketest.Stock(t, place).Expect("FROM t ORDER BY id", "1; 2")
}

func TestWhatDuckDB2LeavesInAnOldStorageVersionIsReadOrRefusedByName(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t (id INT)")
	stock.Close()
	shell := newDuckDB2Shell(t, place.Dir)
	attach := "ATTACH " + laketest.Quote(place.Catalog) + " AS f (TYPE duckdb); USE f; "

	shell.run(`duckdb -c "$1"`, attach+leaveLog+lastCommit)
	if output := shell.run(`lakectl snapshots -c "$1"`, place.Catalog); !strings.Contains(output, "by 2.0") {
		t.Errorf("the log's commit is not among the snapshots:\n%s", output)
	}
	shell.run(`duckdb -c "$1"`, attach+"CREATE TABLE ducklake_inlined_data_2_2 (moment TIMESTAMPTZ_NS)")
	shell.refusal(place.Catalog, "has a column of a type that lakectl's DuckDB", "checkpoint", "-c", place.Catalog)
}
