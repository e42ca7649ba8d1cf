package native

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// mergeByColumn puts the rows in any order. It holds whole columns, a few at a time, and keeps their chunks on disk until all are made.
// Where a column is too large for that, it sweeps the inputs several times, each for some of the row groups.
func mergeByColumn(ctx context.Context, in *Inspection, s *selection, files []*file) error {
	chunks, err := newSpill(in.TempDir)
	if err != nil {
		return err
	}
	defer chunks.close()
	m := &columnMerge{Inspection: in, planned: in.schedule(), chunks: chunks, balances: make([]uint64, len(in.fields))}
	for range m.planned.workers {
		m.workers = append(m.workers, &columnWorker{m.newLoader(), distributor{files: files, encoder: newEncoder(in.layout)}})
	}
	shares := sync.OnceValues(func() (shares []share, _ error) {
		err := recovering(func() (err error) {
			shares, err = m.allShares(ctx, s)
			return err
		})
		return shares, err
	})
	if err := m.sweepAll(ctx, shares); err != nil {
		return err
	}
	if slices.Max(m.balances) != 0 {
		return ErrAltered
	}
	all, _ := shares() // its error has been returned
	return chunks.assemble(all, files)
}

type columnMerge struct {
	*Inspection
	planned schedule
	workers []*columnWorker
	chunks  *spill
	// balances has, for each field, the digest of the inputs less that of the rows which sweeps have taken from them.
	balances []uint64
}

type columnWorker struct {
	loader *columnLoader
	distributor
}

func (m *columnMerge) sweepAll(ctx context.Context, shares func() ([]share, error)) error {
	everything := sweep{rows: int(m.rows), shares: shares}
	if !m.planned.sortsFirst {
		return m.run(ctx, everything)
	}
	all, err := shares()
	if err != nil {
		return err
	}
	debug.FreeOSMemory()
	if m.planned.sweeps == 1 {
		return m.run(ctx, everything)
	}
	for first := 0; first < len(all); {
		end, rows := first+1, len(all[first].rows)
		for ; end < len(all) && int64(rows+len(all[end].rows)) <= m.rows/m.planned.sweeps; end++ {
			rows += len(all[end].rows)
		}
		if err := m.run(ctx, newSweep(all[first:end], first, m.rows)); err != nil {
			return err
		}
		first = end
	}
	return nil
}

// run makes the chunks of a sweep.
func (m *columnMerge) run(ctx context.Context, s sweep) error {
	queue := make(chan pass, len(m.planned.passes))
	for _, p := range m.planned.passes {
		queue <- p
	}
	close(queue)
	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error { // a sort starts while the first columns are read
		_, err := s.shares()
		return err
	})
	for _, w := range m.workers {
		workers.Go(func() error {
			for p := range queue {
				if err := recovering(func() error { return m.distributePass(ctx, w, s, p) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

func (m *columnMerge) distributePass(ctx context.Context, w *columnWorker, s sweep, p pass) error {
	vectors, err := w.loader.load(ctx, p.fields, s.wanted)
	if err != nil {
		return err
	}
	shares, err := s.shares()
	if err != nil {
		return err
	}
	for i, field := range p.fields {
		store := func(share int, c chunk) error { return cmp.Or(ctx.Err(), m.chunks.put(s.firstShare+share, field, c)) }
		if err := w.distribute(&m.fields[field], &vectors[i], span{0, uint32(s.rows)}, shares, store); err != nil {
			return err
		}
	}
	return nil
}

// allShares lists the rows of every row group, output by output.
func (m *columnMerge) allShares(ctx context.Context, s *selection) (shares []share, _ error) {
	most := min(m.rowsPerGroup(), int(m.rows/m.planned.sweeps)+1)
	loader := m.newLoader()
	for i, o := range s.outputs {
		rows := o.Rows
		if rows == nil {
			rows = s.rest(span{0, uint32(m.rows)})
		}
		if len(o.SortBy) > 0 {
			vectors, err := loader.load(ctx, m.keysPass(o.SortBy).fields, nil)
			if err != nil {
				return nil, err
			}
			sortRows(rows, m.sortColumns(o.SortBy, vectors))
		}
		shares = appendShares(shares, share{output: i, rows: rows}, most)
	}
	return appendShares(shares, share{output: dropped, rows: s.dropped}, most), nil
}
