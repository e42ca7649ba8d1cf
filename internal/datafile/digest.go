package datafile

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// Digest is a SQL aggregate over a relation's rows that ignores their order and
// changes with any value, row id or inserting snapshot. It gives text.
func Digest(columns []catalog.Column) string { return DigestOfHashes(RowHash(columns)) }

// DigestOfHashes is [Digest] for rows that bring their [RowHash].
func DigestOfHashes(hash string) string {
	return "count(*) || ':' || (coalesce(sum(" + hash + "), 0) & 18446744073709551615::HUGEINT)"
}

// RowHash is SQL for what one row adds to a [Digest].
func RowHash(columns []catalog.Column) string {
	values := []string{RowID, Inserted}
	for _, column := range columns {
		values = append(values, engine.Exact(Name(column), column.SQLType()))
	}
	return engine.RowHash(values...)
}

// Digesting returns from as a FROM item that digests its rows as they pass, so
// that they need not be read twice. digest gives the [Digest] of those that have
// passed since it was last called. Only one such item may be in use at a time.
func (f *Files) Digesting(columns []catalog.Column, from string) (item string, digest func() string, err error) {
	if f.tally == nil {
		if f.tally, err = newTally(f); err != nil {
			return "", nil, err
		}
	}
	f.tally.take()
	return fmt.Sprintf("(FROM %s WHERE %s(%s))", from, f.tally.name, RowHash(columns)), f.tally.take, nil
}

// tally is a SQL function that adds up its arguments and returns true.
type tally struct {
	name      string
	config    duckdb.ScalarFuncConfig
	rows, sum atomic.Uint64
}

var tallies atomic.Int64

func newTally(f *Files) (*tally, error) {
	hash, err := duckdb.NewTypeInfo(duckdb.TYPE_UBIGINT)
	if err != nil {
		return nil, err
	}
	boolean, err := duckdb.NewTypeInfo(duckdb.TYPE_BOOLEAN)
	if err != nil {
		return nil, err
	}
	t := &tally{
		name:   fmt.Sprint("lakectl_tally_", tallies.Add(1)),
		config: duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{hash}, ResultTypeInfo: boolean, Volatile: true},
	}
	if err := duckdb.RegisterScalarUDF(f.conn.Raw(), t.name, t); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *tally) take() string { return fmt.Sprint(t.rows.Swap(0), ":", t.sum.Swap(0)) }

func (t *tally) Config() duckdb.ScalarFuncConfig { return t.config }

func (t *tally) Executor() duckdb.ScalarFuncExecutor {
	// Without a binder, the driver's threads race to store the context.
	bind := func(ctx context.Context, _ []duckdb.ScalarUDFArg) (context.Context, error) {
		return context.WithoutCancel(ctx), nil
	}
	return duckdb.ScalarFuncExecutor{ScalarBinder: bind, ChunkContextExecutor: t.add}
}

func (t *tally) add(_ context.Context, chunk *duckdb.ChunkIteratorState) error {
	var rows, sum uint64
	for row, err := range chunk.Rows() {
		if err != nil {
			return err
		}
		if err := row.SetResult(true); err != nil {
			return err
		}
		hash, _ := (*row.GetValuePtr(0)).(uint64)
		rows++
		sum += hash
	}
	t.rows.Add(rows)
	t.sum.Add(sum)
	return nil
}
