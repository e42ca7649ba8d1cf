package usersql

import (
	"context"
	"database/sql"

	"github.com/lakectl/lakectl/internal/engine"
)

// setting is one of DuckDB's that all connections share, lakectl's own included.
type setting struct {
	name  string
	value sql.NullString
}

// sharedSettings returns the present values of those that a script may change.
func sharedSettings(ctx context.Context, conn *engine.Conn, sc *script) ([]setting, error) {
	var words []string
	for _, statement := range sc.statements {
		if !statement.At(0).Is("SET", "RESET", "PRAGMA") {
			continue
		}
		for i := 1; i <= 2; i++ { // The name may follow GLOBAL.
			words = append(words, engine.FoldName(statement.At(i).Text))
		}
	}
	if len(words) == 0 {
		return nil, nil
	}
	query := "SELECT name, value FROM duckdb_settings() WHERE scope = 'GLOBAL' AND lower(name) IN (" + engine.Literals(words) + ")"
	return engine.Collect(ctx, conn, query, func(s *setting) []any { return []any{&s.name, &s.value} })
}

// restoreSettings keeps a script's choices, such as a default order, from the work that follows it.
// It uses a new connection, which has none of the script's own settings.
func restoreSettings(e *engine.Engine, settings []setting) {
	ctx := context.Background()
	for _, s := range settings {
		statement := "RESET GLOBAL " + s.name
		if s.value.Valid {
			statement = "SET GLOBAL " + s.name + " = " + engine.Literal(s.value.String)

		}
		_ = e.Exec(ctx, statement) // Some cannot be taken back, such as enable_external_access.
	}
}
