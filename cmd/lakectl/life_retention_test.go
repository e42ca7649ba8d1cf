package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
)

// isWhole reports whether every table and view can be read.
func (s state) isWhole() bool {
	return len(s.givenUp) == 0 && !slices.Contains(slices.Collect(maps.Values(s.views)), "broken")
}

// withPredecessors returns the ids of a table and of the dropped ones that have had its name.
func (l *life) withPredecessors(t *table) []int64 {
	ids := []int64{t.id}
	for _, row := range l.plain().Rows(`SELECT table_id FROM ` + meta + `ducklake_table GROUP BY ALL
		HAVING bool_or(table_name = ` + laketest.Quote(t.name) + `) AND count(end_snapshot) = count(*)`) {
		ids = append(ids, number(row[0]))
	}
	return ids
}

// withReplaced adds the dropped tables whose name one of some took in the commit that dropped them.
func (l *life) withReplaced(ids []int64) []int64 {
	for i := 0; i < len(ids); i++ {
		for _, row := range l.plain().Rows(fmt.Sprintf(`
			SELECT old.table_id FROM %sducklake_table old
			JOIN %[1]sducklake_table new ON new.begin_snapshot = old.end_snapshot AND new.table_name = old.table_name
			WHERE new.table_id = %d AND NOT EXISTS (
				FROM %[1]sducklake_table WHERE table_id = old.table_id AND begin_snapshot > old.begin_snapshot)`, meta, ids[i])) {
			if !slices.Contains(ids, number(row[0])) {
				ids = append(ids, number(row[0]))
			}
		}
	}
	return ids
}

// shortenHistory has a table give up all snapshots but the newest and the tagged. Every other table must keep its own.
func (l *life) shortenHistory() bool {
	t := l.drawTable(l.latest())
	if t == nil {
		return false
	}
	ids, latest := l.withPredecessors(t), l.latestID()
	byRule := l.oneIn(2)
	if byRule {
		l.mustRun("retention", "set", ident(t.name), "--history", "0s")
		l.mustRun("expire", "--allow-recent")
		l.mustRun("retention", "unset", ident(t.name))
	} else {
		l.mustRun("checkpoint", "--table", ident(t.name), "--retain", "0s", "--allow-recent", "--skip", "flush,compact", "--grace", "0s")
	}
	l.catchUp(unchanged)
	for snapshot, s := range l.snapshots {
		if snapshot == latest || slices.Contains(slices.Collect(maps.Values(l.tags)), snapshot) {
			continue
		}
		s.tables = maps.Clone(s.tables)
		for name, then := range s.tables {
			if slices.Contains(ids, then.id) {
				delete(s.tables, name)
				s.givenUp = append(slices.Clone(s.givenUp), name)
			}
		}
		l.snapshots[snapshot] = s
	}
	return l.verified(byMaintenance)
}

// verifyGivenUp wants an error, and never some of the rows.
func (l *life) verifyGivenUp(snapshot int64) {
	for _, name := range l.snapshots[snapshot].givenUp {
		l.serial++
		rows, err := l.plain().TryRows("FROM " + at(name, snapshot) + []string{"", " WHERE id = 3"}[l.serial%2])
		if err == nil || !strings.Contains(err.Error(), "past-the-retention") {
			l.Fatalf("%s is past its retention, and gives %q, %v", at(name, snapshot), rows, err)
		}
	}
}

var momentTypes = regexp.MustCompile(`^(DATE|TIMESTAMP(_S|_MS| WITH TIME ZONE)?)$`)

// deleteOldRows applies a rule once. Its cutoff lies among the values, and half an hour from the nearest.
func (l *life) deleteOldRows() bool {
	t := l.drawTable(l.latest())
	if t == nil {
		return false
	}
	at := slices.IndexFunc(t.columns, func(c column) bool { return momentTypes.MatchString(c.sqlType) })
	if at < 0 || l.suspect(t) {
		return false
	}
	name := ident(t.columns[at].name)
	cutoff := time.Date(2026, 1, 12, 0, 30, 0, 0, time.UTC)
	isOld := fmt.Sprintf("%s < CAST('%s+00' AS %s)", name, cutoff.Format(time.DateTime), t.columns[at].sqlType)
	want, err := l.scratch(t, "DELETE FROM @ WHERE "+isOld)
	if err != nil {
		return false
	}
	l.mustRun("retention", "set", ident(t.name), "--rows", fmt.Sprintf("%s:%.0fs", name, time.Since(cutoff).Seconds()))
	l.change(followsItsSource, byMaintenance, only(t.name, want), "checkpoint", "--skip", "flush,expire,compact,cleanup")
	l.mustRun("retention", "unset", ident(t.name))
	return true
}

var (
	followsItsSource = regexp.MustCompile(`still follows the table`)
	// An erasure that leaves copies has taken the rows all the same.
	erasureRefusals = regexp.MustCompile(followsItsSource.String() + `|erasure is unfinished`)
)

// erase must take some rows out of every snapshot, with all their versions, and leave all else.
func (l *life) erase() bool {
	t := l.drawTable(l.latest())
	if t == nil || l.suspect(t) {
		return false
	}
	tables, remainder := l.withReplaced(l.withPredecessors(t)), l.below(3)
	doomed := map[[2]string]bool{}
	for _, s := range l.snapshots {
		for _, then := range s.tables {
			for id, row := range then.rows {
				if slices.Contains(tables, then.id) && strings.HasPrefix(row, "=") && int(idOf(row))%3 == remainder {
					doomed[[2]string{fmt.Sprint(then.id), id}] = true
				}
			}
		}
	}
	l.attempt(erasureRefusals, "erase", ident(t.name), "--where", fmt.Sprint("id % 3 = ", remainder),
		"--key", "rowid", "--allow-many-rows", "--allow-recent")
	l.check(byMaintenance)
	if len(l.catchUp(unchanged)) > 0 {
		l.expectErased(doomed)
	} else if len(doomed) > 0 && !l.faults && !l.follows(t) {
		l.Fatalf("the erasure has left %v", doomed)
	}
	l.verifyHistory()
	return true
}

func (l *life) follows(t *table) bool {
	rows, err := l.plain().TryRows(fmt.Sprint("FROM ", meta, "lakectl_import WHERE following = 1 AND table_id = ", t.id))
	return err == nil && len(rows) > 0
}

// expectErased takes rows out of the model, by their table's id and their own.
func (l *life) expectErased(doomed map[[2]string]bool) {
	l.plain().Exec(distrustBounds)
	defer l.plain().Exec("RESET disabled_optimizers")
	for snapshot, s := range l.snapshots {
		s.tables, s.views = maps.Clone(s.tables), maps.Clone(s.views)
		for name, then := range s.tables {
			left := *then
			left.rows = maps.Clone(then.rows)
			maps.DeleteFunc(left.rows, func(id, _ string) bool { return doomed[[2]string{fmt.Sprint(then.id), id}] })
			if len(left.rows) < len(then.rows) {
				l.verifyRows(&left, snapshot)
				left.probes = l.probesOf(&left, at(name, snapshot), int(snapshot))
				s.tables[name] = &left
			}
		}
		for name := range s.views {
			s.views[name] = l.readView(name, snapshot)
		}
		l.snapshots[snapshot] = s
	}
}
