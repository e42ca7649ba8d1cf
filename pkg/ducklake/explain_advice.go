package ducklake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/layout"
	"github.com/lakectl/lakectl/internal/units"
)

// Action is the kind of compaction that an [Advice] asks for.
type Action string

// The actions.
const (
	ActionNone    Action = "none"
	ActionCompact Action = "compact"
	ActionRewrite Action = "rewrite"
	ActionCluster Action = "cluster"
)

// Advice says what would let a query read less of a table, or why nothing would.
type Advice struct {
	// Reason is for people, in full sentences.
	Reason string `json:"reason"`
	// SQL, if set, gives the table a sort order, and comes before the action.
	SQL    string `json:"sql"`
	Action Action `json:"action"`
	// Table is the one to act on, under its present name.
	Table string `json:"table"`
}

// surplusWorthMerging is how many fewer files a merge must leave.
const surplusWorthMerging = 4

// adviser judges one table's read.
type adviser struct {
	*scannedTable
	lake   *Lake
	layout *layout.Table
	// filters are on the columns that the table still has, and bounds has the statistics of those by file.
	filters []columnFilter
	bounds  map[int64][]catalog.ColumnStats
	// misbucketed means that a lookup would skip files that it needs.
	misbucketed bool
	// followed means that the table still catches up with the source of its import.
	followed bool
	// oldest is the first retained snapshot.
	oldest int64
}

func (l *Lake) advise(ctx context.Context, t *scannedTable, unfiltered bool) (Advice, error) {
	a := adviser{scannedTable: t, lake: l}
	ended := func(f catalog.DataFile) bool { return f.End.Valid }
	switch {
	case t.Files == 0:
		return a.nothing("It has no file."), nil
	case t.FilesRead == 0:
		return a.nothing("The query needs none of its files."), nil
	case t.feed:
		return a.nothing("The change feed reads files by their snapshots, whatever the layout."), nil
	case t.last.End.Valid || slices.ContainsFunc(t.opened, ended):
		return a.nothing("The query reads files that only earlier snapshots have, which no compaction changes."), nil
	}
	if err := l.read(ctx, func(tx *catalog.Tx) error { return a.load(ctx, tx) }); err != nil {
		return Advice{}, err
	}
	if a.followed {
		return a.nothing("No compaction changes a table that still follows the source of its import."), nil
	}
	if unfiltered && a.misbucketed {
		return a.act(ActionCompact, "Some files lack the table's buckets, so no filter can safely skip any."), nil
	}
	advice, err := a.byFilters(ctx)
	if err != nil || advice.Action != ActionNone {
		return advice, err
	}
	if small, partitions := a.smallFiles(); small-partitions >= surplusWorthMerging {
		return a.act(ActionCompact, "%s of the files read are small, and can be merged.", humanize.Comma(small)), nil
	}
	switch {
	case advice.Reason != "":
		return advice, nil
	case t.FilesRead == 1:
		return a.nothing("The query opens only one file."), nil
	case unfiltered:
		return a.nothing("Filters skip no file in this query, since the extension could miss rows that match one of them."), nil
	case len(t.scans) > 1 && len(t.Filters) > 0:
		return a.nothing("The table is scanned %d times, and no column's bounds serve every scan.", len(t.scans)), nil
	case len(t.Filters) > 0:
		return a.nothing("No layout would skip files: that takes a comparison of a plain column with values. " +
			"Sorting by a struct's field can still skip row groups."), nil
	}
	return a.nothing("No layout would help, since no filter reaches the scan."), nil
}

func (a *adviser) act(action Action, reason string, args ...any) Advice {
	return Advice{Action: action, Reason: fmt.Sprintf(reason, args...), Table: a.last.String()}
}

func (a *adviser) nothing(reason string, args ...any) Advice {
	return a.act(ActionNone, reason, args...)
}

func (a *adviser) load(ctx context.Context, tx *catalog.Tx) error {
	id := a.last.ID
	layouts, err := layout.Read(ctx, tx, []catalog.Table{a.last}, tx.Settings().Policy())
	if err != nil {
		return err
	}
	a.layout = layouts[id]
	a.filters = slices.DeleteFunc(a.columnFilters(a.layout.Columns.At(a.snapshot())), func(f columnFilter) bool {
		return a.presentName(f) == ""
	})
	columns := map[int64][]int64{}
	for _, filter := range a.filters {
		columns[id] = append(columns[id], filter.column.ID)
	}
	if a.bounds, err = tx.Stats().OfColumns(ctx, columns); err != nil {
		return err
	}
	followed, err := state.FollowedTables(ctx, tx)
	if err != nil {
		return err
	}
	history, err := tx.Snapshots().History(ctx)
	if err != nil {
		return err
	}
	a.followed, a.oldest = followed[id], history.Oldest()
	wrong, err := tx.Files().Misbucketed(ctx, catalog.Present, id)
	a.misbucketed = len(wrong) > 0
	return err
}

func (a *adviser) presentName(filter columnFilter) string {
	for _, column := range a.layout.Columns.At(catalog.Present) {
		if column.ID == filter.column.ID {
			return column.Name
		}
	}
	return ""
}

func (a *adviser) smallFiles() (small, partitions int64) {
	files := slices.DeleteFunc(slices.Clone(a.opened), func(f catalog.DataFile) bool { return f.Size > a.layout.TargetSize/2 })
	return int64(len(files)), a.partitionsOf(files)
}

