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
	if lake.Catalog.Location.Kind == catalog.DuckDB || prepares(s) {
		return nil
	}
	var types []string
	var err error
	switch s.Verb() {
	case "INSERT", "UPDATE", "MERGE", "COPY":
		types, err = engine.Column[string](ctx, r.conn,
			"SELECT data_type FROM duckdb_columns() WHERE database_name = '"+catalog.LakeName+"' AND lower(table_name) = "+engine.Literal(name))
	case "CREATE":
		as := slices.IndexFunc(s.Tokens, func(t sqltext.Token) bool { return t.Depth == 0 && t.Is("AS") })
		if as < 0 || !s.At(afterCreate(s)).Is("TABLE") {
			return nil
		}
		columns, _ := resultset.Describe(ctx, r.conn, "FROM ("+s.Text[s.At(as).End:]+"\n)") // The statement itself will say what is wrong.
		for _, column := range columns {
			types = append(types, column.Type)
		}
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return lake.GuardInlining(ctx, r.conn, name, types)
}
