package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakectl/lakectl/internal/laketest"
)

// The life_*_test.go files are one model test of a lake's whole life. A history takes turns between a plain
// DuckDB's writes and lakectl's commands. After each command every retained snapshot is held against the model.
//
// The model takes a plain DuckDB's own writes as a full scan shows them, since its faults are not lakectl's.
// What a command of lakectl's must leave is worked out beforehand, on ordinary tables in memory.

var (
	histories = flag.Int("histories", 0, "how many histories the tests of a lake's life run")
	keep      = flag.Bool("keep", false, "leave the folders of a history that fails")
)

// TestLife runs the same few histories each time, unless -rapid.seed names others.
func TestLife(t *testing.T) {
	setRapid(t, "rapid.seed", "1")
	live(t, 1, cmp.Or(*histories, 4), false)
}

// TestSoakLife runs new histories each time, in which commands are also killed and the store fails.
func TestSoakLife(t *testing.T) {
	laketest.Soak(t)
	// A failure ends only its own batch, so one run can find several.
	const perBatch = 5
	live(t, cmp.Or(*histories, 2000)/perBatch, perBatch, true)
}

// setRapid sets one of rapid's flags for the length of a test, unless the command line has.
func setRapid(t *testing.T, name, value string) {
	option := flag.Lookup(name)
	if before := option.Value.String(); before == option.DefValue {
		if err := option.Value.Set(value); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = option.Value.Set(before) })
	}
}

func live(t *testing.T, batches, perBatch int, faults bool) {
	setRapid(t, "rapid.checks", strconv.Itoa(perBatch))
	setRapid(t, "rapid.nofailfile", "true")
	if faults {
		laketest.S3(t) // which sets variables, and so must come before the batches
	}
	done := &tally{counts: map[string]int{}}
	t.Cleanup(func() { t.Log(done) })
	for batch := range batches {
		t.Run(fmt.Sprint(batch), func(t *testing.T) {
			if batches > 1 {
				t.Parallel()
			}
			rapid.Check(t, func(r *rapid.T) { newLife(trial{t, r}, done, faults).play() })
		})
	}
}

// tally counts what the histories did, which shows what a run has reached.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.Lock()
	defer t.Unlock()
	t.counts[what]++
}

func (t *tally) String() (text string) {
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		text += fmt.Sprintf("\n%6d %s", t.counts[what], what)
	}
	return text
}

// trial lets the helpers of ordinary tests fail, and clean up after, one history.
type trial struct {
	testing.TB
	r *rapid.T
}

func (h trial) Cleanup(f func())                  { h.r.Cleanup(f) }
func (h trial) Fatal(args ...any)                 { h.r.Fatal(args...) }
func (h trial) Fatalf(format string, args ...any) { h.r.Fatalf(format, args...) }
func (h trial) Errorf(format string, args ...any) { h.r.Fatalf(format, args...) }
func (h trial) Logf(format string, args ...any)   { h.r.Logf(format, args...) }

func (h trial) TempDir() string {
	dir, err := os.MkdirTemp("", "life")
	h.must(err)
	h.Cleanup(func() {
		if !*keep || !h.r.Failed() {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}

func (h trial) must(err error) {
	if err != nil {
		h.Fatal(err)
	}
}

// evenly gives each number below n the same chance, where rapid's own integers favour the edges. It shrinks toward 0.
func evenly(n int) *rapid.Generator[int] {
	return rapid.Custom(func(r *rapid.T) (drawn int) {
		for range 10 {
			drawn *= 2
			if rapid.Bool().Draw(r, "bit") {
				drawn++
			}
		}
		return drawn * n >> 10
	})
}

func (h trial) below(n int) int { return evenly(n).Draw(h.r, "choice") }

// oneIn is true once in n times, and shrinks to false.
func (h trial) oneIn(n int) bool { return h.below(n) == n-1 }

func oneOf[T any](l *life, from ...T) T { return from[l.below(len(from))] }

// action is a turn of a history. do reports false if there was nothing to do it on.
type action struct {
	name   string
	weight int
	do     func(*life) bool
}

func (l *life) take(actions []action) {
	total := 0
	for _, a := range actions {
		total += a.weight
	}
	for range 20 {
		drawn := l.below(total)
		at := slices.IndexFunc(actions, func(a action) bool { drawn -= a.weight; return drawn < 0 })
		if actions[at].do(l) {
			l.done.add(actions[at].name)
			return
		}
	}
}

func (l *life) play() {
	for range 1 + l.below(3) {
		for range 1 + l.below(4) {
			l.take(plainActions)
		}
		l.verifyPresent(byPlainDuckDB)
		for range 1 + l.below(2) {
			l.take(commands)
		}
	}
	l.verifyCopies()
	l.done.add("histories on format " + l.format)
}
