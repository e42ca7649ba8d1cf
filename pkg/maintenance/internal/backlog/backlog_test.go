package backlog

import (
	"slices"
	"testing"
	"time"
)

var start = time.Unix(1e9, 0)

func after(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func written(rules Rules, commits int, deletes bool) *Backlog {
	b := New(rules)
	for range commits {
		b.Written(1, deletes, start)
	}
	return b
}

func firstDue(b *Backlog) int {
	for second := range 4000 {
		if len(b.Due(after(second))) > 0 {
			return second
		}
	}
	return -1
}

var rules = Rules{Pause: 10 * time.Second, LongestWait: 5 * time.Minute, Retry: 2 * time.Second}

func TestWhenATableIsDue(t *testing.T) {
	for _, c := range []struct {
		commits int
		deletes bool
		want    int
	}{{0, false, -1}, {1, false, 300}, {9, false, 300}, {10, false, 10}, {100, false, 0}, {100, true, 10}, {1000, true, 0}} {
		if got := firstDue(written(rules, c.commits, c.deletes)); got != c.want {
			t.Errorf("%+v: due after %d seconds", c, got)
		}
	}
}

func TestWhereAllWritesCollideAnyTablesWritesHoldOthersUp(t *testing.T) {
	b := written(rules, 100, false)
	b.AllWritesCollide = true
	b.Written(2, false, after(5))
	if got := firstDue(b); got != 15 {
		t.Errorf("due after %d seconds", got)
	}
}

func TestWhatBecomesOfATable(t *testing.T) {
	quiet := rules
	quiet.QuietFor = time.Minute
	for name, c := range map[string]struct {
		rules       Rules
		then        func(*Backlog)
		least, most int
	}{
		"done":            {rules, func(b *Backlog) { b.Done(1, start) }, -1, -1},
		"too hot":         {quiet, func(b *Backlog) { b.Done(1, start) }, 70, 70},
		"cooled":          {quiet, func(b *Backlog) { b.Done(1, start); b.Done(1, after(70)) }, -1, -1},
		"done by another": {rules, func(b *Backlog) { b.Maintained(1, start) }, 300, 300},
		"busy":            {rules, func(b *Backlog) { b.Postpone(1, start) }, 10, 10},
		"dropped":         {rules, func(b *Backlog) { b.Keep(func(int64) bool { return false }) }, -1, -1},
		"failed thrice":   {rules, func(b *Backlog) { b.Failed(1, start); b.Failed(1, start); b.Failed(1, start) }, 6, 8},
	} {
		b := written(c.rules, 100, false)
		c.then(b)
		if got := firstDue(b); got < c.least || got > c.most {
			t.Errorf("%s: due after %d seconds", name, got)
		}
	}
}

func TestTheWorstComesFirst(t *testing.T) {
	b := New(rules)
	for id, commits := range []int{20, 150, 3, 40} {
		for range commits {
			b.Written(int64(id), false, start)
		}
	}
	if got := b.Due(after(10)); !slices.Equal(got, []int64{1, 3, 0}) {
		t.Errorf("got %v", got)
	}
}
