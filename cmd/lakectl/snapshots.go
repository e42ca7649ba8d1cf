package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const (
	snapshotsOnScreen = 20
	followInterval    = time.Second
)

func newSnapshotsCommand(a *app) *cobra.Command {
	filter := ducklake.SnapshotFilter{FindUpdates: true}
	var follow bool
	cmd := &cobra.Command{
		Use:   "snapshots [ID]",
		Short: "Show the audit log: when, who, why and what",
		Long: `Show the audit log, newest first, or one snapshot in full.

Objects have the names that they had then. Rows are counted where the catalog
can tell. An update also counts as a delete and an insert, for --kind and in
rows_added and rows_removed. A terminal's list sums up a snapshot that has many
changes, and its ID shows each of them.`,
		Example: `  lakectl snapshots
  lakectl snapshots --table orders --since 7d --kind delete
  lakectl snapshots 42
  lakectl snapshots --follow --format jsonl`,
		Args: argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case filter.Limit < 0:
				return problem.Usage("-n is negative").Hint("give a number of snapshots, or 0 for all")
			case follow && len(args) > 0:
				return problem.Usage("one snapshot cannot be followed").Hint("use --since %s", args[0])
			case follow && a.console.Format == ui.JSON:
				return problem.Usage("--follow never ends, so it cannot write one JSON document").Hint("use --format jsonl")
			}
			lake, err := a.open(cmd, false)
			switch {
			case err != nil:
				return err
			case len(args) > 0:
				return showSnapshot(cmd, a, lake, args[0])
			case follow:
				return followSnapshots(cmd, a, lake, filter)
			}
			return listSnapshots(cmd, a, lake, filter)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&filter.Tables, "table", nil, "only changes to this `TABLE`, under any of its names; repeats and takes globs")
	a.addRef(cmd, (*refFlag)(&filter.Since), "since", "only from this snapshot id, tag, time or age on")
	a.addRef(cmd, (*refFlag)(&filter.Until), "until", "only up to this snapshot id, tag, time or age")
	flags.StringVar(&filter.Author, "author", "", "only commits by this `AUTHOR`")
	flags.StringSliceVar(&filter.Kinds, "kind", nil,
		"only these `KINDS` of change: insert, delete, update, create, drop, alter, rename, flush, compact")
	flags.BoolVar(&filter.HideMaintenance, "no-maintenance", false, "hide flushes and compactions")
	flags.IntVarP(&filter.Limit, "limit", "n", 0, "only the newest `N`, or 0 for all (default 20 on a terminal)")
	a.completeTableFlag(cmd)
	flags.BoolVar(&follow, "follow", false, "show the newest, oldest first, and then new ones as they come")
	return cmd
}

func listSnapshots(cmd *cobra.Command, a *app, lake *ducklake.Lake, filter ducklake.SnapshotFilter) error {
	oneScreen := a.console.ForPerson() && !cmd.Flags().Changed("limit")
	if oneScreen {
		filter.Limit = snapshotsOnScreen + 1
	}
	snapshots, err := lake.Snapshots(cmd.Context(), filter)
	if err != nil {
		return err
	}
	if oneScreen && len(snapshots) > snapshotsOnScreen {
		snapshots = snapshots[:snapshotsOnScreen]
		defer a.console.Note("These are the %d newest. There are more: -n 0 shows all.", snapshotsOnScreen)
	}
	log := newSnapshotLog(a)
	for _, s := range snapshots {
		log.add(s)
		log.addGap(s)
	}
	if log.shortened {
		defer a.console.Note("Some changes are summed up. `lakectl snapshots ID` shows each of them.")
	}
	return log.Close()
}

