package ducklake

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/tablename"
)

// Usage says what the bytes of some files are for.
type Usage struct {
	// Files counts data and delete files.
	Files int64 `json:"files"`
	// Bytes is the sum of the five parts below.
	Bytes int64 `json:"size_bytes"`
	// Present is the rows that the tables have now.
	Present int64 `json:"present_bytes"`
	// Deleted is the delete files of the present tables, and each data file's size times the share of its rows that is deleted.
	Deleted int64 `json:"deleted_bytes"`
	// History is the files that only earlier snapshots need, and Held those of them, or of the queue, that a tag or a hold keeps.
	History int64 `json:"history_bytes"`
	Held    int64 `json:"held_bytes"`
	// Queued is the files that wait for cleanup.
	Queued int64 `json:"queued_bytes"`
	// External is how much of Bytes lies outside the data path, as imported files do.
	External int64 `json:"external_bytes"`
}

func (u *Usage) add(more Usage) {
	u.Files += more.Files
	u.Bytes += more.Present + more.Deleted + more.History + more.Held + more.Queued
	u.Present += more.Present
	u.Deleted += more.Deleted
	u.History += more.History
	u.Held += more.Held
	u.Queued += more.Queued
	u.External += more.External
}

// TableState says whether a table still exists.
type TableState string

// The states of a table.
const (
	TablePresent TableState = "present"
	TableDropped TableState = "dropped"
	// TableReplaced is one whose name went to another table in the commit that dropped it.
	TableReplaced TableState = "replaced"
	// TableUnknown has the queued and held files that lie in no known table's folder, such as those of a table that has expired.
	TableUnknown TableState = "unknown"
)

// TableUsage is the usage of a table, or of all former tables that had one name and went the same way.
type TableUsage struct {
	Table string     `json:"table"`
	State TableState `json:"state"`
	Usage
}

// PartitionUsage is the usage of a partition.
type PartitionUsage struct {
	// Partition is as in [File]. It is "" for the files that have none, as those in the queue.
	Partition string `json:"partition"`
	Usage
}

// Reclaimable is the bytes that maintenance would give back, once cleanup has deleted their files. External ones do not count.
type Reclaimable struct {
	// Cleanup is what the queue has.
	Cleanup int64 `json:"cleanup_bytes"`
	// Expiry is by the lake's retention, as of now. FullExpiry is for all history that no tag or hold keeps.
	Expiry     int64 `json:"expiry_bytes"`
	FullExpiry int64 `json:"full_expiry_bytes"`
	// Compaction is the deleted rows of the files that have reached their table's threshold, and FullCompaction those of all files.
	// Both are estimates, and come back only when the history that has those rows has expired.
	Compaction     int64 `json:"compaction_bytes"`
	FullCompaction int64 `json:"full_compaction_bytes"`
}

// DiskUsage is where the bytes are.
type DiskUsage struct {
	Usage
	Reclaimable Reclaimable `json:"reclaimable"`
	// Tables and Partitions have the largest first. Partitions is empty for the whole lake.
	Tables     []TableUsage     `json:"tables"`
	Partitions []PartitionUsage `json:"partitions"`
}

