package state

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
)

var retentionRules = backend.LazyTable{
	Name: catalog.RetentionTable,
	Definition: `kind VARCHAR NOT NULL, pattern VARCHAR NOT NULL, table_id BIGINT, period BIGINT NOT NULL,
	column_name VARCHAR NOT NULL, at_least BIGINT NOT NULL, snapshot_id BIGINT NOT NULL`,
}

// RuleKind is what a [Rule] limits.
type RuleKind string

// The kinds.
const (
	HistoryRule RuleKind = "history"
	RowsRule    RuleKind = "rows"
)

// Rule says for how long tables keep their history or their rows.
type Rule struct {
	Kind RuleKind
	// Pattern is the name or the glob by which it was set.
	Pattern string
	// Table is NULL for a glob, which holds for every table of such a name that has no rule of its own.
	Table  catalog.Optional
	Period time.Duration
	// Column gives the age of a row.
	Column string
	// AtLeast means that the lake's retention holds where that is longer.
	AtLeast bool
	// Snapshot was the newest when it was set.
	Snapshot int64
}

// Rules returns them all, oldest first.
func Rules(ctx context.Context, tx *catalog.Tx) ([]Rule, error) {
	return collect(ctx, tx, retentionRules, `
		SELECT kind, pattern, table_id, period * 1000, column_name, at_least::BOOLEAN, snapshot_id
		FROM lakectl_retention ORDER BY snapshot_id, pattern, table_id, kind`,
		func(r *Rule) []any {
			return []any{&r.Kind, &r.Pattern, &r.Table, &r.Period, &r.Column, &r.AtLeast, &r.Snapshot}
		})
}

// PutRules replaces them all.
func PutRules(ctx context.Context, tx *catalog.Tx, rules []Rule) error {
	if _, err := remove(ctx, tx, retentionRules, "true"); err != nil {
		return err
	}
	rows := make([][]any, len(rules))
	for i, r := range rules {
		rows[i] = []any{string(r.Kind), r.Pattern, r.Table, r.Period.Microseconds(), r.Column, r.AtLeast, r.Snapshot}
	}
	if err := insert(ctx, tx, retentionRules, rows...); err != nil {
		return err
	}
	if err := tx.State().NoteRetention(ctx); err != nil {
		return err
	}
	return Protect(ctx, tx)
}
