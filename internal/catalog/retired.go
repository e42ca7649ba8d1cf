package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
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
	formerGraceKey = "lakectl_former_" + GraceKey
)

// Retired says whether the catalog is live.
func (s Settings) Retired() Retirement {
	reason, _ := s.Option(retiredKey)
	return Retirement(reason)
}

// CheckLive refuses a retired catalog.
func (c *Catalog) CheckLive() error { return c.Settings.checkLive(c.Location) }

func (s Settings) checkLive(location Location) error {
	const restore = "to make a working lake of it, run %s on it"
	switch reason := s.Retired(); reason {
	case "":
		return nil
	case Superseded:
		successor, _ := s.Option(successorKey)
		return problem.New("the catalog %s is superseded: the lake has moved to %s", location, successor).
			Hint("name that one with %s, or in lakectl.toml", remedy.Catalog).Because(ErrReadOnly)
	case Published:
		return problem.New("%s is a published copy, which is only read", location).Hint(restore, remedy.MoveCatalog).Because(ErrReadOnly)
	default:
		return problem.New("%s is a %s, which is only read", location, reason).Hint(restore, remedy.MoveCatalog).Because(ErrReadOnly)
	}
}

// Retire makes a live catalog read-only. Other clients know nothing of that, so it also gets a grace
// period under which their CHECKPOINT deletes no file, and a row on which their commits fail.
func (l Lake) Retire(ctx context.Context, reason Retirement, successor string) error {
	if err := l.tx.State().SetValue(ctx, "version", retiredStateVersion); err != nil {
		return err
	}
	if err := l.tx.Options().rename(ctx, GraceKey, formerGraceKey); err != nil {
		return err
	}
	options := []Option{{Key: retiredKey, Value: string(reason)}, {Key: GraceKey, Value: "100 years"}}
	if successor != "" {
		options = append(options, Option{Key: successorKey, Value: successor})
	}
	for _, option := range options {
		if err := l.tx.Options().Set(ctx, option); err != nil {
			return err
		}
	}
	if reason == Superseded && l.sql.Location().RenamesUnderClients() {
		if err := l.sql.RenameTable(ctx, queueTable, hiddenQueueTable); err != nil {
			return err
		}
	}
	return l.blockCommits(ctx, reason)
}

const blockingIndex = "lakectl_takes_no_commit"

// blockCommits takes the next snapshot's place in the log of changes, whose primary key every commit
// needs. The extension then reads the row, to see what it conflicts with, and shows its text as an unknown change.
func (l Lake) blockCommits(ctx context.Context, reason Retirement) error {
	latest, err := l.tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	if l.sql.Location().CommitsEachStatement() { // so the first must fail: the snapshot's own row
		index := fmt.Sprintf("CREATE UNIQUE INDEX %s ON ducklake_snapshot (least(snapshot_id, %d))", blockingIndex, latest.ID)
		if err := l.sql.Exec(ctx, index); err != nil {
			return err
		}
	}
	notice := fmt.Sprintf("(lakectl has marked this catalog as %s - it takes no commit):0", reason)
	return l.sql.InsertRows(ctx, backend.NewRows("ducklake_snapshot_changes", "snapshot_id", "changes_made").Add(latest.ID+1, notice))
}

// Revive undoes [Lake.Retire]. It leaves a live catalog as it is.
func (l Lake) Revive(ctx context.Context) error {
	if err := l.tx.State().NoteRetention(ctx); err != nil {
		return err
	}
	removed, err := l.sql.Delete(ctx, "ducklake_metadata", "key IN ("+engine.Literals([]string{retiredKey, successorKey})+")")
	if err != nil || removed == 0 {
		return err
	}
	if err := l.unblockCommits(ctx); err != nil {
		return err
	}
	hidden, err := l.sql.Has(ctx, hiddenQueueTable)
	if err != nil {
		return err
	}
	if hidden {
		if err := l.sql.RenameTable(ctx, hiddenQueueTable, queueTable); err != nil {
			return err
		}
	}
	if err := l.tx.Options().Unset(ctx, Option{Key: GraceKey}); err != nil {
		return err
	}
	return l.tx.Options().rename(ctx, formerGraceKey, GraceKey)
}

func (l Lake) unblockCommits(ctx context.Context) error {
	latest, err := l.tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	if l.sql.Location().CommitsEachStatement() {
		if err := l.sql.Exec(ctx, "DROP INDEX IF EXISTS "+blockingIndex); err != nil {
			return err
		}
	}
	return l.sql.DeleteByID(ctx, "ducklake_snapshot_changes", "snapshot_id", []int64{latest.ID + 1})
}
