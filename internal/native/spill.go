package native

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
)

// spill keeps chunks in a temporary file, since they are made column by column and stored row group by row group.
type spill struct {
	file *os.File

	lock sync.Mutex
	size int64
	// chunks has those of each share, by field.
	chunks map[int]map[int]spilled
	// added is signalled after each.
	added chan struct{}
}

// spilled is a chunk without its pages and its Bloom filter, which follow each other in the file.
type spilled struct {
	chunk
	offset               int64
	pagesSize, bloomSize int
	sum                  uint32
}

func newSpill(dir string) (*spill, error) {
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
	return &spill{file: file, chunks: map[int]map[int]spilled{}, added: make(chan struct{}, 1)}, nil
}

func (s *spill) close() { _ = s.file.Close() } // nothing in it is needed

func (s *spill) put(share, field int, c chunk) error {
	kept := spilled{chunk: c, pagesSize: len(c.pages), bloomSize: len(c.bloom), sum: checksum(c.pages, c.bloom)}
	kept.pages, kept.bloom = nil, nil
	s.lock.Lock()
	kept.offset = s.size
	s.size += int64(len(c.pages) + len(c.bloom))
	s.lock.Unlock()
	_, pagesErr := s.file.WriteAt(c.pages, kept.offset)
	_, bloomErr := s.file.WriteAt(c.bloom, kept.offset+int64(len(c.pages)))
	if err := errors.Join(pagesErr, bloomErr); err != nil {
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
	var memory []byte
	for i, share := range shares {
		if share.output == dropped {
			continue
		}
		chunks, err := s.take(ctx, i, fields)
		if err != nil {
			return err
		}
		to := files[share.output]
		err = to.addChunks(len(share.rows), func(field int) (chunk, error) {
			kept := chunks[field]
			memory = slices.Grow(memory[:0], kept.pagesSize+kept.bloomSize)[:kept.pagesSize+kept.bloomSize]
			if _, err := s.file.ReadAt(memory, kept.offset); err != nil {
				return chunk{}, err
			}
			if checksum(memory, nil) != kept.sum {
				return chunk{}, ErrAltered
			}
			kept.pages, kept.bloom = memory[:kept.pagesSize], slices.Clone(memory[kept.pagesSize:])
			return kept.chunk, nil
		})
		if err != nil {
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
