package guard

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
	suspect := leaf.Any(func(value string) string { return "(" + value + " IS NOT NULL)" })
	if leaf.IsFloat() {
		suspect = leaf.Any(func(value string) string { return "(" + value + " = 0)" })
	} else if leaf.LostInParquet() == "" {
		return nil
	}
	probes := []probe{{anyRow("NOT " + catalog.RowWillBeInlined + " AND " + suspect), func(string) error { return errSuspect }}}
	if leaf.IsFloat() && !w.session.Catalog.ExtensionOnly() {
		inlinedZero := anyRow(catalog.RowWillBeInlined + " AND " + suspect)
		probes = append(probes, probe{inlinedZero, func(string) error { return w.suspectSorting(ctx) }})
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
	if err != nil || len(orders) == 0 {
		return err
	}
	return errSuspect
}

// fragile is a leaf of which Parquet changes some values.
type fragile struct {
	Leaf
	column string
	apart  Separation
}

// atRisk is a condition that the row has such a value.
func (f fragile) atRisk() string {
	conditions := f.apart.By
	if f.LostInParquet() != "" {
		conditions = append([]string{f.LostInParquet()}, conditions...)
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// endangered is a condition on all rows, for [Holds], that a plain insert may change one of their values.
func (f fragile) endangered() string {
	if f.IsInterval() {
		return "bool_or(" + f.LostInParquet() + ") OR " + f.apart.Needed
	}
	// A sort drops the sign of a zero even where there is no other.
	return "bool_or(" + f.atRisk() + ")"
}

func (f fragile) refusal(table string) error {
	table = strings.TrimPrefix(table, engine.Ident(catalog.LakeName)+".")
	place := "column " + catalog.DisplayName(f.column) + " of " + table
	if f.IsFloat() {
		return problem.New("%s would lose the sign of a zero, as DuckDB drops it in a sort and with both 0.0 and -0.0 in one file", place).
			Hint("write the rows of each sign by themselves with the option sort_on_insert off, " +
				"or add 0.0 to the values, which turns -0.0 into 0.0")
	}
	refusal := problem.New("Parquet cannot hold a value of type %s in %s exactly", f.Type, place)
	if f.IsInterval() {
		return refusal.Hint("it keeps intervals as unsigned milliseconds, and DuckDB merges equal ones such as 30 days and 1 month; " +
			"round the values, or use VARCHAR")
	}
	return refusal.Hint("it keeps wide integers as doubles and times of day in UTC; round the values, or use DECIMAL(38,0) or VARCHAR")
}

// describeFragile returns a comparison of the rows of a FROM item that are meant for a table.
func (w *Writer) describeFragile(ctx context.Context, table, rows string) (comparison, error) {
	columns, err := resultset.Describe(ctx, w.conn, "FROM "+rows)
	if err != nil {
		return comparison{}, err
	}
	c := comparison{conn: w.conn, table: table, columns: columns}
	for _, column := range columns {
		for _, leaf := range Leaves(engine.Ident(column.Name), column.Type) {
			if leaf.IsFloat() || leaf.LostInParquet() != "" {
				c.leaves = append(c.leaves, fragile{leaf, column.Name, leaf.KeepApart(rows)})
			}
		}
	}
	return c, nil
}

// CreateScratch makes [Scratch] with the columns and defaults of a table.
func (w *Writer) CreateScratch(ctx context.Context, table string) error {
	type column struct{ name, rest string }
	columns, err := engine.Collect(ctx, w.conn, `
		SELECT column_name, concat(column_type, ' DEFAULT (' || "default" || ')')
		FROM (DESCRIBE `+table+")",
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
	compared, err := w.describeFragile(ctx, table, rows)
	if err != nil {
		return 0, err
	}
	compared.leaves, err = w.keepEndangered(ctx, rows, compared.leaves)
	if err != nil {
		return 0, err
	}
	if len(compared.leaves) == 0 {
		return w.conn.Affected(ctx, insert)
	}
	parts, err := w.planParts(ctx, rows, compared.leaves)
	if err != nil {
		return 0, err
	}
	w.split = true
	before, after := []term{{table, 1}, {rows, 1}}, []term{{table, 1}}
	err = compared.around(ctx, before, after, func() error {
		for _, part := range parts {
			count, err := w.conn.Affected(ctx, insert+" WHERE "+part)
			if err != nil {
				return err
			}
			inserted += count
		}
		return nil
	})
	return inserted, err
}

// keepEndangered keeps the leaves that have a negative zero, equal intervals that differ, or a value that Parquet cannot hold.
func (w *Writer) keepEndangered(ctx context.Context, rows string, leaves []fragile) (kept []fragile, err error) {
	conditions := make([]string, len(leaves))
	for i, leaf := range leaves {
		conditions[i] = leaf.endangered()
	}
	found, err := Holds(ctx, w.conn, rows, conditions)
	for i, isEndangered := range found {
		if isEndangered {
			kept = append(kept, leaves[i])
		}
	}
	return kept, err
}

// planParts returns conditions that set the rows apart by the values that they have at risk.
func (w *Writer) planParts(ctx context.Context, rows string, leaves []fragile) ([]string, error) {
	var by []string
	for _, leaf := range leaves {
		by = append(by, leaf.apart.By...)
	}
	key := PartKey(by)
	parts, err := engine.Column[string](ctx, w.conn, fmt.Sprintf("SELECT DISTINCT %s FROM %s ORDER BY 1 LIMIT %d", key, rows, mostParts+1))
	if err != nil {
		return nil, err
	}
	if len(parts) > mostParts {
		return []string{"true"}, nil
	}
	for i, part := range parts {
		parts[i] = key + " = " + engine.Literal(part)
	}
	return parts, nil
}

// Change is an UPDATE or a MERGE.
type Change struct {
	Table, SQL string
	// Trial does the same to [Scratch], once that holds Rows: a query for all rows of the table that matter to it.
	Trial, Rows string
}

// Runner runs a statement, and returns the number of rows that it changed.
type Runner func(ctx context.Context, sql string) (int64, error)

// ChangeExactly has run execute a change. A careful attempt tries it out first, and refuses if a value comes out otherwise in the lake.
func (w *Writer) ChangeExactly(ctx context.Context, change Change, run Runner) (changed int64, err error) {
	if !w.careful {
		return run(ctx, change.SQL)
	}
	compared, err := w.describeFragile(ctx, change.Table, change.Table)
	if err != nil {
		return 0, err
	}
	if len(compared.leaves) == 0 {
		return run(ctx, change.SQL)
	}
	if err := w.CreateScratch(ctx, change.Table); err != nil {
		return 0, err
	}
	if err := w.conn.Exec(ctx, emptyIndex(compared.leaves)+"; INSERT INTO "+Scratch+" "+change.Rows); err != nil {
		return 0, err
	}
	// Both must gain and lose the same rows, so their difference must stay.
	difference := []term{{change.Table, 1}, {Scratch, -1}}
	err = compared.around(ctx, difference, difference, func() error {
		_, err := run(ctx, change.Trial)
		if FailedToBind(err) {
			return problem.New("cannot tell whether Parquet would change a value of %s: %v", change.Table, err).
				Hint("use none of the table's virtual columns, and name its columns without their schema").Because(err)
		}
		if err != nil {
			return err
		}
		changed, err = run(ctx, change.SQL)
		return err
	})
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
