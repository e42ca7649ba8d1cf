package history

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
)

func (r *restorer) planTable(ctx context.Context, p pair) (err error) {
	wanted := p.source
	wanted.Schema, wanted.Name = p.name.Schema, p.name.Name
	step, work := Step{Object: wanted.String(), Type: "table"}, tableWork{table: wanted}
	at := atVersion(r.Target)
	if p.present != nil {
		step.Details = definition.Diff(*p.present, wanted)
	}
	inPlace := p.present != nil && sameColumns(p.source, *p.present)
	if inPlace {
		if err := r.planDifference(ctx, p, at, &step, &work); err != nil {
			return err
		}
		// The extension cannot end a table's partitioning after it has inlined rows.
		inlines := work.insert != "" && (work.inlines() || r.w.session.Catalog.Settings.Policy().Writing(p.present.Table).AlwaysInlines)
		inPlace = !inlines || !slices.Contains(work.after, resetPartitioning(*p.present))
	}
	if !inPlace {
		step.RowsRemoved, work = 0, tableWork{table: wanted}
		if err := r.planWhole(ctx, p, at, &step, &work); err != nil {
			return err
		}
	}
	if step.RowsAdded > 0 {
		if err := guard.VerifyTable(ctx, r.w.session, p.source.ID, r.Target); err != nil {
			return err
		}
	}
	if step.Action != "none" {
		if work.want, err = digest(ctx, r.past, p.source, at); err != nil {
			return err
		}
		r.tables = append(r.tables, work)
	}
	r.Steps = append(r.Steps, step)
	restored := catalog.RestoredTable{Schema: wanted.Schema, Name: wanted.Name, From: p.source.ID, At: r.Target}
	r.info.Restored = append(r.info.Restored, restored)
	return nil
}

// planDifference keeps the table, and takes back the rows that differ.
func (r *restorer) planDifference(ctx context.Context, p pair, at string, step *Step, work *tableWork) error {
	present, wanted := *p.present, work.table
	planRows := r.planChangedRows
	if setsBuckets(present, wanted) {
		planRows = r.planAllRows
	}
	if err := planRows(ctx, p, at, step, work); err != nil {
		return err
	}
	// Rows are written in the layout that the table is to have. But the extension
	// crashes if it writes a file after ending the partitioning, so files come before that.
	layout := wanted
	if endsPartitioning(present, wanted) {
		if r.surelyInlines(present, step.RowsAdded) {
			work.inlineAll()
		} else {
			layout.PartitionBy = present.PartitionBy
			work.after = []string{resetPartitioning(present)}
		}
	}
	work.table.Name = present.Name
	work.before = alterations(present, layout)
	if present.Name != wanted.Name {
		work.after = append(work.after, "ALTER TABLE "+present.SQL()+" RENAME TO "+engine.Ident(wanted.Name))
	}
	if len(work.before)+len(work.after) > 0 {
		step.Action = "update"
	}
	return nil
}

func resetPartitioning(table definition.Table) string {
	return "ALTER TABLE " + table.SQL() + " RESET PARTITIONED BY"
}

// surelyInlines reports whether every kind of catalog would take so many of a table's rows, and keep them exact.
func (r *restorer) surelyInlines(table definition.Table, rows int64) bool {
	const longestName = 63 // PostgreSQL's
	hasOption := r.w.session.Catalog.Settings.Policy().Writing(table.Table).InliningIsSet
	doubtful := func(c catalog.Column) bool {
		badName := catalog.CreatedFormat.IsReserved(c.Name) || len(c.Name) > longestName
		badType := len(c.Children) > 0 || c.Contains("float32", "float64", "variant", "geometry", "time_ns")
		return badName || badType
	}
	return rows <= guard.InlinedAtMost && !hasOption && !slices.ContainsFunc(table.Columns, doubtful)
}

func endsPartitioning(present, wanted definition.Table) bool {
	return len(present.PartitionBy) > 0 && len(wanted.PartitionBy) == 0
}

// setsBuckets reports whether all files must be written again. The extension takes any file's partition value for its bucket.
func setsBuckets(present, wanted definition.Table) bool {
	isBucket := func(key string) bool { return strings.HasPrefix(key, "bucket(") }
	return !slices.Equal(present.PartitionBy, wanted.PartitionBy) && slices.ContainsFunc(wanted.PartitionBy, isBucket)
}

func (r *restorer) planChangedRows(ctx context.Context, p pair, _ string, step *Step, work *tableWork) error {
	since := span{r.Target, r.w.latest}
	touched, err := r.w.rowsWhile(ctx, tenure{Table: *p.present, until: alive}, since, netRows)
	if err != nil {
		return err
	}
	// The rows return in the order in which they were stored.
	net, err := r.w.stageScan(ctx, withContent(endpoints(touched, since), exact(p.present.Columns, datafile.Name)))
	if err != nil {
		return err
	}
	if err := r.w.cancelEqual(ctx, net); err != nil {
		return err
	}
	return r.w.takeBack(ctx, net, step, work)
}

func (r *restorer) planAllRows(ctx context.Context, p pair, at string, step *Step, work *tableWork) error {
	work.removeAll = true
	if err := r.past.Get(ctx, "SELECT count(*) FROM "+p.present.SQL(), &step.RowsRemoved); err != nil {
		return err
	}
	return r.stageAll(ctx, p.source, at, step, work)
}

// stageAll comes before the transaction, as one that has changed a table misreads that table's past.
func (r *restorer) stageAll(ctx context.Context, source definition.Table, at string, step *Step, work *tableWork) (err error) {
	values := each(source.Columns, func(c catalog.Column) string { return byName(c) + " AS " + datafile.Name(c) })
	if work.insert, err = r.w.stage(ctx, r.past, "SELECT "+values+" FROM "+source.SQL()+at); err != nil {
		return err
	}
	if err := r.past.Get(ctx, "SELECT count(*) FROM "+work.insert, &step.RowsAdded); err != nil {
		return err
	}
	return r.w.planInserts(ctx, work)
}

// planWhole makes a new table.
func (r *restorer) planWhole(ctx context.Context, p pair, at string, step *Step, work *tableWork) error {
	if err := r.stageAll(ctx, p.source, at, step, work); err != nil {
		return err
	}
	step.Action = "create"
	work.before = creation(work.table)
	work.optionsFrom = catalog.Some(p.source.ID)
	if p.present == nil {
		return nil
	}
	present, err := r.w.lake.Describe(ctx, p.present.String(), nil)
	if err != nil {
		return err
	}
	step.RowsRemoved = present.Rows
	restored, err := r.isRestored(ctx, p, at, *step)
	if err != nil {
		return err
	}
	if restored {
		*step = Step{Object: step.Object, Type: step.Type, Action: "none"}
		return nil
	}
	step.Action = "replace"
	r.drops = append(r.drops, "DROP TABLE "+p.present.SQL())
	return nil
}

// isRestored reports whether a table that an earlier restore put in the source's place is what is wanted already.
func (r *restorer) isRestored(ctx context.Context, p pair, at string, step Step) (bool, error) {
	sameDefinition := len(step.Details) == 0 && each(p.source.Columns, columnSQL) == each(p.present.Columns, columnSQL)
	if !sameDefinition || step.RowsAdded != step.RowsRemoved {
		return false, nil
	}
	then, err := digest(ctx, r.past, p.source, at)
	if err != nil {
		return false, err
	}
	now, err := digest(ctx, r.past, *p.present, "")
	return now == then, err
}
