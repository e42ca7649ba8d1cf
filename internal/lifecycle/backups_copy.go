package lifecycle

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
)

// workingCopy is a dump that stays between backups, so that the next has only the changes to write.
// It lies in the engine's temporary folder, and so goes when the lake is closed.
type workingCopy struct {
	*dump
	format  string
	created time.Time
	// firstSize is that of the file when it was new.
	firstSize int64
}

// isFit is false once the file has much unused room. Deleted rows stay in that room, so no copy is used for longer than a day.
func (w *workingCopy) isFit(dir, format string) bool {
	const slack = 16 << 20
	if w == nil || w.dir != dir || w.format != format || time.Since(w.created) > units.Day {
		return false
	}
	info, err := os.Stat(w.path())
	return err == nil && info.Size() <= 2*w.firstSize+slack
}

// copyCatalog is [takeDump] into the working copy.
func (b *Backups) copyCatalog(ctx context.Context, s *session.Session, inspect func(*catalog.Tx) error) (*dump, error) {
	dir, format := filepath.Join(s.Engine.TempDir(), "backup"), s.Catalog.Settings.Version
	w := b.copy
	b.copy = nil // A failure may leave it in any state.
	if w.isFit(dir, format) {
		err := s.Catalog.DumpAgain(ctx, w.path(), func(tx *catalog.Tx) error {
			if err := tx.State().CheckVersion(ctx); err != nil {
				return err
			}
			return inspect(tx)
		})
		if err != nil {
			return nil, err
		}
		b.copy = w
		return w.dump, nil
	}
	w = &workingCopy{dump: &dump{dir: dir}, format: format, created: time.Now()}
	w.remove()
	err := os.MkdirAll(dir, 0o700)
	if err != nil {
		return nil, err
	}
	if w.config, err = s.Dump(ctx, dir, inspect); err != nil {
		return nil, err
	}
	info, err := os.Stat(w.path())
	if err != nil {
		return nil, err
	}
	w.firstSize = info.Size()
	b.copy = w
	return w.dump, nil
}
