package native

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// spill keeps chunks in a temporary file, since they are made column by column and stored row group by row group.
type spill struct {
	file *os.File
	size atomic.Int64
	// last has the chunk that was read last.
	last []byte

	lock sync.Mutex
	// chunks has those of each share, by field.
	chunks map[int]map[int]spilled
	// added is signalled after each.
	added chan struct{}
	// room is how many more bytes of chunks may wait in memory.
	room atomic.Int64
}

// spilled is a chunk that has no pages and no Bloom filter, unless it waits in memory. They follow each other in the file.
type spilled struct {
	chunk
	offset               int64
	pagesSize, bloomSize int
	sum                  uint32
}

func newSpill(dir string, room int64) (*spill, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "chunks")
	if err != nil {
		return nil, err
	}
	// Without a name, it goes however the process ends.
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s := &spill{file: file, chunks: map[int]map[int]spilled{}, added: make(chan struct{}, 1)}
	s.room.Store(room)
	return s, nil
}

func (s *spill) close() { _ = s.file.Close() } // nothing in it is needed

// put keeps a chunk in memory if it will be taken soon, and there is room.
func (s *spill) put(share, field int, c chunk, soon bool) error {
	kept := spilled{chunk: c, pagesSize: len(c.pages), bloomSize: len(c.bloom)}
	if size := int64(kept.pagesSize + kept.bloomSize); soon && size <= s.room.Load() {
		s.room.Add(-size)
	} else if err := s.write(&kept); err != nil {
		return err
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.chunks[share] == nil {
		s.chunks[share] = map[int]spilled{}
	}
	s.chunks[share][field] = kept
	select {
	case s.added <- struct{}{}:
	default:
	}
	return nil
}

func (s *spill) write(kept *spilled) error {
	size := int64(kept.pagesSize + kept.bloomSize)
	kept.offset, kept.sum = s.size.Add(size)-size, checksum(kept.pages, kept.bloom)
	_, pagesErr := s.file.WriteAt(kept.pages, kept.offset)
	_, bloomErr := s.file.WriteAt(kept.bloom, kept.offset+int64(kept.pagesSize))
	kept.release()
	kept.bloom = nil
	return errors.Join(pagesErr, bloomErr)
}

// read returns a chunk whose pages last until the next is read.
func (s *spill) read(kept spilled) (chunk, error) {
	size := kept.pagesSize + kept.bloomSize
	if kept.pages != nil {
		s.room.Add(int64(size))
		return kept.chunk, nil
	}
	s.last = s.last[:0]
	if _, err := s.file.ReadAt(extend[byte](&s.last, size), kept.offset); err != nil {
		return chunk{}, err
	}
	if checksum(s.last, nil) != kept.sum {
		return chunk{}, ErrAltered
	}
	kept.pages, kept.bloom = s.last[:kept.pagesSize], slices.Clone(s.last[kept.pagesSize:])
	return kept.chunk, nil
}

// take waits until a share has a chunk for each of so many fields.
func (s *spill) take(ctx context.Context, share, fields int) (map[int]spilled, error) {
	for {
		s.lock.Lock()
		chunks := s.chunks[share]
		if len(chunks) == fields {
			delete(s.chunks, share)
			s.lock.Unlock()
			return chunks, nil
		}
		s.lock.Unlock()
		select {
		case <-s.added:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// assemble gives the files their row groups as those become whole, and has only one of them open at a time.
func (s *spill) assemble(ctx context.Context, shares []share, fields int, files []*file) error {
	for i, share := range shares {
		if share.output == dropped {
			continue
		}
		chunks, err := s.take(ctx, i, fields)
		if err != nil {
			return err
		}
		to := files[share.output]
		if err := to.addChunks(len(share.rows), func(field int) (chunk, error) { return s.read(chunks[field]) }); err != nil {
			return err
		}
		if i+1 == len(shares) || shares[i+1].output != share.output {
			if _, err := to.finish(); err != nil {
				return err
			}
		}
	}
	return nil
}
