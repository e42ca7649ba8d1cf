package server_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// query is of one table, at present unless it has a snapshot or a tag.
type query struct {
	Table    []string `json:"table"`
	Snapshot int64    `json:"snapshot"`
	Tag      string   `json:"tag"`
	// Filter means the same to every reader.
	Filter string `json:"filter"`
	// Count asks for the number of data files that are read.
	Count bool `json:"count"`
}

func all(table string) query { return query{Table: []string{"main", table}} }

// reader is an engine that reads through the server. It returns a FROM item for the judge.
type reader struct {
	name string
	read func(q query) (rows string, files int)
}

// expect compares what readers get with a FROM item over the lake, under the query's filter.
func (s *served) expect(readers []reader, q query, want string) {
	s.t.Helper()
	q.Filter = cmp.Or(q.Filter, "true")
	// The lake's own filters have faults, so its rows are filtered after a full scan.
	s.db.Exec("CREATE OR REPLACE TEMP TABLE expected AS FROM " + want)
	for _, r := range readers {
		rows, _ := r.read(q)
		s.expectSame(fmt.Sprintf("what %s reads for %+v", r.name, q), rows, "expected WHERE "+q.Filter)
	}
}

func (s *served) duckDB() reader {
	for _, extension := range []string{"httpfs", "avro", "iceberg"} {
		s.db.Load(extension)
	}
	s.db.Exec("DETACH DATABASE IF EXISTS ice")
	s.db.Exec(fmt.Sprintf("ATTACH '' AS ice (TYPE iceberg, ENDPOINT '%s', TOKEN '%s', DEFAULT_SCHEMA 'main')", s.url, token))
	return reader{"DuckDB", func(q query) (string, int) {
		from := engine.Ident("ice", q.Table[0], q.Table[1])
		if q.Tag != "" { // which it cannot name
			table, _ := s.load(q.Table[1])
			q.Snapshot = table.Refs[q.Tag].Snapshot
		}
		if q.Snapshot != 0 {
			from += fmt.Sprintf(" AT (VERSION => %d)", q.Snapshot)
		}
		return "(FROM " + from + " WHERE " + q.Filter + ")", 0
	}}
}

func ensure(t *testing.T, needed tool.Tool) string {
	program, err := needed.Ensure(t.Context())
	if err != nil {
		laketest.Unavailable(t, "%v", err)
	}
	return program
}

func (s *served) settings(client string) (text string) {
	s.with(func(lake *ducklake.Lake) (err error) {
		text, err = lifecycle.Connect(s.t.Context(), lake, lifecycle.ConnectOptions{Client: client, URL: s.url})
		return err
	})
	return text
}

func (s *served) pyIceberg() reader {
	return s.python("pyiceberg", filepath.Dir(filepath.Dir(ensure(s.t, tool.PyIceberg))))
}

// python starts testdata/reader.py, which ends with its input.
func (s *served) python(client, modules string, jars ...string) reader {
	t := s.t
	script, err := filepath.Abs("testdata/reader.py")
	must(t, err)
	args := append([]string{"-B", script, client, s.settings(client)}, jars...)
	cmd := exec.Command("python3", args...) //nolint:noctx // A kill would leave Java running.
	cmd.Env = append(os.Environ(), "PYTHONPATH="+modules, server.TokenVariable+"="+token, "OMP_NUM_THREADS=1", "SPARK_LOCAL_IP=127.0.0.1")
	var log strings.Builder
	cmd.Dir, cmd.Stderr = t.TempDir(), &log
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if err := cmp.Or(input.Close(), cmd.Wait()); err != nil {
			t.Errorf("%s: %v\n%s", client, err, log.String())
		}
	})
	requests, answers := json.NewEncoder(input), json.NewDecoder(output)
	return reader{client, func(q query) (string, int) {
		t.Helper()
		request := struct {
			query
			Into string `json:"into"`
		}{q, t.TempDir()}
		var answer struct {
			Files int
			Error string
		}
		must(t, requests.Encode(request))
		must(t, answers.Decode(&answer))
		if answer.Error != "" {
			t.Fatalf("%s cannot read %+v: %.3000s\n%s", client, q, answer.Error, s.warned())
		}
		return laketest.Quote(request.Into + "/*.parquet"), answer.Files
	}}
}
