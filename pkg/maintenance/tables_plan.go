package maintenance

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/session"
)

// tablePlan is a table's batches, and why anything else is left.
type tablePlan struct {
	table   *table
	batches []batch
	reasons []string
}

func (p tablePlan) estimate() (total Work) {
	for _, b := range p.batches {
		total.add(b.estimate())
	}
	return total
}

// planner plans tables from the catalog as tx sees it, taking in nothing committed after the snapshot upTo.
type planner func(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64, options Options) ([]tablePlan, error)

// tablesPlan is a flush or a compaction.
type tablesPlan struct {
	step   Step
	plan   planner
	upTo   int64
	tables []tablePlan
}

func planTables(ctx context.Context, s *session.Session, step Step, plan planner, options Options) (*tablesPlan, error) {
	p := &tablesPlan{step: step, plan: plan}
	return p, s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return err
		}
		chosen, err := chooseTables(ctx, tx, options)
		if err != nil || len(chosen) == 0 {
			return err
		}
		p.upTo = latest.ID
		p.tables, err = plan(ctx, tx, chosen, p.upTo, options)
		return err
	})
}

func (p *tablesPlan) section(report *Report) *TablesReport {
	section := &TablesReport{Tables: []TableReport{}}
	if p.step == Flush {
		report.Flush = section
	} else {
		report.Compact = section
	}
	return section
}

func (p *tablesPlan) forecast(_ context.Context, _ *session.Session, _ Options, report *Report) error {
	section := p.section(report)
	for _, t := range p.tables {
		status := Planned
		if len(t.batches) == 0 {
			status = Skipped
		}
		section.add(TableReport{Table: t.table.String(), Status: status, Work: t.estimate(), Reasons: t.reasons})
	}
	return nil
}
