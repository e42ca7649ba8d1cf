package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

const (
	prometheusFormat = "prometheus"
	tablesOnScreen   = 15
)

func newStatusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:         "status",
		Short:       "Show the lake's size, history and upkeep, and what would help",
		Example:     "  lakectl status\n  lakectl status --format prometheus > /var/lib/node_exporter/lake.prom",
		Args:        argsBetween(0, 0),
		Annotations: map[string]string{cli.ExtraFormats: prometheusFormat},
		RunE: func(cmd *cobra.Command, _ []string) error {
			lake, err := a.open(cmd, false)
			if err != nil {
				return err
			}
			s, err := check.ReadStatus(cmd.Context(), lake)
			if err != nil {
				return err
			}
			return a.report(cmd, s, nil, func(t *ui.Text) {
				switch a.console.Format {
				case prometheusFormat:
					t.Verbatim(statusMetrics(s))
				case ui.Table:
					writeStatus(t, s, a.console.ForPerson())
				default:
					writeTableStatus(t, s.Tables,
						"table", "rows", "size_bytes", "files", "small_files", "deleted_share", "inlined_rows", "reclaimable_bytes")
				}
			})
		},
	}
}

func writeStatus(t *ui.Text, s *check.Status, forPerson bool) {
	kept := "for ever"
	if s.Retention != nil {
		kept = *s.Retention
	}
	size := t.Sprintf("%v in %s; %v more for history; %s queued",
		ui.Bytes(s.Bytes), ui.Plural(s.Files, "file"), ui.Bytes(s.HistoryBytes), ui.Plural(s.QueuedFiles, "file"))
	history := t.Sprintf("%s, from %d (%v) to %d (%v); %s",
		ui.Plural(s.Snapshots, "snapshot"), s.Oldest.ID, s.Oldest.Time, s.Latest.ID, s.Latest.Time, ui.Plural(s.Tags, "tag"))
	fields := []any{
		"catalog", fmt.Sprintf("%s (%s, DuckLake %s)", s.Catalog, s.CatalogKind, s.Format),
		"data path", s.DataPath,
		"encrypted", ui.Optional(s.Encrypted),
		"size", size,
		"history", history,
		"retention", kept,
		"last checkpoint", runText(t, s.LastCheckpoint),
	}
	if s.LastRun != s.LastCheckpoint {
		fields = append(fields, "last "+s.LastRun.Command, runText(t, s.LastRun))
	}
	t.Fields(fields...)
	if tables := s.Tables; len(tables) > 0 {
		if forPerson && len(tables) > tablesOnScreen {
			mostFilesFirst := func(a, b check.TableStatus) int { return cmp.Compare(b.Files, a.Files) }
			tables = slices.SortedStableFunc(slices.Values(tables), mostFilesFirst)[:tablesOnScreen]
			t.Heading("The %d tables with the most files, of %d", tablesOnScreen, len(s.Tables))
		} else {
			t.Line("")
		}
		writeTableStatus(t, tables, "table", "rows", "size", "files", "small", "deleted", "inlined", "reclaimable")
	}
	writeTableRetention(t, s, forPerson)
	writeFileSizes(t, s.FileSizes, s.Files)
	if len(s.Advice) > 0 {
		t.Heading("What would help")
	}
	for _, advice := range s.Advice {
		if forPerson {
			t.Line("- %s:", advice.Reason)
			t.Command(advice.Command)
		} else {
			t.Fields(advice.Command, "# "+advice.Reason)
		}
	}
}

func writeTableRetention(t *ui.Text, s *check.Status, forPerson bool) {
	var own, others []maintenance.TableRetention
	for _, entry := range s.TableRetention {
		if entry.HistoryFrom == retention.FromLake && entry.Rows == nil {
			others = append(others, maintenance.TableRetention(entry))
		} else {
			own = append(own, maintenance.TableRetention(entry))
		}
	}
	switch all := slices.Concat(own, others); {
	case forPerson && len(all) > tablesOnScreen:
		t.Heading("The retention of %d tables; `lakectl retention list` shows all %d", tablesOnScreen, len(all))
		writeRetentions(t, all[:tablesOnScreen])
	case len(all) > 0:
		t.Heading("Each table's retention")
		writeRetentions(t, all)
	}
}

func runText(t *ui.Text, run *check.MaintenanceRun) string {
	if run == nil {
		return "never"
	}
	return strings.TrimSuffix(t.Sprintf("%v on %s, %s: %s", run.Started, run.Host, run.Outcome, run.Summary), ": ")
}

func writeTableStatus(t *ui.Text, tables []check.TableStatus, columns ...string) {
	t.Table(columns, func(list *ui.Listing) {
		for _, s := range tables {
			list.Add(s.Table, ui.Count(s.Rows), ui.Bytes(s.Bytes), ui.Count(s.Files), ui.Count(s.SmallFiles), ui.Share(s.DeletedShare),
				ui.Count(s.InlinedRows), ui.Bytes(s.ReclaimableBytes))
		}
	})
}
