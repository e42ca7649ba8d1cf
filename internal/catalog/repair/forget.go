package repair

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
)

// Forget removes what repairs have saved of a table: bounds, paths and inlined rows, any of which may have an erased value.
func Forget(ctx context.Context, tx *catalog.Tx, table int64) error {
	inlined := fmt.Sprint(format.Of(tx.Settings().Version).Inlined.DataPrefix, table, "_")
	condition := fmt.Sprintf("starts_with(table_name, %s) OR table_name NOT LIKE 'ducklake_inlined_%%' AND (old_row ->> 'table_id') = '%d'",
		engine.Literal(inlined), table)
	_, err := savedTable.Delete(ctx, backend.Of(tx), condition)
	return err
}
