package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

var describeColumns = []string{"name", "type", "nullable", "default", "comment"}

func newDescribeCommand(a *app) *cobra.Command {
	var ref refFlag
	cmd := &cobra.Command{
		Use:               "describe TABLE",
		Short:             "Show a table's columns, partitioning, sort order, options and file sizes",
		Example:           "  lakectl describe orders\n  lakectl describe sales.invoices --at 12 --json",
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeTables(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lake, at, err := a.openAt(cmd, ref)
			if err != nil {
				return err
			}
			d, err := lake.Describe(cmd.Context(), args[0], at)
			if err != nil {
				return err
			}
			return a.report(cmd, d, nil, func(t *ui.Text) {
				if a.console.Format == ui.Table {
					writeTableSummary(t, d)
				}
				t.Table(describeColumns, func(list *ui.Listing) {
					for _, c := range d.Columns {
						list.Add(c.Name, c.Type, c.Nullable, c.Default, ui.Optional(c.Comment))
					}
				})
				if a.console.Format == ui.Table {
					writeFileSizes(t, d.FileSizes, d.Files)
				}
			})
		},
	}
	a.addAt(cmd, &ref)
	return cmd
}

func writeTableSummary(t *ui.Text, d *ducklake.Description) {
	fields := []any{d.Type, d.String(), "comment", d.Comment, "query", d.SQL}
	if d.Type == "table" {
		fields = append(fields, "rows", ui.Count(d.Rows), "inlined rows", ui.Optional(ui.Count(d.InlinedRows)),
			"files", ui.Count(d.Files), "size", ui.Bytes(d.Bytes), "partitioned by", d.PartitionBy, "sorted by", d.SortBy,
			"overlap", overlapText(d))
	}
	for _, key := range slices.Sorted(maps.Keys(d.Options)) {
		fields = append(fields, key, d.Options[key])
	}
	t.Fields(fields...)
	t.Line("")
}

func overlapText(d *ducklake.Description) string {
	switch {
	case d.Overlap != nil:
		return fmt.Sprintf("%.1f files for a value of the first sort key; 1 is best", *d.Overlap)
	case d.NoOverlap != "":
		return "unknown, since " + d.NoOverlap
	}
	return ""
}
