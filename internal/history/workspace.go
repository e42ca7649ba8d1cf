package history

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// workspace holds what one operation reads and stages. Its tables spill to disk, so their size is not bounded by memory.
type workspace struct {
	lake    *ducklake.Lake
	session *session.Session
	conn    *engine.Conn
	files   *datafile.Files
	history *definition.History
	// latest is the snapshot that the operation is planned on.
	latest int64
	// horizons has what tables have given up of the lake's history. retained is that history, once a blame has read it.
	horizons map[int64]catalog.Horizon
	retained catalog.History
	staged   []string
}

func newWorkspace(ctx context.Context, lake *ducklake.Lake) (*workspace, error) {
	s := session.Of(lake)
	w := &workspace{lake: lake, session: s, conn: s.Conn(), files: datafile.New(s.Conn(), s.Storage)}
	if err := s.Catalog.Reload(ctx); err != nil {
		return nil, err
	}
	if err := s.CheckDataPath(ctx, false); err != nil {
		return nil, err
	}
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return err
		}
		w.latest = latest.ID
		if w.horizons, err = tx.Snapshots().Horizons(ctx); err != nil {
			return err
		}
		w.history, err = definition.Load(ctx, tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, guard.DistrustStatistics(ctx, s)
}

// newWorkspaceAt is [newWorkspace] for work on snapshots that must be retained.
func newWorkspaceAt(ctx context.Context, lake *ducklake.Lake, snapshots ...int64) (*workspace, error) {
	for _, id := range snapshots {
		if _, err := lake.Resolve(ctx, fmt.Sprint(id)); err != nil {
			return nil, err
		}
	}
	return newWorkspace(ctx, lake)
}

func (w *workspace) close() {
	w.files.Close()
	w.dropStaged()
}

// dropStaged frees all that has been read so far.
func (w *workspace) dropStaged() {
	w.files.Reset()
	for _, name := range w.staged {
		_ = w.conn.Exec(context.Background(), "DROP TABLE IF EXISTS "+inMemory+name) // They go with the engine in any case.
	}
	w.staged = nil
}

var stagedTables atomic.Int64

// inMemory goes before the name of a staged table. Every connection can see it there.
const inMemory = "memory.main."

// newName names a table that goes when the workspace is closed.
func (w *workspace) newName() string {
	name := fmt.Sprint("lakectl_history_", stagedTables.Add(1))
	w.staged = append(w.staged, name)
	return name
}

// create makes an empty table.
func (w *workspace) create(ctx context.Context, columns string) (string, error) {
	table := inMemory + w.newName()
	return table, w.conn.Exec(ctx, "CREATE TABLE "+table+" ("+columns+")")
}

// stage keeps a query's result.
func (w *workspace) stage(ctx context.Context, conn *engine.Conn, query string) (string, error) {
	table := inMemory + w.newName()
	return table, conn.Exec(ctx, "CREATE TABLE "+table+" AS "+query)
}

// stageScan is [workspace.stage] for a query on the rows of [workspace.rowsWhile].
func (w *workspace) stageScan(ctx context.Context, query string) (table string, err error) {
	err = guard.JoinAsWritten(ctx, w.session.Engine, func() error {
		table, err = w.stage(ctx, w.conn, query)
		return err
	})
	return table, err
}

// stageUnordered is [workspace.stageScan] for rows whose order does not matter. To keep that, DuckDB would hold them in memory.
func (w *workspace) stageUnordered(ctx context.Context, query string) (table string, err error) {
	err = w.conn.Unordered(ctx, func() error {
		table, err = w.stageScan(ctx, query)
		return err
	})
	return table, err
}

// versions returns the versions of all tables, oldest first.
func (w *workspace) versions() []catalog.Table { return w.history.AllVersions() }

func (w *workspace) tablesAt(snapshot int64) []definition.Table {
	var tables []definition.Table
	for _, version := range w.versions() {
		if version.Covers(snapshot) {
			table, _ := w.history.At(version.ID, snapshot)
			tables = append(tables, table)
		}
	}
	return tables
}

// each joins what spell makes of every column.
func each[Column any](columns []Column, spell func(Column) string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = spell(column)
	}
	return strings.Join(parts, ", ")
}

// byName is a column as the lake calls it, where [datafile.Name] is as staged tables do.
func byName(column catalog.Column) string { return engine.Ident(column.Name) }

// atVersion follows a table's name, to read it as it was.
func atVersion(snapshot int64) string { return fmt.Sprintf(" AT (VERSION => %d)", snapshot) }
