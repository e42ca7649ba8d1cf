package state

import (
	"context"
	"encoding/json"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// MoveCommand stands in the run log for the copy that made this catalog. It is no maintenance.
const MoveCommand = "migrate catalog"

// CopiedFrom starts the summary of such a run, and the source's location follows.
const CopiedFrom = "copied from "

const lastMove = "last_move"

// LastMove returns the id of the run that made this catalog as a copy of another, or "".
func LastMove(ctx context.Context, tx *catalog.Tx) (string, error) {
	return tx.State().Value(ctx, lastMove)
}

// SetLastMove keeps that id, which the run log would prune.
func SetLastMove(ctx context.Context, tx *catalog.Tx, run string) error {
	return tx.State().SetValue(ctx, lastMove, run)
}

// ForgetLeases is for a copied catalog, on which no run is at work.
func ForgetLeases(ctx context.Context, tx *catalog.Tx) error {
	_, err := remove(ctx, tx, leases, "true")
	return err
}

// HeldCounts returns the number of files of each hold, by its id.
func HeldCounts(ctx context.Context, tx *catalog.Tx) (map[string]int64, error) {
	type count struct {
		id    string
		files int64
	}
	all, err := collect(ctx, tx, heldFiles, "SELECT hold_id, count(*) FROM lakectl_hold_file GROUP BY hold_id",
		func(c *count) []any { return []any{&c.id, &c.files} })
	counts := make(map[string]int64, len(all))
	for _, c := range all {
		counts[c.id] = c.files
	}
	return counts, err
}

// AllHeldPaths returns every path that a hold names.
func AllHeldPaths(ctx context.Context, tx *catalog.Tx) ([]string, error) {
	return collect(ctx, tx, heldFiles, "SELECT DISTINCT path FROM lakectl_hold_file", func(path *string) []any { return []any{path} })
}

// ExtendHolds has each hold on an old path hold the new one too. moves is a table of old and new.
// The caller has seen, under the lock, that no maintenance is running.
func ExtendHolds(ctx context.Context, tx *catalog.Tx, moves string) error {
	if has, err := backend.Of(tx).Has(ctx, heldFiles.Name); !has || err != nil {
		return err
	}
	query := "SELECT hold_id, new FROM lakectl_hold_file JOIN " + engine.Ident(moves) + " ON path = old EXCEPT FROM lakectl_hold_file"
	if err := backend.Of(tx).InsertFrom(ctx, heldFiles.Name, heldFiles.Columns(), query); err != nil {
		return err
	}
	if has, err := backend.Of(tx).Has(ctx, backupFiles.Name); !has || err != nil {
		return err
	}
	query = "SELECT hold_id, new, named_from, named_until FROM lakectl_backup_file JOIN " + engine.Ident(moves) +
		" ON path = old EXCEPT FROM lakectl_backup_file"
	return backend.Of(tx).InsertFrom(ctx, backupFiles.Name, backupFiles.Columns(), query)
}

const formerDataPaths = "former_data_paths"

// FormerDataPaths returns where the lake's files were before each relocation, the latest first.
func FormerDataPaths(ctx context.Context, tx *catalog.Tx) (paths []string, err error) {
	text, err := tx.State().Value(ctx, formerDataPaths)
	if err != nil || text == "" {
		return nil, err
	}
	err = json.Unmarshal([]byte(text), &paths)
	return paths, err
}

// AddFormerDataPath records one.
func AddFormerDataPath(ctx context.Context, tx *catalog.Tx, path string) error {
	paths, err := FormerDataPaths(ctx, tx)
	if err != nil {
		return err
	}
	text, err := json.Marshal(append([]string{path}, paths...))
	if err != nil {
		return err
	}
	return tx.State().SetValue(ctx, formerDataPaths, string(text))
}
