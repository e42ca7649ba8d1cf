package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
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
	run := s.LastRun
	isUnfinished := run != nil && (run.Outcome == string(state.Failed) || run.Outcome == string(state.Partial))
	if isUnfinished && run.Command != "erase" { // An erasure has advice of its own.
		s.suggest(run.Command, "the last %s did not finish its work", run.Command)
	}
	s.suggestFor("flush", "many rows are inlined", func(t TableStatus) bool { return t.InlinedRows >= inlinedWorthFlushing })
	s.suggestFor("compact", "small or mostly deleted files slow queries", func(t TableStatus) bool {
		return t.surplus >= surplusWorthMerging || t.mostlyDeleted > 0
	})
	if err := s.adviseLayout(ctx, tx); err != nil {
		return err
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	if err := s.adviseExpiry(ctx, tx, now); err != nil {
		return err
	}
	return s.adviseCleanup(ctx, tx, now)
}

func (s *Status) adviseErasures(ctx context.Context, tx *catalog.Tx) error {
	erasures, err := state.Erasures(ctx, tx)
	for _, erasure := range erasures {
		if erasure.Finished.IsZero() {
			s.suggest("erasures "+erasure.ID, "this erasure is unfinished; its receipt says what is left to do")
		}
	}
	return err
}

func (s *Status) adviseCleanup(ctx context.Context, tx *catalog.Tx, now time.Time) error {
	grace, err := tx.Settings().Policy().Grace()
	if err != nil {
		grace = catalog.DefaultGrace // cleanup itself says what is wrong with the option
	}
	var due int64
	s.QueuedFiles, due, err = tx.Queue().Count(ctx, now.Add(-max(grace, time.Hour)))
	if due > 0 {
		s.suggest("cleanup", "%s can be deleted", units.Plural(due, "unused file"))
	}
	return err
}

func (s *Status) suggestFor(command, reason string, needs func(TableStatus) bool) {
	tables := slices.DeleteFunc(slices.Clone(s.Tables), func(t TableStatus) bool { return !needs(t) })
	switch {
	case len(tables) == 1:
		s.suggest(command+tableFlags(tables...), "%s in %s", reason, tables[0].Table)
	case slices.ContainsFunc(tables, func(t TableStatus) bool { return !t.automatic }):
		s.suggest(command+tableFlags(tables...), "%s in %s", reason, units.Plural(len(tables), "table"))
	case len(tables) > 0:
		s.suggest(command, "%s in %s", reason, units.Plural(len(tables), "table"))
	}
}

func tableFlags(tables ...TableStatus) string {
	var flags strings.Builder
	for _, t := range tables {
		flags.WriteString(" --table " + engine.ShellWord(t.Table))
	}
	return flags.String()
}

func (s *Status) adviseExpiry(ctx context.Context, tx *catalog.Tx, now time.Time) error {
	const setRetention = "options set " + catalog.RetentionKey + " 30d"
	if s.Retention == nil {
		if s.Snapshots >= snapshotsWorthExpiring || s.HistoryBytes > max(s.Bytes, 100e6) {
			s.suggest(setRetention, "history is kept for ever, and has grown large")
		}
		return nil
	}
	retention, err := tx.Settings().Policy().Retention()
	if err != nil {
		s.suggest(setRetention, "%v", err)
		return nil
	}
	s.RetentionPeriod = retention.Lake
	pinned, err := state.Pinned(ctx, tx, now)
	if err != nil {
		return err
	}
	old, err := audit.Of(tx).SnapshotsBefore(ctx, now.Add(-max(*retention.Longest, s.longestOwn, time.Hour)))
	if err != nil || len(old) == 0 {
		return err
	}
	// The last of them is the one in force at the cutoff, which stays.
	due := slices.DeleteFunc(old[:len(old)-1], func(id int64) bool { return pinned[id] })
	if len(due) > 0 {
		s.suggest("expire", "%s can expire", units.Plural(len(due), "snapshot"))
	}
	return nil
}

func (s *Status) adviseIndex(ctx context.Context, tx *catalog.Tx) error {
	index, err := tx.Stats().MissingIndex(ctx)
	if index != "" {
		const reason = "every filtered query reads all of the catalog's file statistics; run this in PostgreSQL"
		s.Advice = append(s.Advice, Advice{Reason: reason, Command: index})
	}
	return err
}
