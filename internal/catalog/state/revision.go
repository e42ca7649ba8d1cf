package state

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Revision is a digest that changes with all that is worth a new backup: a commit, an expiry, an option, a rule, a tag, a hold,
// a load, an import's cut-over or a repair. Leases, the run log, cleanup, a [Series] and an Iceberg server leave it as it is.
func Revision(ctx context.Context, tx *catalog.Tx) (string, error) {
	sql := backend.Of(tx)
	count := func(table string) string { return sql.Native("SELECT count(*) AS n FROM " + sql.NativeTable(table)) }
	sources := []string{
		sql.Native("SELECT max(snapshot_id) AS newest, count(*) AS n FROM " + sql.NativeTable("ducklake_snapshot")),
		tx.Options().RealRows(),
		sql.Native("SELECT max(data_file_id) AS newest FROM " + sql.NativeTable("ducklake_data_file")), // rises with each horizon
	}
	passing := engine.Literals([]string{SeriesPurpose, ServePurpose})
	for _, optional := range []struct{ table, rows string }{
		{tags.Name, tags.Name},
		{retentionRules.Name, retentionRules.Name},
		{holds.Name, "(SELECT hold_id FROM lakectl_hold WHERE purpose NOT IN (" + passing + "))"},
		{"lakectl_import", "(SELECT table_id, following, copied, source_version FROM lakectl_import)"},
		{loadedFiles.Name, count(loadedFiles.Name)},
		{loadEvents.Name, count(loadEvents.Name)},
		{"lakectl_repair", count("lakectl_repair")},
	} {
		has, err := sql.Has(ctx, optional.table)
		if err != nil {
			return "", err
		}
		if has {
			sources = append(sources, optional.rows)
		}
	}
	// A table without rows gives NULL, which is left out, just as an absent table is.
	for i, source := range sources {
		sources[i] = "(SELECT list(r::VARCHAR ORDER BY r::VARCHAR)::VARCHAR FROM " + source + " r)"
	}
	var text string
	err := sql.Get(ctx, "SELECT concat("+strings.Join(sources, ", ")+")", &text)
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))), problem.During("read the catalog's state", err)
}
