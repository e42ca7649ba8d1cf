package write

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

const deletesTable = "temp.main.lakectl_deletes"

// ReadDeletes gathers the deletes of data files, from delete files and from the
// catalog, and returns them as a FROM item with one row for each deleted position.
func (t Tools) ReadDeletes(ctx context.Context, table int64, files []catalog.FileState) (string, error) {
	conn := t.Conn
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+deletesTable+" ("+datafile.DeleteColumns+")"); err != nil {
		return "", err
	}
	var deleteFiles []catalog.DeleteFile
	var withInlined []int64
	for _, file := range files {
		deleteFiles = append(deleteFiles, file.Deletes...)
		if file.InlinedDeletes > 0 {
			withInlined = append(withInlined, file.ID)
		}
	}
	if len(withInlined) > 0 {
		inlined := t.Catalog.InlinedDeletesFrom(table, withInlined)
		if err := conn.Exec(ctx, "INSERT INTO "+deletesTable+" FROM "+inlined); err != nil {
			return "", problem.During("read the inlined deletes", err)
		}
	}
	if err := t.Files.ReadDeletes(ctx, deletesTable, deleteFiles); err != nil {
		return "", err
	}
	// Racing writers can delete one row twice. The first deletion counts.
	deletes := fmt.Sprintf("(SELECT %s, %s, min(%s) AS %[3]s FROM %s GROUP BY ALL)",
		datafile.FileID, datafile.Position, datafile.Deleted, deletesTable)
	return deletes, checkNoneUndone(ctx, conn, deletes, files)
}

// checkNoneUndone refuses a file whose earlier delete files hold a row that its present one lacks.
func checkNoneUndone(ctx context.Context, conn *engine.Conn, deletes string, files []catalog.FileState) error {
	for _, file := range files {
		if len(file.Deletes) < 2 || file.End.Valid {
			continue
		}
		var everDeleted int64
		query := fmt.Sprintf("SELECT count(*) FROM %s WHERE %s = %d", deletes, datafile.FileID, file.ID)
		if err := conn.Get(ctx, query, &everDeleted); err != nil {
			return err
		}
		if everDeleted > file.DeletedRows() {
			return problem.New("the file %s %s", file.Path, plan.UndoneDeletes).
				Hint("nothing was changed; copy the table's rows to a new table")
		}
	}
	return nil
}

func (w *Writer) writeDeletes(ctx context.Context, data catalog.DataFile, deletes string) (catalog.DeleteFile, error) {
	file, err := w.tools.Files.WriteDeletes(ctx, w.Table.Target(), data, deletes)
	if file.Path != "" {
		w.Begun = append(w.Begun, file.Path)
	}
	return file, err
}
