package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// Below these, maintenance would gain nothing that anyone could notice.
const (
	surplusWorthMerging    = 4
	inlinedWorthFlushing   = 100
	snapshotsWorthExpiring = 1000
)

func (s *Status) suggest(command, reason string, args ...any) {
	s.Advice = append(s.Advice, Advice{Command: "lakectl " + command, Reason: fmt.Sprintf(reason, args...)})
}

func (s *Status) advise(ctx context.Context, tx *catalog.Tx) error {
	if storage.IsRelative(s.DataPath) {
		s.suggest("check", "the data path is relative, so each client looks elsewhere")
	}
	if run := s.LastRun; run != nil && (run.Outcome == string(state.Failed) || run.Outcome == string(state.Partial)) {
		s.suggest(run.Command, "the last %s did not finish its work", run.Command)
	}
	s.suggestFor("flush", "many rows are inlined", func(t TableStatus) bool { return t.InlinedRows >= inlinedWorthFlushing })
	s.suggestFor("compact", "small or mostly deleted files slow queries", func(t TableStatus) bool { return t.surplus >= surplusWorthMerging || t.mostlyDeleted > 0 })
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	if err := s.adviseExpiry(ctx, tx, now); err != nil {
		return err
	}
	grace := catalog.DefaultGrace
	if text, _ := tx.Settings().Option("delete_older_than"); text != "" {
		if set, err := units.ParseDuration(text); err == nil {
			grace = set
		}
	}
	queue, err := tx.QueueTable(ctx)
	if err != nil {
		return err
	}
	var due int64
	err = tx.Get(ctx, "SELECT count(*) FROM "+queue+" WHERE schedule_start::TIMESTAMPTZ < "+engine.Time(now.Add(-max(grace, time.Hour))), &due)
	if due > 0 {
		s.suggest("cleanup", "%s can be deleted", units.Plural(due, "unused file"))
	}
	return err
}

func (s *Status) suggestFor(command, reason string, needs func(TableStatus) bool) {
	switch tables := slices.DeleteFunc(slices.Clone(s.Tables), func(t TableStatus) bool { return !needs(t) }); {
	case len(tables) == 1 && !strings.Contains(tables[0].Table, `"`):
		s.suggest(command+" --table "+tables[0].Table, "%s in %s", reason, tables[0].Table)
	case len(tables) > 0:
		s.suggest(command, "%s in %s", reason, units.Plural(len(tables), "table"))
	}
}

func (s *Status) adviseExpiry(ctx context.Context, tx *catalog.Tx, now time.Time) error {
	if s.Retention == nil {
		if s.Snapshots >= snapshotsWorthExpiring || s.HistoryBytes > max(s.Bytes, 100e6) {
			s.suggest("options set expire_older_than 30d", "history is kept for ever, and has grown large")
		}
		return nil
	}
	retention, err := units.ParseDuration(*s.Retention)
	if err != nil {
		s.suggest("options set expire_older_than 30d", "the retention %q cannot be read", *s.Retention)
		return nil
	}
	pinned, err := state.Pinned(ctx, tx, now)
	if err != nil {
		return err
	}
	old, err := engine.Column[int64](ctx, tx.Conn,
		"SELECT snapshot_id FROM ducklake_snapshot WHERE snapshot_time::TIMESTAMPTZ < "+engine.Time(now.Add(-max(retention, time.Hour)))+" ORDER BY 1")
	// The last of them is the one in force at the cutoff, which stays.
	if due := slices.DeleteFunc(old[:max(len(old)-1, 0)], func(id int64) bool { return pinned[id] }); len(due) > 0 {
		s.suggest("expire", "%s can expire", units.Plural(len(due), "snapshot"))
	}
	return err
}

func (s *Status) adviseIndex(ctx context.Context, tx *catalog.Tx) error {
	index, err := tx.Stats().MissingIndex(ctx)
	if index != "" {
		s.Advice = append(s.Advice, Advice{"every filtered query reads all of the catalog's file statistics; run this in PostgreSQL", index})
	}
	return err
}
