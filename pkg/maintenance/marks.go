package maintenance

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// readMarks gathers the deletes of data files, from delete files and from the
// catalog, and returns them as a FROM item with one row for each deleted position.
func (w *writer) readMarks(ctx context.Context, files []input) (string, error) {
	conn := w.catalog.Conn()
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE lakectl_marks ("+datafile.MarkColumns+")"); err != nil {
		return "", err
	}
	var deletes []catalog.DeleteFile
	var marked []int64
	for _, file := range files {
		if deletes = append(deletes, file.deletes...); file.marks > 0 {
			marked = append(marked, file.ID)
		}
	}
	if len(marked) > 0 {
		if err := conn.Exec(ctx, "INSERT INTO lakectl_marks SELECT file_id, row_id, begin_snapshot FROM "+
			catalog.MarksTable(w.table.ID)+" WHERE "+engine.Among("file_id", marked)); err != nil {
			return "", err
		}
	}
	if err := w.files.ReadDeletes(ctx, "temp.main.lakectl_marks", deletes); err != nil {
		return "", err
	}
	// Racing writers can delete one row twice. The first deletion counts.
	marks := fmt.Sprintf("(SELECT %s, %s, min(%s) AS %[3]s FROM lakectl_marks GROUP BY ALL)", datafile.FileID, datafile.Position, datafile.Died)
	return marks, checkNoneTakenBack(ctx, conn, marks, files)
}

// checkNoneTakenBack refuses a file whose earlier delete files hold a row that its present one lacks.
func checkNoneTakenBack(ctx context.Context, conn *engine.Conn, marks string, files []input) error {
	for _, file := range files {
		if len(file.deletes) < 2 || file.End.Valid {
			continue
		}
		ever, err := engine.Column[int64](ctx, conn, fmt.Sprintf("SELECT count(*) FROM %s WHERE %s = %d", marks, datafile.FileID, file.ID))
		if err != nil {
			return err
		}
		if ever[0] > file.deleted() {
			return problem.New("the file %s %s", file.Path, reasonRevived).Hint("nothing was changed; copy the table's rows to a new table")
		}
	}
	return nil
}
