package ducklake

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// guardInlining sends a statement's rows to Parquet if the catalog would garble them.
func (r *scriptRun) guardInlining(ctx context.Context, s sqltext.Statement) error {
	lake := session.Of(r.lake)
	name, _ := target(s)
	if lake.Catalog.Location.InlinesAsDuckDB() || lake.Catalog.Opaque() {
		return nil
	}
	types, known := r.columnTypes[name]
	var err error
	switch s.Verb() {
	case "INSERT", "UPDATE", "MERGE", "COPY":
		if known {
			break
		}
		types, err = engine.Column[string](ctx, r.conn,
			"SELECT data_type FROM duckdb_columns() WHERE database_name = '"+catalog.LakeName+"' AND lower(table_name) = "+engine.Literal(name))
		r.columnTypes[name] = types
	case "CREATE":
		clear(r.columnTypes)
		as := slices.IndexFunc(s.Tokens, func(t sqltext.Token) bool { return t.Depth == 0 && t.Is("AS") })
		if as < 0 || !s.At(afterCreate(s)).Is("TABLE") {
			return nil
		}
		columns, _ := resultset.Describe(ctx, r.conn, "FROM ("+s.Text[s.At(as).End:]+"\n)") // The statement itself will say what is wrong.
		types = make([]string, len(columns))
		for i, column := range columns {
			types[i] = column.Type
		}
	default:
		clear(r.columnTypes)
		return nil
	}
	if err != nil {
		return err
	}
	return lake.GuardInlining(ctx, r.conn, name, types)
}
