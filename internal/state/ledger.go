package state

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
)

var imports = table{"lakectl_import", "table_id BIGINT NOT NULL, following BIGINT NOT NULL"}

// FollowedTables returns the ids of the imported tables that still catch up with their source, whose files must stay as they are.
func FollowedTables(ctx context.Context, tx *catalog.Tx) (map[int64]bool, error) {
	ids, err := collect(ctx, tx, imports, "SELECT table_id FROM lakectl_import WHERE following::BOOLEAN",
		func(id *int64) []any { return []any{id} })
	followed := make(map[int64]bool, len(ids))
	for _, id := range ids {
		followed[id] = true
	}
	return followed, err
}