// DiskUsage sums up the files that the catalog names: those of the lake for "", or else those of a table, by partition too.
// A name takes in the dropped and replaced tables that had it last. It opens no file. The catalog has no size
// for a file in the queue, so the folders of those are listed.
func (l *Lake) DiskUsage(ctx context.Context, name string) (*DiskUsage, error) {
	var tally *usageTally
	var loose looseFiles
	err := l.read(ctx, func(tx *catalog.Tx) (err error) {
		if tally, err = newUsageTally(ctx, tx, name); err != nil {
			return err
		}
		query, err := usageQuery(ctx, tx, tally.versions)
		if err != nil {
			return err
		}
		query.Tables = tally.chosen
		sums, err := inventory.SumUsage(ctx, tx, query)
		if err != nil {
			return err
		}
		for _, sum := range sums {
			tally.addSum(sum)
		}
		loose, err = readLooseFiles(ctx, tx, query.HeldPaths)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := l.tallyLoose(ctx, tally, loose); err != nil {
		return nil, err
	}
	return tally.result(), nil
}

// usageTally adds up a [DiskUsage].
type usageTally struct {
	DiskUsage
	versions []catalog.Table
	// chosen has the ids of the tables that are asked for, and history their definitions. Both are nil for the whole lake.
	chosen  []int64
	history *definition.History
	// last has the last version of each table, and rows the row that it counts in, without figures.
	last map[int64]catalog.Table
	rows map[int64]TableUsage

	byTable     map[TableUsage]*Usage
	byPartition map[string]*Usage
}

func newUsageTally(ctx context.Context, tx *catalog.Tx, name string) (t *usageTally, err error) {
	t = &usageTally{byTable: map[TableUsage]*Usage{}, byPartition: map[string]*Usage{}}
	if t.versions, err = tx.Tables().Versions(ctx); err != nil {
		return nil, err
	}
	t.last = catalog.LastVersions(t.versions)
	t.rows = usageRows(t.versions, t.last)
	if name != "" {
		if err := t.choose(ctx, tx, name); err != nil {
			return nil, err
		}
	}
	for id, row := range t.rows {
		if row.State == TablePresent {
			t.add(id, "", Usage{})
		}
	}
	return t, nil
}

func (t *usageTally) choose(ctx context.Context, tx *catalog.Tx, name string) error {
	table, err := tablename.Find(ctx, tx, name, catalog.Present)
	if err == nil {
		name = table.String()
	}
	named, namedErr := tablename.Named(slices.Collect(maps.Values(t.last)), name)
	if namedErr != nil {
		return cmp.Or(err, namedErr)
	}
	t.chosen = catalog.TableIDs(named)
	t.history, err = definition.Load(ctx, tx, t.chosen...)
	return err
}

func usageRows(versions []catalog.Table, last map[int64]catalog.Table) map[int64]TableUsage {
	type naming struct {
		name     string
		snapshot int64
	}
	named := map[naming]bool{}
	for _, version := range versions {
		named[naming{version.String(), version.Begin}] = true
	}
	rows := make(map[int64]TableUsage, len(last))
	for id, table := range last {
		row := TableUsage{Table: table.String(), State: TableDropped}
		switch {
		case !table.End.Valid:
			row.State = TablePresent
		case named[naming{row.Table, table.End.V}]:
			row.State = TableReplaced
		}
		rows[id] = row
	}
	return rows
}

func (t *usageTally) covers(table int64) bool {
	return t.chosen == nil || slices.Contains(t.chosen, table)
}

func (t *usageTally) addSum(sum inventory.Usage) {
	var partition string
	if sum.PartitionID.Valid {
		keys := t.history.PartitionKeys(sum.TableID, sum.PartitionID.V, lastSnapshotOf(t.last[sum.TableID]))
		partition = partitionText(keys, sum.PartitionValues)
	}
	t.add(sum.TableID, partition,
		Usage{Files: sum.Files, Present: sum.Present, Deleted: sum.Deleted, History: sum.History, Held: sum.Held, External: sum.External})
	t.Reclaimable.Expiry += sum.ExpiryDue
	t.Reclaimable.FullExpiry += sum.Expirable
	t.Reclaimable.Compaction += sum.CompactionDue
	t.Reclaimable.FullCompaction += sum.Compactable
}

func lastSnapshotOf(table catalog.Table) int64 {
	if table.End.Valid {
		return table.End.V - 1
	}
	return catalog.Present
}

func (t *usageTally) add(table int64, partition string, usage Usage) {
	if !t.covers(table) {
		return
	}
	row, known := t.rows[table]
	if !known {
		row.State = TableUnknown
	}
	t.Usage.add(usage)
	addTo(t.byTable, row, usage)
	if t.chosen != nil && usage.Files > 0 {
		addTo(t.byPartition, partition, usage)
	}
}

func addTo[K comparable](sums map[K]*Usage, key K, usage Usage) {
	if sums[key] == nil {
		sums[key] = &Usage{}
	}
	sums[key].add(usage)
}

func (t *usageTally) result() *DiskUsage {
	t.Tables, t.Partitions = []TableUsage{}, []PartitionUsage{}
	for row, usage := range t.byTable {
		row.Usage = *usage
		t.Tables = append(t.Tables, row)
	}
	slices.SortFunc(t.Tables, func(a, b TableUsage) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Table, b.Table), cmp.Compare(a.State, b.State))
	})
	for partition, usage := range t.byPartition {
		t.Partitions = append(t.Partitions, PartitionUsage{Partition: partition, Usage: *usage})
	}
	slices.SortFunc(t.Partitions, func(a, b PartitionUsage) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Partition, b.Partition))
	})
	return &t.DiskUsage
}
