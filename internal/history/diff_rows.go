package history

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/pkg/ducklake"
)

// TableDiff says which table to compare at two snapshots.
type TableDiff struct {
	Table    string
	From, To int64
	// Key names the columns by which rows are paired. Without any, they are paired by row id.
	Key []string
}

// DiffRows compares the rows that a name stands for at two snapshots, whichever tables hold them. Equal rows are no change.
func DiffRows(ctx context.Context, lake *ducklake.Lake, d TableDiff) (*RowChanges, error) {
	if err := checkOrder(d.From, d.To); err != nil {
		return nil, err
	}
	w, err := newWorkspaceAt(ctx, lake, d.From, d.To)
	if err != nil {
		return nil, err
	}
	r := &RowChanges{From: d.From, To: d.To, w: w}
	if err := r.compareEnds(ctx, d); err != nil {
		w.close()
		return nil, err
	}
	return r, nil
}

func (r *RowChanges) compareEnds(ctx context.Context, d TableDiff) error {
	during := span{d.From, d.To}
	tables, err := r.w.tenures(d.Table, during)
	if err != nil {
		return err
	}
	r.SchemaChanges = r.w.schemaChanges(tables, during)
	tables = r.w.atEnds(tables, during)
	rows, err := r.w.unite(ctx, tables, during, netRows)
	if err != nil {
		return err
	}
	if err := r.describe(tables, rows, d.Key); err != nil {
		return err
	}
	net, err := r.w.stageNet(ctx, endpoints(rows.from, during), exactValues(r.Columns))
	if err != nil {
		return err
	}
	r.versions = fmt.Sprintf("(SELECT *, %d AS %s, %s AS %s, false AS %s FROM %s)",
		d.To, snapshot, r.identify(fingerprint), identity, attributed, net)
	return r.countRepeatedKeys(ctx)
}
