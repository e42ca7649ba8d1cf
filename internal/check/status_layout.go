package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/layout"
)

const (
	// A partition below tinyPartition costs a query more to open than to read.
	tinyPartition = 1e6
	// A table has too many if there are manyTinyPartitions, and nine in ten of its partitions are tiny.
	manyTinyPartitions = 100
	// mostRepartitioned bounds the advice that takes a command for each table.
	mostRepartitioned = 3
	// Files that predate the layout are worth a rewrite from one part in outdatedWorthRewriting of the table's bytes.
	outdatedWorthRewriting = 10
	// mostFilesMeasured bounds the files of sorted tables that are read one by one.
	mostFilesMeasured = 20_000
)

// layoutFacts is what the advice on a table's layout goes by.
type layoutFacts struct {
	partitioning catalog.Partitioning
	columns      catalog.ColumnHistory
	// partitions and tiny count those of the present partitioning.
	partitions, tiny int64
	outdatedBytes    int64
	highOverlap      bool
}

func (f layoutFacts) tooManyTiny() bool {
	return f.tiny >= manyTinyPartitions && 10*f.tiny >= 9*f.partitions
}

func (s *Status) adviseLayout(ctx context.Context, tx *catalog.Tx) error {
	facts := map[int64]*layoutFacts{}
	for _, t := range s.Tables {
		facts[t.table.ID] = &layoutFacts{}
	}
	if err := s.readPartitions(ctx, tx, facts); err != nil {
		return err
	}
	orders, err := tx.Tables().SortOrders(ctx, catalog.Present)
	if err != nil {
		return err
	}
	if err := s.measureSorted(ctx, tx, s.measurable(orders), facts); err != nil {
		return err
	}
	followed, err := state.FollowedTables(ctx, tx)
	if err != nil {
		return err
	}
	for id := range followed { // Their files are the source's to arrange.
		facts[id] = &layoutFacts{}
	}
	scattered := slices.DeleteFunc(slices.Clone(s.Tables), func(t TableStatus) bool { return !facts[t.table.ID].tooManyTiny() })
	slices.SortStableFunc(scattered, func(a, b TableStatus) int { return cmp.Compare(facts[b.table.ID].tiny, facts[a.table.ID].tiny) })
	for _, t := range scattered[:min(len(scattered), mostRepartitioned)] {
		s.suggestSorting(tx.Settings().Format(), t, facts[t.table.ID], orders[t.table.ID])
	}
	s.suggestFor("compact --rewrite", "files predate the partitioning or the sort order", func(t TableStatus) bool {
		f := facts[t.table.ID]
		return !f.tooManyTiny() && f.outdatedBytes > 0 && f.outdatedBytes >= t.Bytes/outdatedWorthRewriting
	})
	s.suggestFor("compact --cluster", "files overlap on the sort order", func(t TableStatus) bool {
		return !facts[t.table.ID].tooManyTiny() && facts[t.table.ID].highOverlap
	})
	return nil
}

func (s *Status) readPartitions(ctx context.Context, tx *catalog.Tx, facts map[int64]*layoutFacts) error {
	partitionings, err := tx.Tables().Partitionings(ctx)
	if err != nil || len(partitionings) == 0 {
		return err
	}
	counts, err := inventory.CountPartitions(ctx, tx, tinyPartition)
	if err != nil {
		return err
	}
	columns, err := tx.Tables().Columns(ctx, slices.Collect(maps.Keys(partitionings))...)
	for _, count := range counts {
		f := facts[count.TableID]
		if f == nil {
			continue
		}
		table := layout.Table{Layouts: catalog.Layouts{Partitionings: partitionings[count.TableID], Columns: columns[count.TableID]}}
		f.partitioning = catalog.PartitioningAt(table.Partitionings, catalog.Present)
		f.columns = table.Columns
		// This one stands for all the files that were counted together.
		file := catalog.DataFile{PartitionID: count.PartitionID, MappingID: count.MappingID}
		file.Begin, file.Rows = count.Begin, 1
		switch {
		case !table.PredatesPartitioning(file):
			f.partitions += count.Count
			f.tiny += count.Tiny
		case table.CanRepartition(s.Oldest.ID) && table.CanArrange(file, s.Oldest.ID):
			f.outdatedBytes += count.Bytes
		}
	}
	return err
}

// measurable returns the sorted tables whose files fit in [mostFilesMeasured], the largest first.
func (s *Status) measurable(orders map[int64][]catalog.SortKey) (tables []catalog.Table) {
	room := int64(mostFilesMeasured)
	largestFirst := func(a, b TableStatus) int { return cmp.Compare(b.Bytes, a.Bytes) }
	for _, t := range slices.SortedStableFunc(slices.Values(s.Tables), largestFirst) {
		if len(orders[t.table.ID]) > 0 && t.Files > 0 && t.Files <= room {
			tables = append(tables, t.table)
			room -= t.Files
		}
	}
	return tables
}

func (s *Status) measureSorted(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, facts map[int64]*layoutFacts) error {
	layouts, err := layout.Read(ctx, tx, tables, tx.Settings().Policy())
	for id, table := range layouts {
		for _, file := range table.Files {
			if table.PredatesSortOrder(file) && !table.PredatesPartitioning(file) && table.CanArrange(file, s.Oldest.ID) {
				facts[id].outdatedBytes += file.Size
			}
		}
		facts[id].highOverlap = table.WorthClustering(s.Oldest.ID)
	}
	return err
}

// suggestSorting trades a table's partitions for a sort order on their columns, by which filters still skip files.
func (s *Status) suggestSorting(format catalog.Format, t TableStatus, facts *layoutFacts, order []catalog.SortKey) {
	table := "ALTER TABLE " + engine.Ident(t.table.Schema.With(t.table.Name)...)
	sql := table + " RESET PARTITIONED BY"
	if keys := sortKeysFor(facts.partitioning.Keys, facts.columns.At(catalog.Present), order); len(keys) > 0 {
		sql += "; " + table + " SET SORTED BY (" + strings.Join(keys, ", ") + ")"
	}
	reason := fmt.Sprintf("%s has %s partitions of under %s; sort it instead",
		t.Table, humanize.Comma(facts.tiny), humanize.Bytes(tinyPartition))
	command := "lakectl exec " + engine.ShellWord(sql)
	switch {
	case !format.ExtensionAttaches():
		command, reason = sql+";", reason+", in a DuckDB that can write this lake"
	case facts.partitioning.HasBuckets():
		reason += "; its files can be merged once the snapshots with buckets have expired"
	default:
		command += " && lakectl compact --rewrite --cluster" + tableFlags(t)
	}
	s.Advice = append(s.Advice, Advice{Command: command, Reason: reason})
}

// sortKeysFor puts the columns of a partitioning before the sort order that a table has.
func sortKeysFor(partitioning []catalog.PartitionKey, columns []catalog.Column, order []catalog.SortKey) (keys []string) {
	var names []string
	for _, key := range partitioning {
		at := slices.IndexFunc(columns, func(c catalog.Column) bool { return c.ID == key.ColumnID })
		if at >= 0 && !slices.Contains(names, columns[at].Name) {
			names = append(names, columns[at].Name)
			keys = append(keys, engine.Ident(columns[at].Name))
		}
	}
	for _, key := range order {
		isName := func(name string) bool { return key.Expression == name || key.Expression == engine.Ident(name) }
		if !slices.ContainsFunc(names, isName) {
			keys = append(keys, key.Expression+" "+key.Direction())
		}
	}
	return keys
}
