package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/iceberg/translate"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// update is one attempt to bring a table up to date.
type update struct {
	*table
	lake                 *session.Session
	view                 int64
	revisit, lastAttempt bool

	history history
	newest  int64
	reading *translate.Reading
	warned  bool
}

// run has the hold before it reads the catalog, and checks it after it has written. So whoever
// ends the hold, as an erasure does, knows that nothing which was read earlier stays in the folder.
func (u *update) run(ctx context.Context) error {
	if err := reload(ctx, u.lake); err != nil {
		return err
	}
	if err := u.repeatRefusal(ctx); err != nil {
		return err
	}
	if err := u.ensureFolder(ctx); err != nil {
		return err
	}
	err := u.bringUpToDate(ctx)
	if isRefusal(err) {
		u.refused = u.history
	}
	if isRefusal(err) && len(u.folder.versions) == 0 {
		return cmp.Or(u.discard(ctx, u.lake), err)
	}
	if u.reading == nil && err == nil {
		return nil
	}
	return cmp.Or(u.ensureHeld(ctx), err)
}

// repeatRefusal spares the work on a table that was refused, and has had no commit since.
func (u *update) repeatRefusal(ctx context.Context) error {
	if u.refusal == nil {
		return nil
	}
	return u.lake.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		now, _, err := readHistory(ctx, tx, u.id, u.server.options.History)
		if err == nil && now.equal(u.refused) {
			return u.refusal
		}
		return err
	})
}

// ensureHeld discards a folder whose hold has ended.
func (u *update) ensureHeld(ctx context.Context) error {
	held, err := u.folder.isHeld(ctx, u.lake)
	if err != nil || held {
		return err
	}
	u.translation = nil // An erasure may have changed its files in ways that it would not notice.
	return cmp.Or(u.discard(ctx, u.lake), error(errHoldEnded))
}

func (u *update) ensureFolder(ctx context.Context) (err error) {
	if u.folder != nil {
		if err := u.ensureHeld(ctx); !errors.Is(err, errHoldEnded) {
			return err
		}
	}
	if u.translation == nil {
		u.translation = translate.New(u.id, translate.Rules{InPlace: true, AsStored: !u.server.options.AllowCopies})
	}
	u.folder, err = newFolder(ctx, u.lake, u.id, u.server.options.ScanTime)
	return err
}

func (u *update) bringUpToDate(ctx context.Context) error {
	defer func() {
		if u.reading != nil {
			u.reading.Close(ctx)
		}
	}()
	if err := u.lake.Catalog.Read(ctx, func(tx *catalog.Tx) error { return u.read(ctx, tx) }); err != nil {
		return err
	}
	if u.reading != nil {
		return u.writeVersion(ctx)
	}
	err := u.folder.renew(ctx, u.lake)
	u.publish(u.current)
	return err
}

// read leaves the files alone if the table has had no commit.
func (u *update) read(ctx context.Context, tx *catalog.Tx) (err error) {
	if u.history, u.newest, err = readHistory(ctx, tx, u.id, u.server.options.History); err != nil {
		return err
	}
	if u.current != nil && u.history.equal(u.folder.history) && !u.revisit {
		return nil
	}
	u.reading, err = u.translation.Read(ctx, u.lake, tx, u.history.points[0].ID, u.newest)
	return err
}

// revisitTime is how long readers are kept waiting at once while old snapshots are translated again.
const revisitTime = 200 * time.Millisecond

// writeVersion publishes the table as it was read.
func (u *update) writeVersion(ctx context.Context) error {
	if u.reading.HasEncryptedFiles() {
		return problem.New("its files are encrypted").Hint(decryptHint).Kind(translate.ErrInexpressible)
	}
	f := u.folder
	f.untidy = true
	if err := f.adopt(u.reading); err != nil {
		return err
	}
	snapshots, err := u.translateHistory(ctx)
	if err != nil {
		return err
	}
	if err := f.holdFiles(ctx, u.lake); err != nil {
		return err
	}
	if err := f.renew(ctx, u.lake); err != nil {
		return err
	}
	v, err := f.writeVersion(ctx, u.lake.Storage, u.history, snapshots, u.current)
	if err != nil {
		return err
	}
	f.history, f.snapshots = u.history, snapshots
	u.publish(v)
	return nil
}

// translateHistory takes the current snapshot first, which may have the table refused. It keeps the earlier ones that it has.
func (u *update) translateHistory(ctx context.Context) (map[int64]*snapshot, error) {
	points := u.history.points
	last := points[len(points)-1]
	current, err := u.translate(ctx, last.Point, u.newest)
	if err != nil {
		return nil, err
	}
	snapshots := map[int64]*snapshot{last.ID: current}
	deadline := time.Now().Add(revisitTime)
	for _, point := range points[:len(points)-1] {
		known := u.folder.snapshots[point.ID]
		isKnown := known != nil && known.time.Equal(point.Time)
		again := isKnown && u.revisit && u.isDue(known) && time.Now().Before(deadline)
		if isKnown && !again {
			snapshots[point.ID] = known
			continue
		}
		if snapshots[point.ID], err = u.translatePast(ctx, point.Point); err != nil {
			return nil, err
		}
	}
	return snapshots, nil
}

// isDue reports whether a snapshot may name files that maintenance has replaced. Those
// are held, so there is no haste, but cleanup gets them only once the snapshot is translated again.
func (t *table) isDue(s *snapshot) bool {
	return s.view < t.checked && time.Since(s.translated) > t.server.options.ScanTime
}

// translatePast leaves out a snapshot that cannot be shown, so that the others can.
func (u *update) translatePast(ctx context.Context, point catalog.Point) (*snapshot, error) {
	s, err := u.translate(ctx, point, point.ID)
	isLost := u.lastAttempt && (failure.Of(err) == failure.NotFound || errors.Is(err, footer.ErrDamaged))
	if !isRefusal(err) && !isLost {
		return s, err
	}
	if u.folder.snapshots[point.ID] == nil && !u.warned {
		u.server.warn(fmt.Sprintf("snapshot %d of %s is not shown, and perhaps others", point.ID, u.name), err)
		u.warned = true
	}
	return &snapshot{time: point.Time, translated: time.Now(), view: u.view}, nil
}
