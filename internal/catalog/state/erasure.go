package state

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

var erasures = backend.LazyTable{
	Name: "lakectl_erasure",
	Definition: `erasure_id VARCHAR NOT NULL, table_id BIGINT NOT NULL, erased_at BIGINT NOT NULL, finished_at BIGINT,
		record VARCHAR NOT NULL`,
}

// Erasure is recorded in the commit that takes the rows out, so that a later run can finish what a killed one has left.
type Erasure struct {
	ID      string
	TableID int64
	// Finished is zero until the values are gone from storage too.
	Erased, Finished time.Time
	// Record is the eraser's own JSON. It has no value of a row.
	Record string
}

// Erasures returns them all, oldest first.
func Erasures(ctx context.Context, tx *catalog.Tx) ([]Erasure, error) {
	return collect(ctx, tx, erasures, "SELECT erasure_id, table_id, erased_at, finished_at, record FROM lakectl_erasure ORDER BY erased_at",
		func(e *Erasure) []any {
			return []any{&e.ID, &e.TableID, moment{&e.Erased}, moment{&e.Finished}, &e.Record}
		})
}

// PutErasure replaces the one of the same id.
func PutErasure(ctx context.Context, tx *catalog.Tx, e Erasure) error {
	if _, err := remove(ctx, tx, erasures, "erasure_id = "+engine.Literal(e.ID)); err != nil {
		return err
	}
	return insert(ctx, tx, erasures, []any{e.ID, e.TableID, e.Erased.UnixMicro(), micros(e.Finished), e.Record})
}

// ForgetImportedFiles takes data files out of the ledger, whose names for them may have a partition's value.
func ForgetImportedFiles(ctx context.Context, tx *catalog.Tx, ids []int64) error {
	_, err := remove(ctx, tx, importedFiles, engine.Among("data_file_id", ids))
	return err
}

// ForgetSummaries empties those of the runs whose errors have quoted any of some texts.
func ForgetSummaries(ctx context.Context, tx *catalog.Tx, texts []string) error {
	if has, err := backend.Of(tx).Has(ctx, runs.Name); !has || err != nil || len(texts) == 0 {
		return err
	}
	return backend.Of(tx).Update(ctx, backend.Update{
		Table: runs.Name,
		Set:   map[string]string{"summary": "''"},
		Where: "outcome <> " + engine.Literal(string(Succeeded)) + " AND " + catalog.ContainsAny("summary", texts),
	})
}
