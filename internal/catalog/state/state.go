// Package state keeps lakectl's own tables, lakectl_*, beside the catalog's: tags, holds, leases, the run log and the import ledger.
// Other clients ignore them. Each is made on its first write, and every write takes [catalog.State.Lock].
//
// Times are stored as microseconds since 1970, which every backend compares alike.
package state

import (
	"context"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/problem"
)

func insert(ctx context.Context, tx *catalog.Tx, t backend.LazyTable, rows ...[]any) error {
	if err := tx.State().Lock(ctx); err != nil {
		return err
	}
	return t.Insert(ctx, backend.Of(tx), rows...)
}

func remove(ctx context.Context, tx *catalog.Tx, t backend.LazyTable, condition string) (int64, error) {
	if err := tx.State().Lock(ctx); err != nil {
		return 0, err
	}
	return t.Delete(ctx, backend.Of(tx), condition)
}

func collect[T any](ctx context.Context, tx *catalog.Tx, t backend.LazyTable, query string, fields func(*T) []any) ([]T, error) {
	rows, err := backend.CollectLazy(ctx, backend.Of(tx), t, query, fields)
	return rows, problem.During("read "+t.Name, err)
}

// micros is a time as a column value, with NULL for the zero time.
func micros(t time.Time) catalog.Optional {
	return catalog.Optional{V: t.UnixMicro(), Valid: !t.IsZero()}
}

// moment scans what [micros] stored.
type moment struct{ time *time.Time }

func (m moment) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		*m.time = time.Time{}
	case int64:
		*m.time = time.UnixMicro(v).UTC()
	default:
		return fmt.Errorf("a time in lakectl's tables has type %T", value)
	}
	return nil
}

// lapsed reports whether something kept until the given time, or for ever if that is zero, is free by now.
func lapsed(until, now time.Time) bool { return !until.IsZero() && !until.After(now) }
