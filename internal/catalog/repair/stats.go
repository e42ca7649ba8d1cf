package repair

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// WidenBounds gives a table's column these bounds, and admits the NULLs and NaNs that they count.
type WidenBounds struct {
	TableID int64
	Bounds  catalog.ColumnStats
}

func (f WidenBounds) changes() []catalog.Change { return catalog.FilesMoved(f.TableID) }

func (f WidenBounds) apply(ctx context.Context, e *editor) error {
	const table = "ducklake_table_column_stats"
	bounds := f.Bounds
	where := fmt.Sprintf("table_id = %d AND column_id = %d", f.TableID, bounds.ColumnID)
	// The next insert would take a row with an unknown bound for that of an empty table, so that row goes.
	if catalog.StorableBound(bounds.Min) != bounds.Min || catalog.StorableBound(bounds.Max) != bounds.Max {
		return ForgetBounds{f.TableID, bounds.ColumnID}.apply(ctx, e)
	}
	set := setBounds(bounds)
	if bounds.Nulls.V > 0 {
		set["contains_null"] = "true"
	}
	return e.update(ctx, table, where, set)
}

// SetBounds gives bounds to a table that has none.
type SetBounds struct {
	TableID int64
	Bounds  []catalog.ColumnStats
}

func (f SetBounds) changes() []catalog.Change { return catalog.FilesMoved(f.TableID) }

func (f SetBounds) apply(ctx context.Context, e *editor) error {
	if _, err := e.save(ctx, "ducklake_table_column_stats", fmt.Sprint("table_id = ", f.TableID)); err != nil {
		return err
	}
	return e.tx.Stats().SetBounds(ctx, f.TableID, f.Bounds)
}

// ForgetBounds makes those of a table's column unknown.
type ForgetBounds struct{ TableID, ColumnID int64 }

func (f ForgetBounds) changes() []catalog.Change { return catalog.FilesMoved(f.TableID) }

func (f ForgetBounds) apply(ctx context.Context, e *editor) error {
	return e.delete(ctx, "ducklake_table_column_stats", fmt.Sprintf("table_id = %d AND column_id = %d", f.TableID, f.ColumnID))
}

// CorrectStatistics gives some of a data file's columns these bounds and counts.
type CorrectStatistics struct {
	File  catalog.File
	Stats []catalog.ColumnStats
}

func (f CorrectStatistics) changes() []catalog.Change { return catalog.FilesMoved(f.File.TableID) }

func (f CorrectStatistics) apply(ctx context.Context, e *editor) error {
	for _, stats := range f.Stats {
		set := setBounds(stats)
		set["value_count"] = countLiteral(stats.Values)
		set["null_count"] = countLiteral(stats.Nulls)
		where := fmt.Sprintf("data_file_id = %d AND column_id = %d", f.File.ID, stats.ColumnID)
		if err := e.update(ctx, "ducklake_file_column_stats", where, set); err != nil {
			return err
		}
	}
	return nil
}

func setBounds(stats catalog.ColumnStats) map[string]string {
	stats = stats.Storable()
	set := map[string]string{
		"min_value": boundLiteral(stats.Min), "min_is_exact": flagLiteral(stats.MinExact),
		"max_value": boundLiteral(stats.Max), "max_is_exact": flagLiteral(stats.MaxExact),
	}
	if stats.HasNaN.Bool {
		set["contains_nan"] = "true"
	}
	return set
}

func boundLiteral(bound sql.NullString) string {
	if !bound.Valid {
		return "NULL"
	}
	return engine.Literal(bound.String)
}

func flagLiteral(flag sql.NullBool) string {
	if !flag.Valid {
		return "NULL"
	}
	return fmt.Sprint(flag.Bool)
}

func countLiteral(count catalog.Optional) string {
	if !count.Valid {
		return "NULL"
	}
	return fmt.Sprint(count.V)
}
