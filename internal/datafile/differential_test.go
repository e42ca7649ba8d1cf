package datafile

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/native"
)

func TestTheNativeWriterAgreesWithDuckDBs(t *testing.T) {
	t.Parallel()
	compareWriters(t, 0, kindsOfWork, false)
}

func TestSoakTheNativeWriterAgreesWithDuckDBs(t *testing.T) {
	laketest.Soak(t)
	compareWriters(t, kindsOfWork, 400, true)
}

// The tables above are mostly too small for chunks of several pages, which Snappy is written for in another way.
func TestTheNativeWriterAgreesWithDuckDBsOnManyPages(t *testing.T) {
	for kind, options := range map[int][]string{dividing: {"ENCRYPTED"}, sorting: nil, listing: nil} {
		t.Run(fmt.Sprint(kind, options), func(t *testing.T) {
			t.Parallel()
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			stock := laketest.Stock(t, place, options...)
			const rows = `
				SELECT i, hash(i) % 100000 / 100 AS amount, md5(i::VARCHAR) AS token, if(i > 40000, 'v' || i % 7, NULL) AS late,
				       if(i = 30000, 'NaN'::DOUBLE, i) AS odd, if(i % 9 = 0, NULL, range(i % 3)) AS list,
				       i // 23 AS short_runs, nullif(i, 55000) AS null_in_last_file
				FROM range(60000) r(i)`
			stock.Exec("CREATE TABLE t AS " + rows + " WHERE i < 50000")
			stock.Exec("INSERT INTO t " + rows + " WHERE i >= 50000")
			stock.Close()
			comparison{table: openTable(t, place), t: t, random: rand.New(rand.NewPCG(1, 2)), allMemory: kind == listing}.run(kind)
		})
	}
}

// Inputs that are sorted already are merged in another way, if they fill more than one row group.
func TestTheNativeWriterAgreesWithDuckDBsOnSortedInputs(t *testing.T) {
	t.Parallel()
	compareOnSortedInputs(t, 0, 2)
}

func TestSoakTheNativeWriterAgreesWithDuckDBsOnSortedInputs(t *testing.T) {
	laketest.Soak(t)
	compareOnSortedInputs(t, 2, 60)
}

func compareOnSortedInputs(t *testing.T, from, to int) {
	for seed := from; seed < to; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), nextType: 7 * seed}
			for _, name := range []string{"c0", "c1"}[:1+g.IntN(2)] {
				g.order = append(g.order, catalog.SortKey{Expression: name, Descending: g.IntN(2) == 0, NullsFirst: g.IntN(2) == 0})
			}
			comparison{table: g.table(t, false), t: t, random: g.Rand, allMemory: true, order: g.order}.run(sorting)
		})
	}
}

func compareWriters(t *testing.T, from, to int, mayBeLarge bool) {
	for seed := from; seed < to; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), nextType: 7 * seed}
			tb := g.table(t, mayBeLarge)
			c := comparison{table: tb, t: t, random: g.Rand}
			c.run(seed % kindsOfWork)
		})
	}
}

