package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
)

// Scratch is the temporary table in which a statement shows what it means to write.
const Scratch = "temp.main.lakectl_scratch"

// mostParts limits the files into which signs of zero and equal intervals split an insert.
const mostParts = 256

var errSuspect = errors.New("a file may have changed a value")

// Careful reports whether an earlier attempt wrote files that may have changed a value. What
// they were given is gone by then, so this attempt must use [Writer.InsertExactly] and [Writer.ChangeExactly].
func (w *Writer) Careful() bool { return w.careful }

// Split reports whether [Writer.InsertExactly] has written rows in parts, which may be small enough to be inlined.
func (w *Writer) Split() bool { return w.split }

// HasLossyType reports whether Parquet fails to hold some values of a SQL type.
func HasLossyType(sqlType string) bool {
	return slices.ContainsFunc(Leaves("value", sqlType), func(leaf Leaf) bool { return leaf.LostInParquet() != "" })
}

func (w *Writer) suspectProbes(ctx context.Context, leaf Leaf) []probe {
	suspect := leaf.Map(func(value string) string { return "(" + value + " IS NOT NULL)" })
	if leaf.IsFloat() {
		suspect = leaf.Map(func(value string) string { return "(" + value + " = 0)" })
	} else if leaf.LostInParquet() == "" {
		return nil
	}
	found := func(rows string) string {
		return "max(CASE WHEN " + rows + " AND " + suspect.Greatest() + " THEN 'found' END)"
	}
	probes := []probe{{found("NOT " + isInlined), func(string) error { return errSuspect }}}
	if leaf.IsFloat() && !w.session.Catalog.ExtensionOnly() {
		probes = append(probes, probe{found(isInlined), func(string) error { return w.suspectSorting(ctx) }})
	}
	return probes
}

// suspectSorting is for inlined zeros, which keep their signs unless a table's sort order has dropped them.
func (w *Writer) suspectSorting(ctx context.Context) error {
	var orders map[int64][]catalog.SortKey
	err := w.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		orders, err = tx.Tables().SortOrders(ctx, catalog.Present)
		return err
	})
	if err == nil && len(orders) > 0 {
		return errSuspect
	}
	return err
}

// fragile is a leaf of which Parquet changes some values.
type fragile struct {
	Leaf
	column string
}

// atRisk is a condition that the row has such a value.
func (f fragile) atRisk() string {
	if f.IsFloat() {
		negative, _ := f.HasZeros()
		return negative
	}
	if f.IsInterval() {
		days, hours := f.HasLongParts()
		return "(" + f.LostInParquet() + " OR " + days + " OR " + hours + ")"
	}
	return f.LostInParquet()
}

func (f fragile) refusal(table string) error {
	column, table := catalog.DisplayName(f.column), strings.TrimPrefix(table, engine.Ident(catalog.LakeName)+".")
	if f.IsFloat() {
		return problem.New("column %s of %s would lose the sign of a zero, as DuckDB drops it in a sort and with both 0.0 and -0.0 in one file", column, table).
			Hint("write the rows of each sign by themselves with the option sort_on_insert off, or add 0.0 to the values, which turns -0.0 into 0.0")
	}
	refusal := problem.New("Parquet cannot hold a value of type %s in column %s of %s exactly", f.Type, column, table)
	if f.IsInterval() {
		return refusal.Hint("it keeps intervals as unsigned milliseconds, and DuckDB merges equal ones such as 30 days and 1 month; round the values, or use VARCHAR")
	}
	return refusal.Hint("it keeps wide integers as doubles and times of day in UTC; round the values, or use DECIMAL(38,0) or VARCHAR")
}

func (w *Writer) describeFragile(ctx context.Context, rows string) (columns []resultset.Column, leaves []fragile, err error) {
	columns, err = resultset.Describe(ctx, w.conn, "FROM "+rows)
	for _, column := range columns {
		for _, leaf := range Leaves(engine.Ident(column.Name), column.Type) {
			if leaf.IsFloat() || leaf.LostInParquet() != "" {
				leaves = append(leaves, fragile{leaf, column.Name})
			}
		}
	}
	return columns, leaves, err
}

