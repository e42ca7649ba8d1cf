package main

import (
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/ui"
)

func namesOfColumns(columns []resultset.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// sampleObjects gives users' rows for a JSON report, as a query does.
func sampleObjects(sample resultset.Sample) []any {
	names := namesOfColumns(sample.Columns)
	makeUnique(names)
	var objects []any
	for _, row := range sample.Rows {
		values := make([]any, len(row))
		for i, cell := range row {
			if !cell.Null {
				values[i] = ui.Encoded(cell.JSON)
			}
		}
		objects = append(objects, ui.Object(names, values))
	}
	return objects
}

// writeSample shows users' rows in a report for people.
func writeSample(t *ui.Text, sample resultset.Sample) {
	t.Table(namesOfColumns(sample.Columns), func(list *ui.Listing) {
		list.Null = "NULL"
		for _, row := range sample.Rows {
			values := make([]any, len(row))
			for i, cell := range row {
				switch {
				case cell.Null:
				case sample.Columns[i].IsNumber():
					values[i] = ui.Number(cell.Text)
				default:
					values[i] = cell.Text
				}
			}
			list.Add(values...)
		}
	})
}
