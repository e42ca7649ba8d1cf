package catalog

import (
	"context"
	"errors"

	"github.com/lakectl/lakectl/internal/problem"
)

// Retirement is why a catalog must not be written to. The zero value is a live catalog.
type Retirement string

// The reasons.
const (
	Backup     Retirement = "backup"
	Superseded Retirement = "superseded"
	Published  Retirement = "published"
)

// ErrReadOnly means that a catalog can be opened only for reading.
var ErrReadOnly = errors.New("the catalog is read-only")

// These stand in ducklake_metadata, where every attach reads them and other clients' users can see them.
const (
	retiredKey     = "lakectl_retired"
	successorKey   = "lakectl_successor"
	formerGraceKey = "lakectl_former_" + graceKey
	graceKey       = "delete_older_than"
)

// Retired says whether the catalog is live.
func (s Settings) Retired() Retirement {
	reason, _ := s.Option(retiredKey)
	return Retirement(reason)
}

// CheckLive refuses a retired catalog.
func (c *Catalog) CheckLive() error {
	const restore = "to make a working lake of it, run `lakectl migrate catalog --to LOCATION` on it"
	switch reason := c.Settings.Retired(); reason {
	case "":
		return nil
	case Superseded:
		successor, _ := c.Settings.Option(successorKey)
		return problem.New("the catalog %s is superseded: the lake has moved to %s", c.Location, successor).
			Hint("name that one with --catalog, or in lakectl.toml").Because(ErrReadOnly)
	case Published:
		return problem.New("%s is a published copy, which is only read", c.Location).Hint(restore).Because(ErrReadOnly)
	default:
		return problem.New("%s is a %s, which is only read", c.Location, reason).Hint(restore).Because(ErrReadOnly)
	}
}

// Retire marks a live catalog. Other clients know nothing of the mark, so it
// also gets a grace period under which their CHECKPOINT deletes no file.
func (tx *Tx) Retire(ctx context.Context, reason Retirement, successor string) error {
	err := tx.Exec(ctx, "UPDATE ducklake_metadata SET key = '"+formerGraceKey+"' WHERE key = '"+graceKey+"' AND scope IS NULL")
	for _, option := range []Option{{Key: retiredKey, Value: string(reason)}, {Key: successorKey, Value: successor}, {Key: graceKey, Value: "100 years"}} {
		if err == nil && option.Value != "" {
			err = tx.SetOption(ctx, option)
		}
	}
	return err
}

// Revive undoes [Tx.Retire]. It leaves a live catalog as it is.
func (tx *Tx) Revive(ctx context.Context) error {
	marks, err := tx.Affected(ctx, "DELETE FROM ducklake_metadata WHERE key IN ('"+retiredKey+"', '"+successorKey+"')")
	if err != nil || marks == 0 {
		return err
	}
	if err := tx.UnsetOption(ctx, Option{Key: graceKey}); err != nil {
		return err
	}
	return tx.Exec(ctx, "UPDATE ducklake_metadata SET key = '"+graceKey+"' WHERE key = '"+formerGraceKey+"'")
}
