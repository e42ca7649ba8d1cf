// Package backlog keeps count of the commits that await maintenance, and says which tables are due. It reads no clock and no lake.
package backlog

import (
	"cmp"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/failure"
)

// Maintenance has a cost whatever it finds, so it waits until a table has enough for it.
const (
	// busyCommits are enough while the writes go on, and settledCommits once they have paused.
	busyCommits, settledCommits = 100, 10
	// Its commit makes a writer's open delete fail. So it waits for a pause in the deletes, but only this many times as long.
	deletePatience = 10
)

// LongestBackoff is the most that work which keeps failing waits for its next attempt.
const LongestBackoff = 5 * time.Minute

// Rules say when a table is due.
type Rules struct {
	// Pause is how long a table must be left alone to count as quiet.
	Pause time.Duration
	// After LongestWait, one commit is enough.
	LongestWait time.Duration
	// QuietFor is how long compaction leaves a partition that has been written to.
	QuietFor time.Duration
	// AllWritesCollide means that a commit of maintenance can fail any writer's, whatever its table.
	AllWritesCollide bool
	// Retry is the first wait after a failure.
	Retry time.Duration
}

// Table is what awaits maintenance in one.
type Table struct {
	ID      int64
	Commits int64
	// Since is the time of the first of them.
	Since time.Time
	// Failures counts the attempts that have failed in a row.
	Failures int

	lastWrite, lastDelete time.Time
	notBefore             time.Time
	// revisit, if set, is when work that was left over becomes due.
	revisit time.Time
}

// Backlog has the tables that await maintenance.
type Backlog struct {
	Rules
	tables map[int64]*Table
	// lastWrite is that to any table.
	lastWrite time.Time
}

// New returns an empty one.
func New(rules Rules) *Backlog { return &Backlog{Rules: rules, tables: map[int64]*Table{}} }

func (b *Backlog) table(id int64, now time.Time) *Table {
	if b.tables[id] == nil {
		b.tables[id] = &Table{ID: id, Since: now}
	}
	return b.tables[id]
}

// Written counts a user's commit to a table.
func (b *Backlog) Written(id int64, deletes bool, at time.Time) {
	t := b.table(id, at)
	t.Commits++
	t.lastWrite, b.lastWrite = at, at
	if deletes {
		t.lastDelete = at
	}
}

// Maintained notes a commit of maintenance, perhaps another process's. It may have left the last commits, so the table gets one more look.
func (b *Backlog) Maintained(id int64, at time.Time) {
	if t := b.tables[id]; t != nil && t.Commits > 0 {
		t.Commits, t.Since = 1, at
	}
}

// Done takes a table out, or keeps it until the partitions that were too hot have cooled.
func (b *Backlog) Done(id int64, now time.Time) {
	t := b.tables[id]
	delete(b.tables, id)
	if t != nil && t.lastWrite.Add(b.QuietFor).After(now) {
		b.Revisit(id, now, t.lastWrite.Add(b.QuietFor+b.Pause))
	}
}

// Revisit makes a table due at a time, whatever it has.
func (b *Backlog) Revisit(id int64, now, at time.Time) { b.table(id, now).revisit = at }

// Postpone keeps a table for a while, as another run has it or writers got in the way.
func (b *Backlog) Postpone(id int64, now time.Time) {
	t := b.table(id, now)
	t.Failures, t.notBefore, t.revisit = 0, now.Add(b.Pause), now
}

// Failed keeps a table for the longer, the more often it has failed.
func (b *Backlog) Failed(id int64, now time.Time) {
	t := b.table(id, now)
	t.Failures++
	t.notBefore, t.revisit = now.Add(failure.Backoff(t.Failures, b.Retry, LongestBackoff)), now
}

// Keep forgets the tables that fail a test.
func (b *Backlog) Keep(test func(id int64) bool) {
	for id := range b.tables {
		if !test(id) {
			delete(b.tables, id)
		}
	}
}

// Tables returns all, worst first.
func (b *Backlog) Tables() (tables []Table) {
	for _, t := range b.tables {
		tables = append(tables, *t)
	}
	slices.SortFunc(tables, func(a, b Table) int {
		return cmp.Or(cmp.Compare(b.Commits, a.Commits), a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID))
	})
	return tables
}

// Due returns the tables to work on, worst first.
func (b *Backlog) Due(now time.Time) (due []int64) {
	for _, t := range b.Tables() {
		if b.isDue(t, now) {
			due = append(due, t.ID)
		}
	}
	return due
}

func (b *Backlog) isDue(t Table, now time.Time) bool {
	age := now.Sub(t.Since)
	isQuiet := now.Sub(t.lastWrite) >= b.Pause
	isLeftOver := !t.revisit.IsZero() && !now.Before(t.revisit)
	hasEnough := t.Commits >= busyCommits || (isQuiet && t.Commits >= settledCommits) || (t.Commits > 0 && age >= b.LongestWait)
	mayCollide := now.Sub(t.lastDelete) < b.Pause || (b.AllWritesCollide && now.Sub(b.lastWrite) < b.Pause)
	isOverdue := t.Commits >= deletePatience*busyCommits || age >= deletePatience*b.LongestWait
	return (hasEnough || isLeftOver) && (!mayCollide || isOverdue) && !now.Before(t.notBefore)
}
