package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// Set stores an option as given. The caller validates it.
func (o Options) Set(ctx context.Context, option Option) error {
	stored, err := engine.Column[string](ctx, o.sql.Conn, "SELECT value FROM ducklake_metadata WHERE "+option.row())
	if err != nil || slices.Equal(stored, []string{option.Value}) {
		return err
	}
	if err := o.Unset(ctx, option); err != nil {
		return err
	}
	scope := NullIfEmpty(string(option.Scope))
	scopeID := Optional{V: option.ScopeID, Valid: scope.Valid}
	rows := backend.NewRows("ducklake_metadata", "key", "value", "scope", "scope_id")
	return o.sql.InsertRows(ctx, rows.Add(option.Key, option.Value, scope, scopeID))
}

// Unset removes an option from its scope.
func (o Options) Unset(ctx context.Context, option Option) error {
	_, err := o.sql.Delete(ctx, "ducklake_metadata", option.row())
	return err
}

// SetDataPath points the lake at another folder. It moves no file.
func (o Options) SetDataPath(ctx context.Context, path string) error {
	return o.Set(ctx, Option{Key: dataPathKey, Value: path})
}

// rename gives a lake-wide option another key.
func (o Options) rename(ctx context.Context, from, to string) error {
	return o.sql.Update(ctx, backend.Update{
		Table: "ducklake_metadata",
		Set:   map[string]string{"key": engine.Literal(to)},
		Where: Option{Key: from}.row(),
	})
}

// row is a condition on the option's key and scope.
func (option Option) row() string {
	scope := "scope IS NULL"
	if option.Scope != LakeScope {
		scope = fmt.Sprintf("scope = %s AND scope_id = %d", engine.Literal(string(option.Scope)), option.ScopeID)
	}
	return "key = " + engine.Literal(option.Key) + " AND " + scope
}
