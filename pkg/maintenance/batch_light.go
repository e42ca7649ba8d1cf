package maintenance

import (
	"context"

	"github.com/lakectl/lakectl/internal/reclaim"
)

// mostAtOnce is how many light batches are written side by side. In a bucket they mostly wait.
const mostAtOnce = 16

// load is what a batch holds in memory while it is written.
type load struct{ bytes, values int64 }

func (l load) plus(other load) load { return load{l.bytes + other.bytes, l.values + other.values} }

func (l load) fits() bool { return l.bytes <= mostBytesHeld && l.values <= mostValuesHeld }

// lightBatch is a small batch that is being written beside others, without the engine.
type lightBatch struct {
	writtenBatch
	load load
	done chan error
}

// startLight begins to write a batch, once there is room for it.
func (s *tablesRun) startLight(ctx context.Context, t *tableRun, b batch, needs load) error {
	for !s.hasRoom(needs) {
		if err := s.collectLight(ctx); err != nil {
			return err
		}
	}
	w, err := s.newWriter(ctx, t, b)
	if err != nil {
		return s.giveUp(ctx, w, err, true)
	}
	w.light = true
	done := make(chan error, 1)
	s.light = append(s.light, lightBatch{w, needs, done})
	go func() { done <- b.write(ctx, w.writer) }()
	return nil
}

func (s *tablesRun) hasRoom(needs load) bool {
	for _, other := range s.light {
		needs = needs.plus(other.load)
	}
	return len(s.light) < mostAtOnce && needs.fits()
}

// collectLight waits for the oldest light batch. If that failed, the usual way either does better or finds the words for it.
func (s *tablesRun) collectLight(ctx context.Context) error {
	oldest := s.light[0]
	s.light = s.light[1:]
	if err := <-oldest.done; err == nil {
		return s.queue(ctx, oldest.writtenBatch)
	}
	s.discard(ctx, oldest.written)
	return s.writeBatch(ctx, oldest.run, oldest.batch)
}

func (s *tablesRun) collectAllLight(ctx context.Context) error {
	for len(s.light) > 0 {
		if err := s.collectLight(ctx); err != nil {
			return err
		}
	}
	return nil
}

// abandonLight tidies up after a step that has ended early.
func (s *tablesRun) abandonLight(ctx context.Context) {
	var written []string
	for _, b := range s.light {
		<-b.done
		written = append(written, b.written...)
	}
	s.light = nil
	s.discard(ctx, written)
}

// discard deletes files that no commit has named. What stays is an orphan, for a later cleanup.
func (s *tablesRun) discard(ctx context.Context, paths []string) {
	tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
	defer cancel()
	_ = reclaim.Discard(tidy, s.Catalog, s.Storage, paths)
}
