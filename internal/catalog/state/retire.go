package state

import (
	"context"
	"strconv"

	"github.com/lakectl/lakectl/internal/catalog"
)

// Retire is [catalog.Tx.Retire], and gives the state a version that an older lakectl refuses to copy:
// it would not know to take out the row that blocks commits. The caller holds [Lock].
func Retire(ctx context.Context, tx *catalog.Tx, reason catalog.Retirement, successor string) error {
	if err := tx.Retire(ctx, reason, successor); err != nil {
		return err
	}
	return SetValue(ctx, tx, "version", strconv.Itoa(retiredVersion))
}

// Revive undoes [Retire].
func Revive(ctx context.Context, tx *catalog.Tx) error {
	if err := Lock(ctx, tx); err != nil {
		return err
	}
	if err := tx.Revive(ctx); err != nil {
		return err
	}
	return SetValue(ctx, tx, "version", strconv.Itoa(version))
}
