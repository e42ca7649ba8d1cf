package ducklake

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// One option, skip_stats_columns, is stored as the ids of a table's columns. Users see and give their names.

// storeColumns turns a comma-separated list of a table's columns into their ids.
func storeColumns(ctx context.Context, tx *catalog.Tx, table level, text string) (string, error) {
	definition, _, err := tx.Tables().Definition(ctx, table.id)
	if err != nil {
		return "", err
	}
	var known, ids []string
	for _, column := range definition.Columns {
		known = append(known, column.Name)
	}
	for _, name := range splitNames(text) {
		at := slices.IndexFunc(known, func(other string) bool { return engine.SameName(name, other) })
		if at < 0 {
			return "", problem.Usage("%s has no column %q", table.name, name).
				Hint(`give its columns with commas between them, and "double quotes" around a name that has one`).Suggest(name, known)
		}
		column := definition.Columns[at]
		isKey := slices.ContainsFunc(definition.Partition, func(key catalog.PartitionKey) bool { return key.ColumnID == column.ID })
		if isKey || column.Contains("variant", "geometry") {
			return "", problem.Usage("the statistics of %s cannot be skipped", catalog.DisplayName(column.Name)).
				Hint("leave out partition keys, and columns that hold a VARIANT or a GEOMETRY")
		}
		if id := fmt.Sprint(column.ID); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return strings.Join(ids, ","), nil
}

var listedName = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)

func splitNames(text string) []string {
	names := listedName.FindAllString(text, -1)
	for i, name := range names {
		names[i] = strings.Join(engine.SplitIdent(strings.TrimSpace(name)), ".")
	}
	return names
}

// shown is a stored value as users give it. It undoes [storeColumns], and leaves out the columns that have been dropped.
func shown(ctx context.Context, tx *catalog.Tx, key catalog.OptionKey, table level, stored string) (string, error) {
	if !key.OfColumns() || table.scope != catalog.TableScope {
		return stored, nil
	}
	histories, err := tx.Tables().Columns(ctx, table.id)
	columns := catalog.Flatten(histories[table.id].At(catalog.Present))
	var names []string
	for _, id := range catalog.ParseColumnIDs(stored) {
		if at := slices.IndexFunc(columns, func(column catalog.Column) bool { return column.ID == id }); at >= 0 {
			names = append(names, catalog.DisplayName(columns[at].Name))
		}
	}
	return strings.Join(names, ","), err
}
