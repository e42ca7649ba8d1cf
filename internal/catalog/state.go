package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// The versions of the lakectl_* tables as a whole. A lakectl that knows only the first refuses the others.
const (
	liveStateVersion = "1"
	// Copying a retired catalog, it would not take out the row that blocks commits.
	retiredStateVersion = "2"
	// Where tables have a retention of their own, it would expire their history, and take stand-ins for missing files.
	retentionStateVersion = "3"
)

var stateTable = backend.LazyTable{Name: "lakectl_state", Definition: "name VARCHAR NOT NULL, value VARCHAR NOT NULL"}

// ErrUnchanged is what the work of a [Catalog.WriteLocked] returns if it finds nothing to
// change. The lock is then rolled back too, so that a catalog in a bucket is not uploaded for it.
var ErrUnchanged = errors.New("nothing to change")

// WriteLocked is [Catalog.Write] under [State.Lock], on a catalog that is still the one that was planned on.
func (c *Catalog) WriteLocked(ctx context.Context, work func(*Tx) error) error {
	err := c.Write(ctx, func(tx *Tx) error {
		if err := tx.State().Lock(ctx); err != nil {
			return err
		}
		if err := tx.Lake().CheckUnchanged(ctx); err != nil {
			return err
		}
		return work(tx)
	})
	if errors.Is(err, ErrUnchanged) {
		return nil
	}
	return err
}

// Lock makes the transaction conflict with every other that calls it. Whatever changes lakectl's tables or removes history
// needs it: such transactions take no snapshot id, so a tag and the expiry of its snapshot would otherwise both commit.
func (s State) Lock(ctx context.Context) error {
	if s.tx.locked {
		return nil
	}
	has, err := s.sql.Has(ctx, stateTable.Name)
	if err != nil {
		return err
	}
	if has {
		update := "UPDATE " + s.sql.NativeTable(stateTable.Name) + " SET value = '" + uuid.NewString() + "' WHERE name = 'lock'"
		if err := s.sql.NativeExec(ctx, update); err != nil {
			return err
		}
	}
	version, err := s.version(ctx)
	if err != nil {
		return err
	}
	s.tx.locked = true
	if version != "" {
		return nil
	}
	return stateTable.Insert(ctx, s.sql, []any{"version", liveStateVersion}, []any{"lock", ""})
}

// Stamp changes with each snapshot, and with each commit that has taken the [State.Lock]. It costs the same in a lake of any size.
func (s State) Stamp(ctx context.Context) (stamp string, err error) {
	newest := "SELECT snapshot_id, snapshot_time FROM " + s.sql.NativeTable("ducklake_snapshot") + " ORDER BY snapshot_id DESC LIMIT 1"
	if err := s.sql.Get(ctx, "SELECT concat_ws(' ', snapshot_id, snapshot_time) FROM "+s.sql.Native(newest), &stamp); err != nil {
		return "", problem.During("read the newest snapshot", err)
	}
	lock, err := s.Value(ctx, "lock")
	return stamp + lock, err
}

// CheckVersion refuses tables from a newer lakectl, which may protect snapshots or files in ways that this one cannot see.
func (s State) CheckVersion(ctx context.Context) error {
	_, err := s.version(ctx)
	return err
}

func (s State) version(ctx context.Context) (string, error) {
	stored, err := s.Value(ctx, "version")
	if err != nil || slices.Contains([]string{"", liveStateVersion, retiredStateVersion, retentionStateVersion}, stored) {
		return stored, err
	}
	const message = "the lake's lakectl_* tables have version %s, and this lakectl knows up to version %s"
	return "", problem.New(message, stored, retentionStateVersion).Hint("install a newer lakectl")
}

// RetentionTable has the tables' own rules of retention.
const RetentionTable = "lakectl_retention"

// UsesRetention reports whether any table has a rule, or has given up history.
func (s State) UsesRetention(ctx context.Context) (used bool, _ error) {
	uses := "SELECT data_file_id FROM " + s.sql.NativeTable("ducklake_data_file") + " WHERE " + isStandIn
	hasRules, err := s.sql.Has(ctx, RetentionTable)
	if err != nil {
		return false, err
	}
	if hasRules {
		uses += " UNION ALL SELECT snapshot_id FROM " + s.sql.NativeTable(RetentionTable)
	}
	err = s.sql.Get(ctx, "SELECT count(*) > 0 FROM "+s.sql.Native(uses+" LIMIT 1"), &used)
	return used, problem.During("look for tables with a retention of their own", err)
}

// NoteRetention gives a live catalog the version that [State.UsesRetention] calls for.
func (s State) NoteRetention(ctx context.Context) error {
	used, err := s.UsesRetention(ctx)
	if err != nil {
		return err
	}
	if used {
		return s.SetValue(ctx, "version", retentionStateVersion)
	}
	return s.SetValue(ctx, "version", liveStateVersion)
}

// Value returns a named value, or "".
func (s State) Value(ctx context.Context, name string) (string, error) {
	query := "SELECT value FROM lakectl_state WHERE name = " + engine.Literal(name)
	values, err := backend.CollectLazy(ctx, s.sql, stateTable, query, func(value *string) []any { return []any{value} })
	if err != nil || len(values) == 0 {
		return "", err
	}
	return values[0], nil
}

// SetValue stores a named value.
func (s State) SetValue(ctx context.Context, name, value string) error {
	if err := s.Lock(ctx); err != nil {
		return err
	}
	if _, err := stateTable.Delete(ctx, s.sql, "name = "+engine.Literal(name)); err != nil {
		return err
	}
	return stateTable.Insert(ctx, s.sql, []any{name, value})
}

// RunTable is the log of maintenance runs, by which a catalog shows that it owns its data path.
const RunTable = "lakectl_run"

// HasRun reports whether the log holds a run.
func (s State) HasRun(ctx context.Context, id string) (bool, error) {
	query := "SELECT run_id FROM " + RunTable + " WHERE run_id = " + engine.Literal(id)
	found, err := backend.CollectLazy(ctx, s.sql, backend.LazyTable{Name: RunTable}, query, func(id *string) []any { return []any{id} })
	return len(found) > 0, problem.During("read "+RunTable, err)
}
