package datapath

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/problem"
)

// Divert has a dump read the lake's files where they are, and write all new ones below another folder.
func Divert(ctx context.Context, tx *catalog.Tx, dir string) error {
	const spellInFull = `
		UPDATE ducklake_%[1]s_file AS own SET path = files.path, path_is_relative = false
		FROM %[2]s files WHERE files.id = own.%[1]s_file_id AND files.is_data = %[3]t`
	err := backend.Of(tx).ExecAll(ctx,
		fmt.Sprintf(spellInFull, "data", tx.Files().Rows(), true),
		fmt.Sprintf(spellInFull, "delete", tx.Files().Rows(), false),
		// A schema or a table may have a folder outside the data path.
		"UPDATE ducklake_schema SET path = schema_id || '/', path_is_relative = true",
		"UPDATE ducklake_table SET path = table_id || '/', path_is_relative = true")
	if err != nil {
		return problem.During("change the copy's paths", err)
	}
	return tx.Options().SetDataPath(ctx, dir)
}
