package guard

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/session"
)

// DuckDB's optimizers by which a scan skips files and row groups.
const (
	filterPushdown = "filter_pushdown"
	joinPushdown   = "join_filter_pushdown"
	statistics     = "statistics_propagation"
	topN           = "top_n"
)

// DistrustStatistics must precede any read through the extension. It applies today's column bounds to old
// snapshots, and leaves them too narrow, or silent on NULLs, after a rewrite, an added file or a change of columns.
func DistrustStatistics(ctx context.Context, s *session.Session) error {
	_, err := switchOptimizers(ctx, s.Engine, []string{statistics}, "")
	return err
}

// JoinAsWritten calls run, whose joins then hold their right sides in memory. DuckDB takes a
// scan of chosen data files to have no rows, and so would hold all of those instead.
func JoinAsWritten(ctx context.Context, e *engine.Engine, run func() error) error {
	undo, err := switchOptimizers(ctx, e, []string{"join_order", "build_side_probe_side"}, "")
	if err != nil {
		return err
	}
	defer undo()
	return run()
}

// switchOptimizers acts on the whole engine, as DuckDB has no narrower setting.
func switchOptimizers(ctx context.Context, e *engine.Engine, off []string, on string) (undo func(), err error) {
	conn, err := e.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var earlier string
	if err := conn.Get(ctx, "SELECT current_setting('disabled_optimizers')", &earlier); err != nil {
		return nil, err
	}
	disabled := slices.DeleteFunc(slices.Concat(off, strings.Split(earlier, ",")), func(name string) bool { return name == on })
	const set = "SET disabled_optimizers = "
	undo = func() { _ = e.Exec(context.WithoutCancel(ctx), set+engine.Literal(earlier)) } // only a broken engine cannot
	return undo, conn.Exec(ctx, set+engine.Literal(strings.Join(disabled, ",")))
}

// Read is a statement that may filter the lake's tables.
type Read struct {
	SQL string
	// Args are the values of its parameters.
	Args []any
	// Unplanned means that its plan cannot be had beforehand.
	Unplanned bool
	// Past means that it may read earlier snapshots.
	Past bool
	// Writing means that its transaction may have changed rows.
	Writing bool
	// Redefined names the tables that the open transaction has made or altered, of which the catalog knows nothing yet.
	Redefined []string
	// Vet, if set, may refuse the statement by the names of its plan's operators.
	Vet func(operators []string) error
}

// Filters calls run, which runs the statement, so that its filters find what a full scan finds.
// Where the plan has a filter by which the extension or DuckDB would skip rows that match, nothing is skipped.
func Filters(ctx context.Context, s *session.Session, conn *engine.Conn, read Read, run func() error) error {
	off, on, err := chooseOptimizers(ctx, s, conn, read)
	if err != nil {
		return err
	}
	if len(off) > 0 || on != "" {
		undo, err := switchOptimizers(ctx, s.Engine, off, on)
		if err != nil {
			return err
		}
		defer undo()
	}
	return run()
}

// FiltersAreOff reports, within the function that [Filters] runs, whether scans get no filter.
func FiltersAreOff(ctx context.Context, conn *engine.Conn) (bool, error) {
	var disabled string
	err := conn.Get(ctx, "SELECT current_setting('disabled_optimizers')", &disabled)
	return slices.Contains(strings.Split(disabled, ","), filterPushdown), err
}

// chooseOptimizers returns those to turn off for the statement, and one to turn on.
func chooseOptimizers(ctx context.Context, s *session.Session, conn *engine.Conn, read Read) (off []string, on string, err error) {
	all := []string{filterPushdown, joinPushdown, topN}
	if s.Catalog.ExtensionOnly() { // It answers only the queries that the extension sends with all optimizers on.
		return nil, "", nil
	}
	if read.Unplanned || catalog.FindPlaceholder(read.SQL) != "" {
		return all, "", nil
	}
	plan, known, err := explain(ctx, conn, read.SQL, read.Args)
	if err != nil || !known {
		return all, "", err
	}
	if read.Vet != nil {
		if err := read.Vet(plan.operators); err != nil {
			return nil, "", err
		}
	}
	// This optimizer also takes a count from the catalog, and no bound has a say in that.
	if plan.onlyCounts() && !read.Past && !read.Writing {
		return nil, statistics, nil
	}
	off, err = unsafeOptimizers(ctx, s, plan, read)
	return off, "", err
}

