package maintenance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
)

// mostVersions is how many old versions of one row a flush writes. Each needs a
// file of its own, so those of a row that was updated more often stay inlined until they expire.
const mostVersions = 8

// inlinedRows is the rows of one inlined table, up to a snapshot.
type inlinedRows struct {
	catalog.InlinedTable
	upTo   int64
	tally  tally
	extent part
	// churned are the rows with more than mostVersions old versions, of which there are staying in all.
	churned []int64
	staying int64

	// written is the snapshot whose columns the files get. It is Version, unless that would make filters miss rows.
	written     int64
	value       map[int64]string // SQL by column id
	partitioner datafile.Partitioner
}

func (r inlinedRows) planned() string { return fmt.Sprint("begin_snapshot <= ", r.upTo) }

func (r inlinedRows) moved() string {
	if len(r.churned) == 0 {
		return r.planned()
	}
	return r.planned() + " AND (end_snapshot IS NULL OR row_id NOT IN (" + engine.Integers(r.churned) + "))"
}

func planFlush(ctx context.Context, s *session.Session, options Options) (*tablesPlan, error) {
	return planTables(ctx, s, Flush, flushPlans, options)
}

func flushPlans(ctx context.Context, tx *catalog.Tx, chosen []catalog.Table, upTo int64, _ Options) ([]tablePlan, error) {
	ids := tableIDs(chosen)
	inlined, err := readInlined(ctx, tx, ids, upTo)
	if err != nil {
		return nil, err
	}
	marks, err := tx.Inlined().DeleteCounts(ctx, ids)
	if err != nil {
		return nil, err
	}
	// On a merged file, the extension's feed dates a delete file without a
	// snapshot column by when its rows were inserted. Writing it again mends that.
	refile, err := readInputs(ctx, tx, catalog.OfTables("f", ids)+" AND ("+engine.Among("f.data_file_id", slices.Collect(maps.Keys(marks)))+
		" OR f.partial_max IS NOT NULL AND f.data_file_id IN (SELECT data_file_id FROM ducklake_delete_file WHERE partial_max IS NULL))", marks)
	if err != nil {
		return nil, err
	}
	tables, err := describeTables(ctx, tx, slices.DeleteFunc(slices.Clone(chosen), func(t catalog.Table) bool {
		return len(inlined[t.ID])+len(refile[t.ID]) == 0
	}), refile)
	plans := make([]tablePlan, len(tables))
	for i, t := range tables {
		plans[i] = flushPlan(tx, t, inlined[t.ID], refile[t.ID])
	}
	return plans, err
}

// readInlined returns, by table, the inlined tables that hold rows.
func readInlined(ctx context.Context, tx *catalog.Tx, tables []int64, upTo int64) (map[int64][]inlinedRows, error) {
	listed, err := tx.Inlined().Tables(ctx, tables...)
	if err != nil {
		return nil, err
	}
	empty, err := tx.SurelyEmpty(ctx)
	if err != nil {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(t catalog.InlinedTable) bool { return empty[t.Name] })
	all, queries := make([]inlinedRows, len(listed)), make([]string, len(listed))
	for i, inlined := range listed {
		all[i] = inlinedRows{InlinedTable: inlined, upTo: upTo}
		queries[i] = fmt.Sprintf("SELECT %d AS n, row_id, begin_snapshot AS id, end_snapshot AS ended FROM %s", i, tx.NativeTable(inlined.Name))
	}
	const extent = ", min(row_id) AS d, max(row_id) AS e, min(id) AS f, max(id) AS g"
	if err := tx.SumUnion(ctx, tallyColumns+extent, fmt.Sprint("id <= ", upTo), queries, func(row engine.Row) error {
		var i int
		var t tally
		p := part{partition: "[]"}
		err := row.Scan(&i, &t.rows, &t.ids, &t.ends, &p.firstRow, &p.lastRow, &p.firstBorn, &p.lastBorn)
		p.rows = t.rows
		all[i].tally, all[i].extent = t, p
		return err
	}); err != nil {
		return nil, err
	}
	queries = nil
	for i, rows := range all {
		if rows.tally.rows > mostVersions && rows.tally.ends > 0 {
			queries = append(queries, fmt.Sprintf(
				"SELECT %d AS n, row_id, count(*) AS versions FROM %s WHERE end_snapshot IS NOT NULL AND %s GROUP BY row_id HAVING count(*) > %d",
				i, tx.NativeTable(all[i].Name), all[i].planned(), mostVersions))
		}
	}
	err = tx.SelectUnion(ctx, queries, func(row engine.Row) error {
		var i int
		var id, versions int64
		err := row.Scan(&i, &id, &versions)
		all[i].churned, all[i].staying = append(all[i].churned, id), all[i].staying+versions
		return err
	})
	byTable := map[int64][]inlinedRows{}
	for _, rows := range all {
		if rows.tally.rows > 0 {
			byTable[rows.TableID] = append(byTable[rows.TableID], rows)
		}
	}
	return byTable, err
}

func flushPlan(tx *catalog.Tx, t *table, inlined []inlinedRows, refile []input) tablePlan {
	plan, b := tablePlan{table: t}, &flushBatch{table: t}
	var staying int64
	for _, rows := range inlined {
		if staying += rows.staying; rows.tally.rows == rows.staying {
			continue
		}
		var err error
		if rows.written, rows.partitioner, err = t.layoutFor(rows.Version); err != nil {
			plan.reasons = append(plan.reasons, fmt.Sprintf("left %s inlined: %v", units.Plural(rows.tally.rows-rows.staying, "row"), err))
			continue
		}
		rows.value = map[int64]string{}
		for _, column := range t.columns.At(rows.Version) {
			rows.value[column.ID] = tx.InlinedValue(column)
		}
		b.inlined = append(b.inlined, rows)
	}
	if staying > 0 {
		plan.reasons = append(plan.reasons, fmt.Sprintf("%d old versions of often updated rows stay inlined until they expire", staying))
	}
	b.refile = slices.DeleteFunc(slices.Clone(refile), input.revived)
	if left := len(refile) - len(b.refile); left > 0 {
		plan.reasons = append(plan.reasons, "left "+units.Plural(left, "file")+" that "+reasonRevived)
	}
	if len(b.inlined)+len(b.refile) > 0 {
		plan.batches = []batch{b}
	}
	return plan
}

var errPromoted = errors.New("a column has got a finer type within the retained history, and filters on a file of the old type would miss rows")

// layoutFor says with which snapshot's columns, and in which partitions, rows that were inlined at a version are to be written.
// Filters find inlined rows whatever has changed since, and must go on finding them.
func (t *table) layoutFor(version int64) (written int64, partitioner datafile.Partitioner, err error) {
	for _, written = range []int64{version, max(version, t.columns.ChangedAt(t.settled()))} {
		promoted := slices.ContainsFunc(t.columns, func(c catalog.Column) bool { return len(t.columns.Promoted(written, c.Begin)) > 0 })
		partitioner, err = t.partitionerFor(written)
		if err == nil && promoted {
			err = errPromoted
		}
		if err == nil {
			break
		}
	}
	return written, partitioner, err
}
