package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/laketest"
)

// The ducklakepy_*_test.go files have ducklakepy write lakes and lakectl maintain them. ducklakepy must then read
// every retained snapshot as before, and go on writing. It shares no code with DuckDB, and knows format 1.1.

// judged is a lake, and what each of its snapshots must show.
type judged struct {
	*testing.T
	py *laketest.PyLake
	// untouched, if set, gets the same writes and no maintenance, and says what they must show.
	untouched *laketest.PyLake
	want      map[int64]laketest.State
	// firstFile is the first that was written in the lake's present format.
	firstFile int64
	// findings are those that check may have.
	findings []string
	log      []string
}

func newJudged(t *testing.T, kind, version string, options ...string) *judged {
	j := &judged{T: t, py: laketest.NewPyLake(t, laketest.NewPlace(t, kind), version, options...)}
	j.want = j.py.History(0)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the history:\n" + strings.Join(j.log, "\n"))
		}
	})
	return j
}

func (j *judged) retained() []int64 { return slices.Sorted(maps.Keys(j.want)) }

func (j *judged) latest() int64 { return slices.Max(j.retained()) }

// write runs ducklakepy's code, and learns what its commits show.
func (j *judged) write(code string) {
	j.Helper()
	j.log = append(j.log, code)
	next := j.latest() + 1
	j.py.Run(code)
	if j.untouched == nil {
		maps.Copy(j.want, j.py.History(next))
		return
	}
	first := j.untouched.Latest() + 1
	j.untouched.Run(code)
	for id, shown := range j.untouched.History(first) {
		j.want[next+id-first] = shown
	}
}

// lakectl runs a command in this process. It must succeed.
func (j *judged) lakectl(args ...string) string {
	j.Helper()
	r := j.try(args...)
	if r.code != 0 {
		j.Fatalf("lakectl %q failed: %s", args, r)
	}
	return r.out
}

func (j *judged) try(args ...string) result {
	j.log = append(j.log, fmt.Sprintf("# lakectl %q", args))
	if !slices.Contains(args, "-c") {
		args = append(args, "-c", j.py.Place.Catalog)
	}
	var out, err strings.Builder
	code := run(j.Context(), append(args, "--threads", "1"), strings.NewReader(""), &out, &err)
	return result{code: code, out: out.String(), err: err.String()}
}

const changesKey = "changes to "

// verify follows lakectl's work: every snapshot that is left is as it was, and each new one is like the one before it.
func (j *judged) verify() {
	j.Helper()
	j.verifyHistory(true)
	ids := j.retained()
	j.expectNone("filters", j.py.FilterFaults(j.latest()))
	j.expectNone("filters on the past", j.py.FilterFaults(ids[len(ids)/2]))
	j.expectNone("the files' statistics", j.py.FileFaults(j.firstFile))
	j.expectNone("the tables' statistics", j.py.TableFaults())
	j.check()
}

func (j *judged) expectNone(what string, faults []string) {
	j.Helper()
	if len(faults) > 0 {
		j.Fatalf("faults of %s:\n%s", what, strings.Join(faults, "\n"))
	}
}

// verifyHistory holds the feed too, unless ducklakepy has maintained the lake: its rewrite of a file shows there as an update.
func (j *judged) verifyHistory(feeds bool) {
	j.Helper()
	got, quiet := j.py.History(0), maps.Clone(j.want[j.latest()])
	for key := range quiet {
		if strings.HasPrefix(key, changesKey) {
			quiet[key] = nil
		}
	}
	if last := slices.Max(slices.Collect(maps.Keys(got))); last < j.latest() {
		j.Fatalf("the newest snapshot is %d, and was %d", last, j.latest())
	}
	for _, id := range slices.Sorted(maps.Keys(got)) {
		want, known := j.want[id]
		if !known {
			want = quiet
		}
		_, hasPredecessor := got[id-1]
		j.expectState(fmt.Sprint("snapshot ", id), got[id], want, feeds && hasPredecessor)
	}
	j.want = got
}

func (j *judged) expectState(where string, got, want laketest.State, feeds bool) {
	j.Helper()
	keys := slices.Sorted(maps.Keys(want))
	if has := slices.Sorted(maps.Keys(got)); !slices.Equal(has, keys) {
		j.Fatalf("%s has %q, and had %q", where, has, keys)
	}
	for _, key := range keys {
		if (feeds || !strings.HasPrefix(key, changesKey)) && !slices.Equal(got[key], want[key]) {
			j.Fatalf("in %s, the %s differ:\n  new: %q\n lost: %q", where, key, without(got[key], want[key]), without(want[key], got[key]))
		}
	}
}

func (j *judged) check() {
	j.Helper()
	r := j.try("check", "--deep", "--json")
	var report check.Report
	if err := json.Unmarshal([]byte(r.out), &report); err != nil || !report.Deep {
		j.Fatalf("check failed: %s", r)
	}
	for _, f := range report.Findings {
		if !slices.Contains(j.findings, f.Code) {
			j.Fatalf("check finds %+v", f)
		}
	}
}

// ownMaintenance has ducklakepy flush, merge, rewrite and delete what lakectl has left.
func (j *judged) ownMaintenance() {
	j.Helper()
	const code = "import datetime; lake.checkpoint(delete_older_than=datetime.timedelta(0), delete_threshold=0.3, exclusive=True)"
	j.log = append(j.log, code)
	j.py.Run(code)
	j.verifyHistory(false)
}

// expect holds a query of the catalog against its rows, as "1|a; 2|None".
func (j *judged) expect(query, want string) {
	j.Helper()
	if got := j.py.Query(query); got != want {
		j.Fatalf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

// files lists the data and delete files that the catalog names.
func (j *judged) files() []string {
	return strings.Split(j.py.Run(`for kind in ("data", "delete"): [print(path) for _, path in audit.files(kind)]`), "\n")
}

// leaveOrphans puts what a failed write leaves into a table's folder.
func (j *judged) leaveOrphans() {
	for _, ending := range []string{".parquet", "-delete.puffin"} {
		orphan := filepath.Join(filepath.Dir(j.files()[0]), "ducklake-00000000-0000-7000-8000-000000000000"+ending)
		must(j.T, os.WriteFile(orphan, []byte("orphan"), 0o600))
		must(j.T, os.Chtimes(orphan, time.Time{}, time.Now().Add(-time.Hour))) // or it may be a write in flight
	}
}

// expectOnlyNamedFiles holds the data path against the catalog.
func (j *judged) expectOnlyNamedFiles() {
	j.Helper()
	var stored []string
	must(j.T, filepath.WalkDir(j.py.Place.DataPath, func(path string, entry os.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "ducklake-") {
			stored = append(stored, path)
		}
		return err
	}))
	j.expectNone("cleanup, which has left", without(stored, j.files()))
}