// generator makes tables of random columns.
type generator struct {
	*rand.Rand
	nextType int
	// order, if there is one, is that of each file.
	order []catalog.SortKey
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// column returns a type, and SQL for its value in the row that row numbers.
func (g *generator) column(depth int, row string) (kind, value string) {
	inner := fmt.Sprint("e", depth)
	length := fmt.Sprintf("range((hash(%s, %d) %% %d)::BIGINT)", row, g.Int32(), pick(g.Rand, 2, 4, 9))
	element := fmt.Sprintf("(%s * 9 + %s)", row, inner)
	switch shape := g.IntN(4); {
	case depth == 0 || shape == 0:
		kind, value = g.leaf(row)
	case shape == 1:
		firstKind, first := g.column(depth-1, row)
		secondKind, second := g.column(g.IntN(depth), row)
		kind, value = fmt.Sprintf("STRUCT(a %s, b %s)", firstKind, secondKind), fmt.Sprintf("{a: %s, b: %s}", first, second)
	case shape == 2:
		kind, value = g.column(depth-1, element)
		kind, value = kind+"[]", fmt.Sprintf("list_transform(%s, lambda %s: %s)", length, inner, value)
	default:
		kind, value = g.column(depth-1, element)
		keyKind := pick(g.Rand, "VARCHAR", "INTEGER")
		kind = fmt.Sprintf("MAP(%s, %s)", keyKind, kind)
		value = fmt.Sprintf("map_from_entries(list_transform(%s, lambda %s: {k: %[2]s::%s, v: %s}))", length, inner, keyKind, value)
	}
	isNull := pick(g.Rand, "false", "false", "false",
		"hash(@, 1) % 2 = 0", "hash(@, 2) % 50 = 0", "@ // 700 % 2 = 0", "@ % 97 > 0", "@ < 400")
	return kind, fmt.Sprintf("if(%s, NULL, %s)", strings.ReplaceAll(isNull, "@", row), value)
}

// leaf takes the types in turn. Few distinct values get a dictionary.
func (g *generator) leaf(row string) (kind, value string) {
	spec := flatTypes[g.nextType%len(flatTypes)]
	g.nextType++
	kind = spec[0]
	n := fmt.Sprintf("(%s %% %d)::BIGINT", pick(g.Rand, row, "hash("+row+")"), pick(g.Rand, 1, 3, 40, 1_000_000))
	value = fmt.Sprintf("list_transform([%s], lambda n: (%s)::%s)[1]", n, spec[1], kind)
	for i, edge := range spec[2:] {
		if g.IntN(2) == 0 {
			value = fmt.Sprintf("if(hash(%s, %d) %% 23 = 0, %s::%s, %s)", row, i, engine.Literal(edge), kind, value)
		}
	}
	return kind, value
}

func (g *generator) table(t *testing.T, mayBeLarge bool) table {
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	options := []string{"DATA_INLINING_ROW_LIMIT 0"}
	if g.IntN(4) == 0 {
		options = append(options, "ENCRYPTED")
	}
	stock := laketest.Stock(t, place, options...)
	definitions := []string{"wider " + pick(g.Rand, "TINYINT", "UTINYINT", "INTEGER", "UINTEGER"), "finer FLOAT"}
	values := []string{"i % 100", "i / 7"}
	for i := range 6 {
		kind, value := g.column(i/2*g.IntN(2)+i/4, "i")
		definitions, values = append(definitions, fmt.Sprint("c", i, " ", kind)), append(values, value)
	}
	stock.Exec("CREATE TABLE t (" + strings.Join(definitions, ", ") + ")")
	sizes := []int{1, 9, 300, 2100}
	if mayBeLarge && g.IntN(8) == 0 {
		sizes = append(sizes, 31_000, 31_000, 125_000)
	}
	order := []string{"i"}
	for _, key := range slices.Backward(g.order) {
		sizes = []int{300, 31_000, 45_000}
		order = slices.Insert(order, 0, key.Expression+" "+key.Direction())
	}
	var rows int
	for files := 2 + g.IntN(4); files > 0 || (g.order != nil && rows <= native.GroupRows); files-- {
		added := pick(g.Rand, sizes...)
		const insert = "INSERT INTO t (%s) SELECT %[1]s FROM (SELECT i, %s FROM range(%d, %d) r(i)) v(i, %[1]s) ORDER BY %[5]s"
		stock.Exec(fmt.Sprintf(insert, "wider, finer, c0, c1, c2, c3, c4, c5", strings.Join(values, ", "), rows, rows+added,
			strings.Join(order, ", ")))
		rows += added
		stock.Exec(pick(g.Rand,
			"CALL lake.set_option('parquet_compression', '"+pick(g.Rand, "snappy", "zstd", "gzip", "uncompressed")+"')",
			"ALTER TABLE t ALTER wider TYPE BIGINT", "ALTER TABLE t ALTER finer TYPE DOUBLE",
			"ALTER TABLE t ADD IF NOT EXISTS late STRUCT(a INT[], b VARCHAR)", "SELECT 1"))
	}
	stock.Close()
	return openTable(t, place)
}

// The kinds of work.
const (
	joining = iota
	dividing
	sorting
	listing
	kindsOfWork
)

// comparison has both writers write the same rows of a table.
type comparison struct {
	table
	t      *testing.T
	random *rand.Rand
	// allMemory keeps a merge from being given the least that will do.
	allMemory bool
	// order, if there is one, is that of each input. All rows then go to one file in that order.
	order []catalog.SortKey
}

func (c comparison) run(kind int) {
	t, ctx := c.t, c.t.Context()
	scan, err := c.Scan(ctx, c.source)
	must(t, err)
	// Output 0 gets the rest, and the rows of 3 are dropped.
	outputOf := "0"
	if kind != joining && c.order == nil {
		outputOf = pick(c.random, "[0, 0, 0, 1, 2, 3][1 + (hash(@) % 6)::BIGINT]", "@ // 250 % 4", "if(@ = 1, 1, 0)", "1 + @ % 3")
	}
	must(t, c.conn.Exec(ctx, fmt.Sprintf("CREATE TEMP TABLE input AS SELECT *, %s + %s AS %s, %s AS output FROM %s JOIN %s USING (%s)",
		FirstNumber, Position, Number, strings.ReplaceAll(outputOf, "@", Number), scan, c.source.Starts(), FileID)))
	work, order := c.work(kind)
	merge := c.inspect(work)
	var outputs []Output
	var selections []string
	for i := range 3 {
		output := Output{To: c.target, Output: native.Output{RowIDs: true, Snapshots: true}}
		selection := fmt.Sprintf("input WHERE output = %d ORDER BY %s", i, Number)
		if i == 0 || kind == listing {
			selection = fmt.Sprintf("input WHERE output = %d ORDER BY %s", i, order)
		}
		numbers, err := c.Numbers(ctx, selection)
		must(t, err)
		output.Count = int64(len(numbers))
		if i == 0 && kind != listing {
			output.SortBy = work.SortBy
		} else {
			output.Rows = numbers
		}
		if output.Count > 0 {
			outputs, selections = append(outputs, output), append(selections, selection)
		}
	}
	dropped, err := c.Numbers(ctx, "input WHERE output = 3 ORDER BY n")
	must(t, err)
	files, err := merge.Write(ctx, outputs, dropped)
	must(t, err)
	for i, ours := range files {
		content := Content{Columns: c.source.Columns, From: selections[i], RowIDs: true, Snapshots: true, NoDictionary: true}
		theirs, err := c.Write(ctx, c.target, content)
		must(t, err)
		c.compareStatistics(ours.Stats, theirs.Stats, selections[i])
		scans := c.compareRows(ours.DataFile, theirs)
		if i == 0 {
			c.compareFilters(scans)
		}
	}
}

// inspect sometimes leaves the least memory that will do, which makes for small row groups and several sweeps.
func (c comparison) inspect(work native.Work) *Merge {
	must(c.t, c.ReadLimits(c.t.Context()))
	all := c.memory
	defer func() { c.memory = all }()
	if !c.allMemory {
		c.memory = pick(c.random, all, 64<<10)
	}
	for ; c.memory <= all; c.memory += c.memory / 4 {
		merge, err := c.Inspect(c.t.Context(), c.target, c.source, work, 1)
		must(c.t, err)
		if merge != nil {
			return merge
		}
	}
	c.t.Fatal("the files were left to DuckDB")
	return nil
}

// work also returns the order that it gives rows, as SQL.
func (c comparison) work(kind int) (work native.Work, order string) {
	work.Reorders = kind == listing
	switch kind {
	case listing:
		return work, "hash(" + Number + ")"
	case sorting:
		for _, key := range c.sortOrder() {
			column := c.source.Columns[slices.IndexFunc(c.source.Columns, func(c catalog.Column) bool { return c.Name == key.Expression })]
			work.SortBy = append(work.SortBy, native.SortKey{Column: column.ID, Descending: key.Descending, NullsFirst: key.NullsFirst})
			order += Name(column) + " " + key.Direction() + ", "
		}
	}
	return work, order + Number
}

func (c comparison) sortOrder() (keys []catalog.SortKey) {
	if c.order != nil {
		return c.order
	}
	flat := slices.DeleteFunc(slices.Clone(c.source.Columns[2:]), func(c catalog.Column) bool { return len(c.Children) > 0 })
	c.random.Shuffle(len(flat), func(i, j int) { flat[i], flat[j] = flat[j], flat[i] })
	for _, column := range flat[:1+c.random.IntN(len(flat))] {
		keys = append(keys, catalog.SortKey{Expression: column.Name, Descending: c.random.IntN(2) == 0, NullsFirst: c.random.IntN(2) == 0})
	}
	return keys
}

func (c comparison) compareStatistics(ours, theirs []catalog.ColumnStats, rows string) {
	measured, err := MeasureRows(c.t.Context(), c.conn, c.source.Columns, "(SELECT * REPLACE (0 AS "+FileID+") FROM (FROM "+rows+"))")
	must(c.t, err)
	if len(ours) != len(theirs) {
		c.t.Fatalf("%d leaves have statistics, want %d", len(ours), len(theirs))
	}
	leaves := slices.DeleteFunc(catalog.Flatten(c.source.Columns), func(c catalog.Column) bool { return len(c.Children) > 0 })
	for i, leaf := range leaves {
		got, want := ours[i], theirs[i]
		// DuckDB counts the NULLs of a struct in a list twice. Its count of all entries is right, where it gives one.
		if values := measured[0].Stats[leaf.ID].Values; leaf.Parent.Valid && want.Nulls.Valid {
			want.Values, want.Nulls.V = values, want.Values.V+want.Nulls.V-values.V
		} else if leaf.Parent.Valid {
			want.Values, want.Nulls = values, got.Nulls
		}
		if got.ColumnID != leaf.ID || got.HasNaN.Valid != want.HasNaN.Valid || got.Nulls != want.Nulls || got.Values != want.Values {
			c.t.Errorf("the %s %s has %+v, want %+v", leaf.Type, leaf.Name, got, want)
		}
		// These get no bounds. DuckDB states none if a row group is all NULL.
		if leaf.Type == "blob" || got.HasNaN.Bool || !want.Min.Valid {
			continue
		}
		low, lowKnown := catalog.CompareBounds(leaf.Type, got.Min, want.Min)
		high, highKnown := catalog.CompareBounds(leaf.Type, got.Max, want.Max)
		cut := func(bound string) bool { return len(bound) > footer.LongestBound-4 } // which each does in its own way
		sameLow := got.Min == want.Min || (lowKnown && low == 0)
		sameHigh := got.Max == want.Max || (highKnown && high == 0) || cut(want.Max.String)
		if !sameLow || !sameHigh || got.MinExact != want.MinExact || got.MaxExact != want.MaxExact || want.HasNaN.Bool {
			c.t.Errorf("the %s %s has the bounds %+v, want %+v", leaf.Type, leaf.Name, got, want)
		}
	}
}

// compareRows compares the rows in their order, and returns a scan of each file.
func (c comparison) compareRows(ours, theirs catalog.DataFile) (scans [2]string) {
	t, ctx := c.t, c.t.Context()
	for i, file := range []catalog.DataFile{ours, theirs} {
		file.Begin = 1
		var err error
		scans[i], err = c.Scan(ctx, Source{Columns: c.source.Columns, Files: []catalog.DataFile{file}})
		must(t, err)
	}
	values := []string{Position, RowID, Inserted}
	for _, column := range c.source.Columns {
		values = append(values, Name(column))
	}
	text := "(" + strings.Join(values, ", ") + ")::VARCHAR"
	differing := fmt.Sprintf("((SELECT %s AS line FROM %s) EXCEPT ALL (SELECT %[1]s FROM %[3]s) LIMIT 1)", text, scans[0], scans[1])
	if line := c.text(t, "line", differing); line != "" || ours.Rows != theirs.Rows {
		t.Fatalf("of %d rows, where DuckDB has %d, it lacks %s", ours.Rows, theirs.Rows, line)
	}
	return scans
}

// compareFilters holds the rows that filters find in our file, by its bounds and Bloom filters, against all rows of theirs.
func (c comparison) compareFilters(scans [2]string) {
	t := c.t
	var filtered []string
	for _, column := range c.source.Columns {
		filtered = append(filtered, filterable(column, Name(column))...)
	}
	for _, nth := range c.random.Perm(len(filtered))[:3] {
		value := filtered[nth]
		sample := c.text(t, "v", fmt.Sprintf(`(SELECT format('''{}''::{}', replace(%s::VARCHAR, '''', ''''''), typeof(%[1]s)) AS v
			FROM %s WHERE %[1]s IS NOT NULL ORDER BY hash(%[3]s, %d) LIMIT 1)`, value, scans[1], RowID, c.random.Int32()))
		conditions := []string{value + " IS NULL", value + " IS NOT NULL"}
		if sample != "" {
			conditions = append(conditions, value+" = "+sample, value+" <= "+sample, value+" >= "+sample)
		}
		var got, want []string
		for _, condition := range conditions {
			got = append(got, fmt.Sprintf("(SELECT coalesce(sum(hash(%s)), 0) FROM %s WHERE %s)", RowID, scans[0], condition))
			want = append(want, fmt.Sprintf("coalesce(sum(hash(%s)) FILTER (%s), 0)", RowID, condition))
		}
		if got, want := c.text(t, strings.Join(got, ", "), "range(1)"), c.text(t, strings.Join(want, ", "), scans[1]); got != want {
			t.Errorf("the filters %q find %s, want %s", conditions, got, want)
		}
	}
}

// filterable returns SQL for each leaf that is in no list, by whose statistics DuckDB may skip rows.
func filterable(column catalog.Column, value string) (leaves []string) {
	if len(column.Children) == 0 {
		return []string{value}
	}
	for _, child := range column.Children {
		if column.Type == "struct" {
			leaves = append(leaves, filterable(child, value+"."+child.Name)...)
		}
	}
	return leaves
}