func followSnapshots(cmd *cobra.Command, a *app, lake *ducklake.Lake, filter ducklake.SnapshotFilter) error {
	if !cmd.Flags().Changed("limit") && filter.Since == "" {
		filter.Limit = snapshotsOnScreen
	}
	log := newSnapshotLog(a)
	return lake.Follow(cmd.Context(), filter, followInterval, func(snapshots []ducklake.Snapshot) error {
		for _, s := range snapshots {
			log.addGap(s)
			log.add(s)
		}
		return log.Flush()
	})
}

func showSnapshot(cmd *cobra.Command, a *app, lake *ducklake.Lake, ref string) error {
	s, err := lake.Snapshot(cmd.Context(), ref)
	if err != nil {
		return err
	}
	return a.report(cmd, ui.Object(snapshotKeys, snapshotValues(s)), nil, func(t *ui.Text) {
		changes := s.Changes
		if a.console.Format == ui.Table {
			t.Fields("snapshot", s.ID, "time", ui.Exact(s.Time), "author", s.Author, "message", s.Message, "extra info", s.ExtraInfo,
				"tags", s.Tags, "reverts", revertedText(s), "before it", gapText(s))
			t.Line("")
			changes = withUpdates(changes)
		}
		t.Table([]string{"kind", "object", "rows", "details"}, func(list *ui.Listing) {
			for _, c := range changes {
				list.Add(c.Kind, c.Object, (*ui.Count)(c.Rows), c.Details)
			}
		})
		if a.console.Format == ui.Table {
			writeLoadedFiles(t, s.Loaded)
		}
	})
}

var snapshotKeys = []string{
	"snapshot_id", "time", "author", "message", "extra_info", "tags",
	"changes", "rows_added", "rows_removed", "maintenance", "expired_before",
	"rows_updated", "reverts", "partial_revert", "loaded_files",
}

func snapshotValues(s ducklake.Snapshot) []any {
	return []any{
		s.ID, s.Time, ui.Optional(s.Author), ui.Optional(s.Message), ui.Optional(s.ExtraInfo), s.Tags,
		ui.Either{Text: snapshotText(s), JSON: s.Changes}, s.RowsAdded(), s.RowsRemoved(), s.Maintenance, s.ExpiredBefore,
		s.RowsUpdated(), ui.Either{Text: strings.Trim(fmt.Sprint(s.Reverts), "[]"), JSON: s.Reverts}, s.PartialRevert,
		ui.Either{Text: loadedPaths(s), JSON: s.Loaded},
	}
}

// snapshotLog gives a table the columns that people read, and the other formats all of them.
type snapshotLog struct {
	*ui.Listing
	isTable bool
	// sumsUp is for a terminal, and shortened says that it has left something out.
	sumsUp, shortened bool
}

func newSnapshotLog(a *app) *snapshotLog {
	if a.console.Format == ui.Table {
		list := a.console.List("id", "time", "author", "message", "changes")
		return &snapshotLog{Listing: list, isTable: true, sumsUp: a.console.ForPerson()}
	}
	return &snapshotLog{Listing: a.console.List(snapshotKeys...)}
}

func (l *snapshotLog) add(s ducklake.Snapshot) {
	if !l.isTable {
		l.Add(snapshotValues(s)...)
		return
	}
	message := s.Message
	if len(s.Tags) > 0 {
		message = strings.TrimSpace("[" + strings.Join(s.Tags, ", ") + "] " + message)
	}
	changes, shortened := snapshotText(s), false
	if l.sumsUp {
		changes, shortened = snapshotSummary(s)
	}
	l.shortened = l.shortened || shortened
	l.Add(s.ID, s.Time, s.Author, message, changes)
}

func (l *snapshotLog) addGap(s ducklake.Snapshot) {
	if l.isTable && s.ExpiredBefore > 0 {
		l.Add("...", nil, nil, nil, gapText(s))
	}
}

func gapText(s ducklake.Snapshot) string {
	switch s.ExpiredBefore {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("snapshot %d has expired", s.ID-1)
	}
	return fmt.Sprintf("snapshots %d to %d have expired", s.ID-s.ExpiredBefore, s.ID-1)
}