// CreateScratch makes [Scratch] with the columns and defaults of a table.
func (w *Writer) CreateScratch(ctx context.Context, table string) error {
	type column struct{ name, rest string }
	columns, err := engine.Collect(ctx, w.conn, `SELECT column_name, concat(column_type, ' DEFAULT (' || "default" || ')') FROM (DESCRIBE `+table+")",
		func(c *column) []any { return []any{&c.name, &c.rest} })
	if err != nil {
		return err
	}
	definitions := make([]string, len(columns))
	for i, c := range columns {
		definitions[i] = engine.Ident(c.name) + " " + c.rest
	}
	return w.conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+Scratch+" ("+strings.Join(definitions, ", ")+")")
}

// InsertExactly inserts the rows of a FROM item by name, or refuses if a value would change. They have the table's types.
func (w *Writer) InsertExactly(ctx context.Context, table, rows string) (inserted int64, err error) {
	insert := "INSERT INTO " + table + " BY NAME FROM " + rows
	columns, leaves, err := w.describeFragile(ctx, rows)
	if err != nil {
		return 0, err
	}
	leaves, err = w.endangered(ctx, rows, leaves)
	if err != nil {
		return 0, err
	}
	if len(leaves) == 0 {
		return w.conn.Affected(ctx, insert)
	}
	parts, err := w.planParts(ctx, rows, leaves)
	if err != nil {
		return 0, err
	}
	w.split = true
	err = w.compare(ctx, table, columns, leaves, []string{table, rows}, func() error {
		for _, part := range parts {
			count, err := w.conn.Affected(ctx, insert+" WHERE "+part)
			if err != nil {
				return err
			}
			inserted += count
		}
		return nil
	}, []string{table})
	return inserted, err
}

// endangered keeps the leaves that have a negative zero, equal intervals that differ, or a value that Parquet cannot hold.
func (w *Writer) endangered(ctx context.Context, rows string, leaves []fragile) (kept []fragile, err error) {
	if len(leaves) == 0 {
		return nil, nil
	}
	tests := make([]string, len(leaves))
	for i, leaf := range leaves {
		tests[i] = "bool_or(" + leaf.atRisk() + ")"
		if leaf.IsInterval() {
			tests[i] = "bool_or(" + leaf.LostInParquet() + ") OR " + leaf.MixesIntervals(rows)
		}
	}
	found, err := engine.Column[bool](ctx, w.conn, "SELECT unnest(found) IS TRUE FROM (SELECT ["+strings.Join(tests, ", ")+"] AS found FROM "+rows+")")
	for i, isEndangered := range found {
		if isEndangered {
			kept = append(kept, leaves[i])
		}
	}
	return kept, err
}

// planParts returns conditions that set the rows apart by the values that they have at risk.
func (w *Writer) planParts(ctx context.Context, rows string, leaves []fragile) ([]string, error) {
	var digits []string
	for _, leaf := range leaves {
		if leaf.IsFloat() {
			digits = append(digits, leaf.atRisk()+"::INTEGER")
		} else if leaf.IsInterval() {
			days, hours := leaf.HasLongParts()
			digits = append(digits, days+"::INTEGER", hours+"::INTEGER")
		}
	}
	signs := "concat(" + strings.Join(append(digits, "''"), ", ") + ")"
	parts, err := engine.Column[string](ctx, w.conn, fmt.Sprintf("SELECT DISTINCT %s FROM %s ORDER BY 1 LIMIT %d", signs, rows, mostParts+1))
	if len(parts) > mostParts {
		return []string{"true"}, err
	}
	for i, part := range parts {
		parts[i] = signs + " = " + engine.Literal(part)
	}
	return parts, err
}

// Change is an UPDATE or a MERGE.
type Change struct {
	Table, SQL string
	// Trial does the same to [Scratch], once that holds Rows: a query for all rows of the table that matter to it.
	Trial, Rows string
}