func (a *adviser) partitionsOf(files []catalog.DataFile) int64 {
	partitions := map[string]bool{}
	for _, file := range files {
		partitions[a.layout.Partition(file)] = true
	}
	return int64(len(partitions))
}

// selection is a filter, and how many rows it matches.
type selection struct {
	columnFilter
	rows int64
}

// byFilters tries the column that the table is sorted by first, and then those whose filters match the fewest rows.
// Without a filter to judge, its advice has no reason.
func (a *adviser) byFilters(ctx context.Context) (Advice, error) {
	atBest := a.FilesRead == 1 && !a.layout.PredatesPartitioning(a.opened[0])
	if len(a.filters) == 0 || atBest {
		return a.nothing(""), nil
	}
	var selections []selection
	for _, filter := range a.filters {
		rows, err := a.countMatches(ctx, filter)
		if guard.FailedToBind(err) { // DuckDB does not promise that a filter's text is SQL.
			return a.nothing("No advice, since the filter on %s cannot be judged.", catalog.DisplayName(filter.column.Name)), nil
		}
		if err != nil {
			return Advice{}, err
		}
		selections = append(selections, selection{filter, rows})
	}
	rank := func(s selection) int64 {
		if a.sortsBy(s.column) {
			return -1
		}
		return s.rows
	}
	slices.SortStableFunc(selections, func(x, y selection) int { return cmp.Compare(rank(x), rank(y)) })
	for _, s := range selections {
		if advice := a.arrangeBy(s); advice.Action != ActionNone {
			return advice, nil
		}
	}
	return a.nothing("No compaction would spare the query many of the files that it reads."), nil
}

func (a *adviser) countMatches(ctx context.Context, filter columnFilter) (rows int64, err error) {
	if len(filter.conditions) == 0 {
		return filter.top, nil
	}
	query := "SELECT count(*) FROM " + a.named().SQL() + " WHERE " + strings.Join(filter.conditions, " OR ")
	result, err := a.lake.QueryAt(ctx, &Point{ID: a.snapshot()}, query)
	if err != nil {
		return 0, err
	}
	defer result.Close()
	result.Next()
	err = result.Scan(&rows)
	return rows + filter.top, err
}

func (a *adviser) sortsBy(column catalog.Column) bool {
	key, err := a.layout.Key()
	return err == nil && key.Column.ID == column.ID
}

// arrangeBy advises a sort only where the matching rows would fit in less than half of the files that were read.
func (a *adviser) arrangeBy(s selection) Advice {
	var stored, outdated int64
	for _, file := range a.opened {
		stored += file.Rows
		if a.layout.PredatesPartitioning(file) && a.layout.CanRepartition(a.oldest) && a.layout.CanArrange(file, a.oldest) {
			outdated++
		}
	}
	filled := 1 + s.rows/max(stored/a.FilesRead, 1)
	needed := max(filled, min(s.values, s.rows))
	name := catalog.DisplayName(a.presentName(s.columnFilter))
	matches := fmt.Sprintf("The query needs %s by %s, of %s in the files read.", units.Plural(s.rows, "row"), name, humanize.Comma(stored))
	keys := catalog.PartitioningAt(a.layout.Partitionings, catalog.Present).Keys
	partitionsBy := slices.ContainsFunc(keys, func(key catalog.PartitionKey) bool { return key.ColumnID == s.column.ID })
	switch {
	case partitionsBy && outdated > 0 && 3*s.rows < 2*stored:
		return a.act(ActionRewrite, "%s The table is partitioned by it, except for %s from before.",
			matches, units.Plural(outdated, "file"))
	case a.FilesRead <= 2*max(needed, a.partitionsOf(a.opened)):
		return a.nothing("")
	}
	sorted := a.sortedBy(s.columnFilter)
	overlap, err := sorted.Overlap()
	if err != nil || !sorted.WorthClustering(a.oldest) {
		return a.nothing("")
	}
	if a.sortsBy(s.column) {
		return a.act(ActionCluster, "%s The table is sorted by it, but a value falls in %.1f files on average.", matches, overlap.Mean)
	}
	advice := a.act(ActionCluster, "%s Sorting by it would leave fewer files to read.", matches)
	if order := a.layout.SortOrder; len(order) > 0 {
		advice.Reason += " That ends the order by " + definition.Plain(order[0].Expression) + ", which other queries may rely on."
	}
	table := engine.Ident(a.last.Schema.With(a.last.Name)...)
	advice.SQL = "ALTER TABLE " + table + " SET SORTED BY (" + engine.Ident(a.presentName(s.columnFilter)) + ")"
	return advice
}

// sortedBy is the table's layout as it would be judged with the filter's column for its first sort key.
func (a *adviser) sortedBy(filter columnFilter) *layout.Table {
	if a.sortsBy(filter.column) {
		return a.layout
	}
	sorted := *a.layout
	sorted.SortOrder = []catalog.SortKey{{Expression: engine.Ident(a.presentName(filter))}}
	sorted.Files = slices.Clone(sorted.Files)
	for i, file := range sorted.Files {
		sorted.Files[i].Stats = a.bounds[file.ID]
	}
	return &sorted
}
