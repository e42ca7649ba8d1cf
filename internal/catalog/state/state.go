// Package state keeps lakectl's own tables, lakectl_*, beside the catalog's.
// Other clients ignore them. Each is made on its first write, and reading an
// absent one gives nothing, so that read-only commands create none.
//
// Times are stored as microseconds since 1970, which every backend compares alike.
package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// The versions of the lakectl_* tables as a whole: in a live catalog, and in one that [Retire] has marked.
const (
	version        = 1
	retiredVersion = 2
)

const stateTable = "lakectl_state"

// ErrUnchanged is what the work of a [Write] returns if it finds nothing to
// change. The lock is then rolled back too, so that a catalog in a bucket is not uploaded for it.
var ErrUnchanged = errors.New("nothing to change")

// Write is [catalog.Catalog.Write] under [Lock], on a catalog that is still the one that was planned on.
func Write(ctx context.Context, c *catalog.Catalog, work func(*catalog.Tx) error) error {
	err := c.Write(ctx, func(tx *catalog.Tx) error {
		if err := Lock(ctx, tx); err != nil {
			return err
		}
		if err := tx.CheckUnchanged(ctx); err != nil {
			return err
		}
		return work(tx)
	})
	if errors.Is(err, ErrUnchanged) {
		return nil
	}
	return err
}

// Lock makes the transaction conflict with every other that calls it. Whatever
// changes state or removes history must, first: such transactions take no
// snapshot id, so a tag and the expiry of its snapshot would otherwise both commit.
func Lock(ctx context.Context, tx *catalog.Tx) error {
	has, err := tx.Has(ctx, stateTable)
	if err != nil {
		return err
	}
	if !has {
		if err := tx.CreateTable(ctx, stateTable, "name VARCHAR NOT NULL, value VARCHAR NOT NULL"); err != nil {
			return err
		}
		return tx.Insert(ctx, stateTable, [][]any{{"version", version}, {"lock", ""}})
	}
	if err := tx.NativeExec(ctx, "UPDATE "+tx.NativeTable(stateTable)+" SET value = '"+uuid.NewString()+"' WHERE name = 'lock'"); err != nil {
		return err
	}
	return CheckVersion(ctx, tx)
}

// CheckVersion refuses state from a newer lakectl, which may protect snapshots or files in ways that this one cannot see.
func CheckVersion(ctx context.Context, tx *catalog.Tx) error {
	stored, err := Value(ctx, tx, "version")
	if err != nil || stored == "" || stored == strconv.Itoa(version) || stored == strconv.Itoa(retiredVersion) {
		return err
	}
	return problem.New("the lake's lakectl_* tables have version %s, and this lakectl knows up to version %d", stored, retiredVersion).
		Hint("install a newer lakectl")
}

// Value returns a named value of lakectl's state, or "".
func Value(ctx context.Context, tx *catalog.Tx, name string) (string, error) {
	if has, err := tx.Has(ctx, stateTable); !has || err != nil {
		return "", err
	}
	var value string
	err := tx.Get(ctx, "SELECT value FROM "+stateTable+" WHERE name = "+engine.Literal(name), &value)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return value, err
}

// SetValue stores a named value. The caller holds [Lock].
func SetValue(ctx context.Context, tx *catalog.Tx, name, value string) error {
	if err := tx.Exec(ctx, "DELETE FROM "+stateTable+" WHERE name = "+engine.Literal(name)); err != nil {
		return err
	}
	return tx.Insert(ctx, stateTable, [][]any{{name, value}})
}

// table is one of lakectl's tables.
type table struct{ name, columns string }

func (t table) insert(ctx context.Context, tx *catalog.Tx, rows ...[]any) error {
	if len(rows) == 0 {
		return nil
	}
	if err := tx.CreateTable(ctx, t.name, t.columns); err != nil {
		return err
	}
	return tx.Insert(ctx, t.name, rows)
}

func (t table) delete(ctx context.Context, tx *catalog.Tx, condition string) (int64, error) {
	if has, err := tx.Has(ctx, t.name); !has || err != nil {
		return 0, err
	}
	return tx.Affected(ctx, "DELETE FROM "+t.name+" WHERE "+condition)
}

// collect runs a query on the table, or returns nothing if the table was never made.
func collect[T any](ctx context.Context, tx *catalog.Tx, t table, query string, fields func(*T) []any) ([]T, error) {
	if has, err := tx.Has(ctx, t.name); !has || err != nil {
		return nil, err
	}
	return engine.Collect(ctx, tx.Conn, query, fields)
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
