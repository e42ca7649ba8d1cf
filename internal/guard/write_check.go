package guard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/resultset"
)

var errGarbled = errors.New("inlining would change a value")

// probe is an aggregate over the rows written to one file, and the judge of its result unless that is NULL.
type probe struct {
	aggregate string
	judge     func(result string) error
}

// anyRow is a probe's aggregate that is NULL unless a row meets the condition.
func anyRow(condition string) string { return "max(CASE WHEN " + condition + " THEN 'found' END)" }

// CheckRows follows the writes to a table. The extension sends inlined rows, and the bounds of files, to the catalog as SQL
// text when it commits, which is too late for any comparison. So this looks beforehand for values that would not arrive.
// It opens every file of the table, and reads the new ones.
func (w *Writer) CheckRows(ctx context.Context, table catalog.Table) error {
	columns, err := resultset.Describe(ctx, w.conn, "FROM "+table.SQL())
	if err != nil {
		return err
	}
	var probes []probe
	// Other names uncover the virtual columns, which a table's own may hide.
	aliases := make([]string, len(columns))
	for i, column := range columns {
		if err := CheckText("a column of "+table.String(), column.Name, column.Type); err != nil {
			return err
		}
		aliases[i] = fmt.Sprint("c", i)
		place := fmt.Sprintf("column %s of %s", catalog.DisplayName(column.Name), table)
		for _, leaf := range Leaves(aliases[i], column.Type) {
			probes = append(probes, placeholderProbes(leaf, place)...)
			probes = append(probes, w.inliningProbes(ctx, leaf, place)...)
			if w.commit.Unprobed && !w.careful {
				probes = append(probes, w.suspectProbes(ctx, leaf)...)
			}
		}
	}
	if len(probes) == 0 {
		return nil
	}
	return w.runProbes(ctx, table.SQL()+" AS written("+strings.Join(aliases, ", ")+")", probes)
}

func (w *Writer) runProbes(ctx context.Context, table string, probes []probe) error {
	aggregates := make([]string, len(probes))
	for i, p := range probes {
		aggregates[i] = p.aggregate
	}
	query := "SELECT " + strings.Join(aggregates, ", ") + " FROM " + table + " WHERE " + catalog.RowIsUncommitted + " GROUP BY filename"
	files, err := engine.Collect(ctx, w.conn, query, func(results *[]sql.NullString) []any {
		*results = make([]sql.NullString, len(probes))
		targets := make([]any, len(probes))
		for i := range targets {
			targets[i] = &(*results)[i]
		}
		return targets
	})
	if err != nil {
		return err
	}
	for _, results := range files {
		for i, result := range results {
			if !result.Valid {
				continue
			}
			if err := probes[i].judge(result.String); err != nil {
				return err
			}
		}
	}
	return nil
}

// placeholderProbes let a placeholder pass that stays inside a file. A partition's value is both bounds of its file.
func placeholderProbes(leaf Leaf, place string) []probe {
	if !leaf.HoldsText() {
		return nil
	}
	text := leaf.Map(func(value string) string { return value + "::VARCHAR" })
	found := text.Map(func(value string) string {
		return "regexp_extract(" + value + ", '" + catalog.PlaceholderPattern + "')"
	})
	judge := func(result string) error { return CheckText("a value in "+place, result) }
	if leaf.Type == "VARIANT" { // Each of its fields has bounds.
		return []probe{{"max(" + found.Greatest() + ")", judge}}
	}
	return []probe{
		{"max(CASE WHEN " + catalog.RowWillBeInlined + " THEN " + found.Greatest() + " END)", judge},
		{"min(" + text.Least() + ")", judge},
		{"max(" + text.Greatest() + ")", judge},
	}
}

// shortFloat is the length up to which numbers stay exact in a list, whose literals are brought to one scale.
var shortFloat = map[string]int{"FLOAT": 4, "DOUBLE": 8}

// inliningProbes know that a DuckDB catalog reads a float's digits as a DECIMAL, which has no -0.0 and which it rounds
// wrongly now and then, and that it guesses a variant's type. The others get nested values as text, which a NUL ends.
func (w *Writer) inliningProbes(ctx context.Context, leaf Leaf, place string) []probe {
	garbled := func(string) error { return refuseInlining("the values in " + place).Because(errGarbled) }
	anyInlined := func(condition func(value string) string) []probe {
		return []probe{{anyRow(catalog.RowWillBeInlined + " AND " + leaf.Any(condition)), garbled}}
	}
	short, isFloat := shortFloat[leaf.Type]
	asDuckDB := w.session.Catalog.Location.InlinesAsDuckDB()
	switch {
	case !asDuckDB && leaf.InList && leaf.Type == "VARCHAR":
		return anyInlined(func(value string) string { return "contains(" + value + ", chr(0))" })
	case asDuckDB && leaf.Type == "VARIANT":
		guessed := "'INT32', 'VARCHAR', 'BOOL_TRUE', 'BOOL_FALSE', 'VARIANT_NULL'"
		if leaf.InList { // A list's literals are brought to one type.
			guessed = "'VARIANT_NULL'"
		}
		return anyInlined(func(value string) string { return "(variant_typeof(" + value + ") NOT IN (" + guessed + "))" })
	case asDuckDB && isFloat && leaf.InList:
		return anyInlined(func(value string) string {
			return fmt.Sprintf("(length(%s::VARCHAR) > %d OR %[1]s::VARCHAR = '-0.0')", value, short)
		})
	case asDuckDB && isFloat:
		spelled := catalog.RowWillBeInlined + " AND isfinite(" + leaf.Value + ")"
		digits := "string_agg(CASE WHEN " + spelled + " THEN " + leaf.Value + "::VARCHAR END, ' ')"
		return []probe{{digits, func(numbers string) error {
			exact, err := w.literalsAreExact(ctx, strings.Fields(numbers), leaf.Type)
			if err != nil || exact {
				return err
			}
			return garbled(numbers)
		}}}
	}
	return nil
}

func (w *Writer) literalsAreExact(ctx context.Context, numbers []string, sqlType string) (exact bool, err error) {
	comparisons := make([]string, len(numbers))
	for i, number := range numbers {
		comparisons[i] = fmt.Sprintf("(%s)::%s::VARCHAR = '%[1]s'", number, sqlType)
	}
	err = w.conn.Get(ctx, "SELECT list_bool_and(["+strings.Join(comparisons, ", ")+"])", &exact)
	return exact, err
}