// ChangeExactly has run execute a change. A careful attempt tries it out first, and refuses if a value comes out otherwise in the lake.
func (w *Writer) ChangeExactly(ctx context.Context, change Change, run func(context.Context, string) (int64, error)) (changed int64, err error) {
	if !w.careful {
		return run(ctx, change.SQL)
	}
	columns, leaves, err := w.describeFragile(ctx, change.Table)
	if err != nil {
		return 0, err
	}
	if len(leaves) == 0 {
		return run(ctx, change.SQL)
	}
	if err := w.CreateScratch(ctx, change.Table); err != nil {
		return 0, err
	}
	if err := w.conn.Exec(ctx, emptyIndex(leaves)+"; INSERT INTO "+Scratch+" "+change.Rows); err != nil {
		return 0, err
	}
	// Both must gain and lose the same rows, so their difference must stay.
	difference := []string{change.Table, "-" + Scratch}
	err = w.compare(ctx, change.Table, columns, leaves, difference, func() (err error) {
		if _, err := run(ctx, change.Trial); FailedToBind(err) {
			return problem.New("cannot tell whether Parquet would change a value of %s: %v", change.Table, err).
				Hint("use none of the table's virtual columns, and name its columns without their schema")
		} else if err != nil {
			return err
		}
		changed, err = run(ctx, change.SQL)
		return err
	}, difference)
	if err != nil {
		return 0, err
	}
	return changed, w.conn.Exec(ctx, "DROP TABLE "+Scratch)
}

// emptyIndex makes an update of [Scratch] write whole rows. In place, DuckDB skips a new value that equals the old, as -0.0 does 0.0.
func emptyIndex(leaves []fragile) string {
	var never []string
	for _, leaf := range leaves {
		never = append(never, fmt.Sprintf("%s IS NULL AND %[1]s IS NOT NULL", engine.Ident(leaf.column)))
	}
	return "CREATE INDEX lakectl_scratch_index ON " + Scratch + " ((CASE WHEN " + strings.Join(never, " AND ") + " THEN 1 END))"
}

// compare refuses unless the rows with values at risk are the same in the FROM items before a write as in those after it.
func (w *Writer) compare(ctx context.Context, table string, columns []resultset.Column, leaves []fragile, before []string, write func() error, after []string) error {
	want, err := w.digests(ctx, columns, leaves, before)
	if err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	got, err := w.digests(ctx, columns, leaves, after)
	if err != nil {
		return err
	}
	// One changed value spoils the digest of every leaf that its row has at risk, but changes the count of only its own.
	for _, aspect := range []func(digest) string{func(d digest) string { return d.count }, func(d digest) string { return d.sum }} {
		for i, leaf := range leaves {
			if aspect(got[i]) != aspect(want[i]) {
				return leaf.refusal(table)
			}
		}
	}
	return nil
}

type digest struct{ count, sum string }

// digests sums up, for each leaf, the rows in which it is at risk. An item after a minus sign is subtracted.
func (w *Writer) digests(ctx context.Context, columns []resultset.Column, leaves []fragile, items []string) ([]digest, error) {
	var values, risks, totals, terms []string
	for _, column := range columns {
		values = append(values, engine.Exact(engine.Ident(column.Name), column.Type))
	}
	for i, leaf := range leaves {
		risks = append(risks, leaf.atRisk())
		totals = append(totals, fmt.Sprintf("{n: coalesce(sum(sign) FILTER (risks[%d]), 0)::VARCHAR, s: coalesce(sum(sign * hash) FILTER (risks[%[1]d]), 0)::VARCHAR}", i+1))
	}
	for _, item := range items {
		rows, subtracted := strings.CutPrefix(item, "-")
		terms = append(terms, fmt.Sprintf("SELECT if(%t, -1, 1) AS sign, %s::HUGEINT AS hash, [%s] AS risks FROM %s WHERE %s",
			subtracted, engine.RowHash(values...), strings.Join(risks, ", "), rows, strings.Join(risks, " OR ")))
	}
	query := "SELECT unnest(totals, recursive := true) FROM (SELECT [" + strings.Join(totals, ", ") + "] AS totals FROM (" + strings.Join(terms, " UNION ALL ") + "))"
	return engine.Collect(ctx, w.conn, query, func(d *digest) []any { return []any{&d.count, &d.sum} })
}