func unsafeOptimizers(ctx context.Context, s *session.Session, plan scanPlan, read Read) ([]string, error) {
	if len(plan.filters) == 0 || !plan.hasFilter() && len(plan.joinKeys) == 0 {
		return nil, nil
	}
	tables, err := scannedTables(ctx, s, plan, read)
	if err != nil {
		return nil, err
	}
	var columns []catalog.Column
	var promoted []string
	for _, table := range tables {
		if table.misleads || slices.ContainsFunc(plan.filters[table.name], table.missesRows) {
			return []string{filterPushdown, joinPushdown, topN}, nil
		}
		columns = append(columns, table.columns...)
		promoted = append(promoted, table.promoted...)
	}
	for _, key := range plan.joinKeys {
		isPromoted := slices.ContainsFunc(promoted, func(name string) bool { return mentions(key, name) })
		if isPromoted || !isSafeKey(key, columns) {
			return []string{joinPushdown}, nil
		}
	}
	return nil, nil
}

// scannedTable stands for all tables that have had a name, since a plan tells no more.
type scannedTable struct {
	name string
	// columns has every version of each.
	columns []catalog.Column
	// promoted has every name of the columns and fields that older files hold in a coarser type.
	promoted []string
	// misleads means that the buckets of its files may be wrong.
	misleads bool
}

func scannedTables(ctx context.Context, s *session.Session, plan scanPlan, read Read) (tables []scannedTable, err error) {
	err = s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		tables = nil
		versions, err := tx.Tables().Versions(ctx)
		if err != nil {
			return err
		}
		for name := range plan.filters {
			var ids []int64
			for _, version := range versions {
				if engine.SameName(version.Name, name) {
					ids = append(ids, version.ID)
				}
			}
			table := scannedTable{name: name, misleads: true}
			redefined := slices.ContainsFunc(read.Redefined, func(other string) bool { return engine.SameName(other, name) })
			if len(ids) > 0 && !redefined {
				if err := table.read(ctx, tx, ids, read.Past); err != nil {
					return err
				}
			}
			tables = append(tables, table)
		}
		return nil
	})
	return tables, err
}

func (t *scannedTable) read(ctx context.Context, tx *catalog.Tx, ids []int64, past bool) error {
	histories, err := tx.Tables().Columns(ctx, ids...)
	if err != nil {
		return err
	}
	for _, history := range histories {
		t.columns = append(t.columns, history...)
		t.promoted = append(t.promoted, everPromoted(history)...)
	}
	if !past {
		wrong, err := tx.Files().Misbucketed(ctx, catalog.Present, ids...)
		t.misleads = len(wrong) > 0
		return err
	}
	// Which snapshot a scan reads is in no plan.
	partitionings, err := tx.Tables().Partitionings(ctx, ids...)
	t.misleads = false
	for _, versions := range partitionings {
		t.misleads = t.misleads || slices.ContainsFunc(versions, catalog.Partitioning.HasBuckets)
	}
	return err
}

func everPromoted(history catalog.ColumnHistory) (names []string) {
	types := map[int64]string{}
	for _, column := range history {
		other, seen := types[column.ID]
		if seen && catalog.RoundsFilters(other, column.Type) {
			names = append(names, history.NamesOf(column.ID)...)
		}
		types[column.ID] = column.Type
	}
	return names
}

// Bloom filters and buckets go by a float's bits, of which zero and NaN have several. Bounds leave NaN out.
// The extension compares bounds with a constant's text, which is read back as another number if it has an exponent or many digits.
var missedFloat = regexp.MustCompile(`(?i)([^<>]=|\(|, )-?0\.0($|[^\d])|!=|<>|nan|\de[+-]\d|[\d.]{9}`)

// missesRows reports whether a scan's filter may skip rows that match it.
func (t scannedTable) missesRows(filter string) bool {
	onPromoted := slices.ContainsFunc(t.promoted, func(name string) bool { return mentions(filter, name) })
	if onPromoted || catalog.FindPlaceholder(filter) != "" {
		return true
	}
	return slices.ContainsFunc(t.columns, func(c catalog.Column) bool {
		// DuckDB looks a blob up in a Bloom filter by its escaped text. Equal intervals and zoned times may differ in their bytes.
		missed := c.Contains("blob", "interval", "timetz") || c.Contains("float32", "float64") && missedFloat.MatchString(filter)
		return missed && mentions(filter, c.Name)
	})
}

func mentions(filter, column string) bool {
	spellings := regexp.QuoteMeta(column) + "|" + regexp.QuoteMeta(engine.Ident(column))
	found, err := regexp.MatchString(`(?i)(^|\W)(`+spellings+`)($|\W)`, filter)
	return found || err != nil
}

// isSafeKey reports whether a join may filter its scan by the other side's values, which no plan shows. Text may hold a placeholder.
func isSafeKey(key string, columns []catalog.Column) bool {
	known := false
	for _, c := range columns {
		if !engine.SameName(c.Name, key) {
			continue
		}
		if c.Contains("blob", "interval", "timetz", "float32", "float64", "varchar", "json") {
			return false
		}
		known = true
	}
	return known
}
