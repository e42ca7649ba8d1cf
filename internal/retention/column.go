package retention

import (
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// AgeColumn returns the column that gives a row's age: the first that has had a name since a snapshot, whatever it is called now.
func AgeColumn(table catalog.Table, history catalog.ColumnHistory, name string, since int64) (catalog.Column, error) {
	var names []string
	var found catalog.Column
	firstNamed := int64(catalog.Present)
	for _, column := range history.At(catalog.Present) {
		names = append(names, column.Name)
		for _, version := range history {
			isMeant := version.ID == column.ID && engine.SameName(version.Name, name) && (!version.End.Valid || version.End.V > since)
			if isMeant && version.Begin < firstNamed {
				found, firstNamed = column, version.Begin
			}
		}
	}
	if firstNamed == catalog.Present {
		missing := problem.New("%s has no column %s to tell a row's age by", table, catalog.DisplayName(name)).Kind(problem.ErrNotFound)
		if nearest := problem.Nearest(name, names); nearest != "" {
			return found, missing.Hint("did you mean %s? `lakectl retention set` takes it", catalog.DisplayName(nearest))
		}
		return found, missing.Hint("name a date or a timestamp with `lakectl retention set`; `lakectl describe` lists the columns")
	}
	if !isMoment(found) {
		const message = "the column %s of %s has the type %s, which tells no age"
		return found, problem.New(message, catalog.DisplayName(found.Name), table, found.DeclaredType()).
			Hint("give that table a rule by a date or a timestamp, or keep it out of the rule")
	}
	return found, nil
}

func isMoment(column catalog.Column) bool {
	moments := []string{"date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_us", "timestamp_ns", "timestamptz"}
	return slices.Contains(moments, strings.ToLower(column.Type))
}

// Cutoff is SQL for the least value of a column that is not older than a time.
// A value without a zone counts as UTC, and a date is as young as the end of its day.
func Cutoff(column catalog.Column, t time.Time) string {
	switch strings.ToLower(column.Type) {
	case "date":
		return "DATE '" + t.UTC().Format(time.DateOnly) + "'"
	case "timestamptz":
		return engine.Time(t)
	}
	return "TIMESTAMP '" + t.UTC().Format(time.DateTime) + "'"
}
