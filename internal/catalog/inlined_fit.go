package catalog

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
)

// UnfitFor returns the newest version of each table with inlined rows that a catalog at location cannot hold.
func (i Inlined) UnfitFor(ctx context.Context, location Location) ([]Table, error) {
	if location.InlinesAsDuckDB() {
		return nil, nil
	}
	return i.withRowsOf(ctx, func(c Column) bool {
		storedType, _ := i.tx.storeInlined(location, c.Name, c.SQLType())
		return storedType == ""
	})
}

// HeldAsStored returns the newest version of each table with inlined rows that the embedded DuckDB might alter. A dump keeps their bytes.
func (i Inlined) HeldAsStored(ctx context.Context) ([]Table, error) {
	return i.withRowsOf(ctx, i.IsHeldAsStored)
}

// withRowsOf returns the newest version of each table with inlined rows that have one of some columns.
func (i Inlined) withRowsOf(ctx context.Context, chosen func(Column) bool) ([]Table, error) {
	inlined, err := i.Tables(ctx)
	if err != nil {
		return nil, err
	}
	histories, err := i.tx.Tables().Columns(ctx)
	if err != nil {
		return nil, err
	}
	var ids []int64
	for _, table := range inlined {
		if !slices.ContainsFunc(histories[table.TableID].At(table.Version), chosen) {
			continue
		}
		var rows int64
		if err := i.sql.Get(ctx, "SELECT count(*) FROM "+i.sql.Table(table.Name), &rows); err != nil {
			return nil, err
		}
		if rows > 0 {
			ids = append(ids, table.TableID)
		}
	}
	const newest = " QUALIFY begin_snapshot = max(begin_snapshot) OVER (PARTITION BY table_id)"
	return i.tx.Tables().where(ctx, engine.Among("table_id", ids)+newest)
}
