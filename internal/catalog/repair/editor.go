package repair

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
)

// SavedTable keeps what repairs changed. It is in the catalog, so that it commits with them and keys stay out of the data path.
const SavedTable = "lakectl_repair"

var savedTable = backend.LazyTable{
	Name:       SavedTable,
	Definition: "repair_id VARCHAR NOT NULL, table_name VARCHAR NOT NULL, old_row VARCHAR NOT NULL",
}

// editor changes rows in one transaction, and saves them first.
type editor struct {
	tx *catalog.Tx
	// commit is nil if no fix needs a snapshot.
	commit *catalog.Commit
	sql    *backend.Tx
	format *format.Format
	id     string
	// deletes has all delete files by their data file, once a fix has needed them.
	deletes map[int64][]catalog.DeleteFile
}

func newEditor(tx *catalog.Tx, commit *catalog.Commit, id string) *editor {
	return &editor{tx: tx, commit: commit, sql: backend.Of(tx), format: format.Of(tx.Settings().Version), id: id}
}

// save reports whether the table exists.
func (e *editor) save(ctx context.Context, table, where string) (exists bool, err error) {
	if has, err := e.sql.Has(ctx, table); !has || err != nil {
		return false, err
	}
	query := fmt.Sprintf("SELECT %s, %s, to_json(t)::VARCHAR FROM %s t WHERE %s",
		engine.Literal(e.id), engine.Literal(table), engine.Ident(table), where)
	return true, e.sql.InsertFrom(ctx, savedTable.Name, savedTable.Columns(), query)
}

func (e *editor) update(ctx context.Context, table, where string, set map[string]string) error {
	if _, err := e.save(ctx, table, where); err != nil {
		return err
	}
	return e.sql.Update(ctx, backend.Update{Table: table, Set: e.format.Fit(table, set), Where: where})
}

func (e *editor) delete(ctx context.Context, table, where string) error {
	if exists, err := e.save(ctx, table, where); !exists || err != nil {
		return err
	}
	_, err := e.sql.Delete(ctx, table, where)
	return err
}

// saveDeletes saves all that deletes rows of a data file, and returns the file with it.
func (e *editor) saveDeletes(ctx context.Context, file catalog.DataFile) (state catalog.FileState, err error) {
	if e.deletes == nil {
		all, err := e.tx.Files().Deletes(ctx, catalog.FileFilter{})
		if err != nil {
			return state, err
		}
		e.deletes = map[int64][]catalog.DeleteFile{}
		for _, d := range all {
			e.deletes[d.DataFileID] = append(e.deletes[d.DataFileID], d)
		}
	}
	state = catalog.FileState{DataFile: file, Deletes: e.deletes[file.ID]}
	if _, err := e.save(ctx, "ducklake_delete_file", fmt.Sprint("data_file_id = ", file.ID)); err != nil {
		return state, err
	}
	inlined, ofFile := e.format.Inlined.DeleteTable(file.TableID), fmt.Sprint("file_id = ", file.ID)
	if exists, err := e.save(ctx, inlined, ofFile); !exists || err != nil {
		return state, err
	}
	err = e.sql.Get(ctx, "SELECT count(*) FROM "+inlined+" WHERE "+ofFile, &state.InlinedDeletes)
	return state, err
}
