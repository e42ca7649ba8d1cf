package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// usageRowsOnScreen is how many tables or partitions a terminal gets before the rest are summed up.
const usageRowsOnScreen = 20

// usageParts are in the order of [partsOf].
var usageParts = []struct{ name, means string }{
	{"present", "rows that the tables have now"},
	{"deleted", "deleted rows that are still in those files"},
	{"history", "files that only earlier snapshots need"},
	{"held", "files that only a tag or a hold keeps"},
	{"queued", "files that wait for cleanup"},
}

func partsOf(u ducklake.Usage) []int64 {
	return []int64{u.Present, u.Deleted, u.History, u.Held, u.Queued}
}

func newDuCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "du [TABLE]",
		Short: "Show where the bytes are, and what maintenance would give back",
		Long: `Show where the bytes are, and what maintenance would give back.

Each byte is present, deleted, history, held or queued. The lake is shown by
table, dropped and replaced ones included, and a table by partition.`,
		Example:           "  lakectl du\n  lakectl du orders\n  lakectl du --format csv",
		Args:              argsBetween(0, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var table string
			if len(args) > 0 {
				table = args[0]
			}
			if len(args) > 0 && table == "" {
				return problem.Usage("the table's name is empty").Hint("give a name, or none for the whole lake")
			}
			lake, err := a.open(cmd, false)
			if err != nil {
				return err
			}
			usage, err := lake.DiskUsage(cmd.Context(), table)
			if err != nil {
				return err
			}
			return a.report(cmd, usage, nil, func(t *ui.Text) {
				if a.console.ForPerson() {
					drawUsage(t, usage, table != "")
				} else {
					listUsage(t, usage, table != "")
				}
				if a.console.Format == ui.Table {
					writeReclaimable(t, usage.Reclaimable)
				}
			})
		},
	}
}

func listUsage(t *ui.Text, usage *ducklake.DiskUsage, byPartition bool) {
	columns := []string{"table", "state"}
	if byPartition {
		columns = []string{"partition"}
	}
	columns = append(columns, "files", "size_bytes")
	for _, part := range usageParts {
		columns = append(columns, part.name+"_bytes")
	}
	t.Table(append(columns, "external_bytes"), func(list *ui.Listing) {
		add := func(u ducklake.Usage, names ...any) {
			list.Add(append(names, u.Files, u.Bytes, u.Present, u.Deleted, u.History, u.Held, u.Queued, u.External)...)
		}
		for _, p := range usage.Partitions {
			add(p.Usage, ui.Optional(p.Partition))
		}
		if byPartition {
			return
		}
		for _, table := range usage.Tables {
			add(table.Usage, ui.Optional(table.Table), string(table.State))
		}
	})
}

// usageRow is a table or a partition in a terminal.
type usageRow struct {
	label string
	bytes int64
	parts []int64
	// isRest means that it sums up those that are not shown.
	isRest bool
}

func drawUsage(t *ui.Text, usage *ducklake.DiskUsage, byPartition bool) {
	t.Heading("%v in %s", ui.Bytes(usage.Bytes), ui.Plural(usage.Files, "file"))
	totals := partsOf(usage.Usage)
	for i, part := range usageParts {
		if totals[i] > 0 {
			t.Legend(i, "%-7s %7v  %s", part.name, ui.Bytes(totals[i]), part.means)
		}
	}
	if usage.External > 0 {
		t.Line("Of these, %v lie outside the data path, where cleanup deletes nothing.", ui.Bytes(usage.External))
	}
	if usage.Files == 0 {
		return
	}
	t.Line("")
	var tables, partitions []usageRow
	for _, table := range usage.Tables {
		tables = append(tables, usageRow{label: tableLabel(table), bytes: table.Bytes, parts: partsOf(table.Usage)})
	}
	for _, p := range usage.Partitions {
		partitions = append(partitions, usageRow{label: cmp.Or(p.Partition, "(none)"), bytes: p.Bytes, parts: partsOf(p.Usage)})
	}
	partitioned := slices.ContainsFunc(usage.Partitions, func(p ducklake.PartitionUsage) bool { return p.Partition != "" })
	if !byPartition || !partitioned || len(tables) > 1 {
		drawUsageRows(t, "table", tables, totals)
	}
	if partitioned && len(tables) > 1 {
		t.Line("")
	}
	if partitioned {
		drawUsageRows(t, "partition", partitions, totals)
	}
}

func tableLabel(table ducklake.TableUsage) string {
	switch {
	case table.State == ducklake.TableUnknown:
		return "(no table)"
	case table.State != ducklake.TablePresent:
		return fmt.Sprintf("%s (%s)", table.Table, table.State)
	case table.External > 0:
		return table.Table + " (external)"
	}
	return table.Table
}

// drawUsageRows takes the largest first. A part that is nothing or everything gets no column, which leaves room for the bars.
func drawUsageRows(t *ui.Text, noun string, rows []usageRow, totals []int64) {
	columns := []string{noun, "size"}
	var shown []int
	for i, part := range usageParts {
		if totals[i] > 0 && totals[i] < sum(totals) {
			shown = append(shown, i)
			columns = append(columns, part.name)
		}
	}
	t.Table(append(columns, ""), func(list *ui.Listing) {
		for _, row := range withRestSummed(rows, noun) {
			values := []any{row.label, ui.Bytes(row.bytes)}
			for _, i := range shown {
				values = append(values, ui.Optional(ui.Bytes(row.parts[i])))
			}
			bar := ui.Bar{Parts: row.parts, Of: rows[0].bytes}
			if row.isRest {
				bar.Parts = nil // It would dwarf the others.
			}
			list.Add(append(values, bar)...)
		}
	})
}

func withRestSummed(rows []usageRow, noun string) []usageRow {
	if len(rows) <= usageRowsOnScreen+1 {
		return rows
	}
	label := "(" + ui.Plural(len(rows)-usageRowsOnScreen, "more "+noun) + ")"
	rest := usageRow{label: label, parts: make([]int64, len(usageParts)), isRest: true}
	for _, row := range rows[usageRowsOnScreen:] {
		rest.bytes += row.bytes
		for i, part := range row.parts {
			rest.parts[i] += part
		}
	}
	return append(rows[:usageRowsOnScreen], rest)
}

func sum(amounts []int64) (total int64) {
	for _, amount := range amounts {
		total += amount
	}
	return total
}

func writeReclaimable(t *ui.Text, r ducklake.Reclaimable) {
	var fields []any
	add := func(command string, bytes int64, format string) {
		fields = append(fields, "lakectl "+command, "# "+t.Sprintf(format, ui.Bytes(bytes)))
	}
	if r.Cleanup > 0 {
		add("cleanup", r.Cleanup, "%v, after the grace period")
	}
	if r.Expiry > 0 {
		add("expire", r.Expiry, "%v, by the lake's retention")
	}
	if r.FullExpiry > r.Expiry {
		add("expire --retain 0s", r.FullExpiry, "%v when an hour old; ends time travel")
	}
	if r.Compaction > 0 {
		add("compact", r.Compaction, "about %v, once history expires")
	}
	if r.FullCompaction > r.Compaction {
		add("compact --delete-threshold 0", r.FullCompaction, "about %v, once history expires")
	}
	if len(fields) > 0 {
		t.Heading("What would give bytes back")
		t.Fields(fields...)
	}
}
