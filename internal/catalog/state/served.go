package state

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// ServePurpose is that of the hold that an Iceberg server has on a table's files. Its target is the folder that the server writes to.
const ServePurpose = "serve"

// ServeHolds returns the holds of Iceberg servers that have not lapsed.
func ServeHolds(ctx context.Context, tx *catalog.Tx) ([]Hold, error) {
	all, err := Holds(ctx, tx)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	now, err := tx.Now(ctx)
	return slices.DeleteFunc(all, func(h Hold) bool { return h.Purpose != ServePurpose || h.Lapsed(now) }), err
}

// ChangeHold stores a hold's new end, and adds and removes files. A cleanup that is under way sees new files only if the end differs.
func ChangeHold(ctx context.Context, tx *catalog.Tx, hold Hold, added, removed []string) error {
	rows := make([][]any, len(added))
	for i, path := range added {
		rows[i] = []any{hold.ID, path}
	}
	if err := insert(ctx, tx, heldFiles, rows...); err != nil {
		return err
	}
	ofHold := "hold_id = " + engine.Literal(hold.ID)
	const pathsPerStatement = 5000
	for some := range slices.Chunk(removed, pathsPerStatement) {
		if _, err := remove(ctx, tx, heldFiles, ofHold+" AND path IN ("+engine.Literals(some)+")"); err != nil {
			return err
		}
	}
	sql := backend.Of(tx)
	update := fmt.Sprintf("UPDATE %s SET keep_until = %d WHERE %s", sql.NativeTable(holds.Name), hold.Until.UnixMicro(), ofHold)
	return sql.NativeExec(ctx, update)
}
