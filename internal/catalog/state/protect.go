package state

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

// foreignFiles is set while the last look at the data path found Parquet files that are not the lake's.
const foreignFiles = "foreign_files"

// NeedsProtection reports whether the extension's own expiry or cleanup could
// take what lakectl must keep: a tagged snapshot, a held file, a table's own history, or a file that is not the lake's.
func NeedsProtection(ctx context.Context, tx *catalog.Tx) (bool, error) {
	allTags, err := Tags(ctx, tx)
	if err != nil {
		return false, err
	}
	allHolds, err := Holds(ctx, tx)
	if err != nil {
		return false, err
	}
	if len(allTags)+len(allHolds) > 0 {
		now, err := tx.Now(ctx)
		tagged := slices.ContainsFunc(allTags, func(t Tag) bool { return !t.Lapsed(now) })
		held := slices.ContainsFunc(allHolds, func(h Hold) bool { return !h.Lapsed(now) })
		if err != nil || tagged || held {
			return true, err
		}
	}
	if rules, err := Rules(ctx, tx); err != nil || len(rules) > 0 {
		return true, err
	}
	if found, err := HasForeignFiles(ctx, tx); err != nil || found {
		return true, err
	}
	return tx.Files().AnyExternal(ctx)
}

// Protect suspends the extension's expiry and cleanup if the lake [NeedsProtection], and otherwise
// resumes them. Whatever may change the answer calls it. It takes the lock if there is something to change.
func Protect(ctx context.Context, tx *catalog.Tx) error {
	needed, err := NeedsProtection(ctx, tx)
	if err != nil {
		return err
	}
	whole, begun, err := tx.Options().Suspension(ctx)
	settled := (needed && whole) || (!needed && !begun)
	if err != nil || settled {
		return err
	}
	if err := tx.State().Lock(ctx); err != nil {
		return err
	}
	if needed {
		return tx.Options().Suspend(ctx)
	}
	return tx.Options().Resume(ctx)
}

// HasForeignFiles returns what [SetForeignFiles] was last told.
func HasForeignFiles(ctx context.Context, tx *catalog.Tx) (bool, error) {
	value, err := tx.State().Value(ctx, foreignFiles)
	return value != "", err
}

// SetForeignFiles records whether the data path has Parquet files of others,
// which the extension would delete as orphans.
func SetForeignFiles(ctx context.Context, tx *catalog.Tx, found bool) error {
	value := ""
	if found {
		value = "found"
	}
	if err := tx.State().SetValue(ctx, foreignFiles, value); err != nil {
		return err
	}
	return Protect(ctx, tx)
}
