package native

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// mergeByColumn puts the rows in any order. It holds whole columns, a few at a time, and keeps their chunks on disk until all are made.
// Where a column is too large for that, it sweeps the inputs several times, each for some of the row groups.
func mergeByColumn(ctx context.Context, in *Inspection, s *selection, files []*file) error {
	planned := in.schedule()
	chunks, err := newSpill(in.TempDir, planned.spare)
	if err != nil {
		return err
	}
	defer chunks.close()
	m := &columnMerge{Inspection: in, planned: planned, chunks: chunks, balances: make([]atomic.Uint64, len(in.fields))}
	m.keys = map[int]func() (*vector, error){}
	for _, field := range in.keysPass(in.work.SortBy).fields {
		m.keys[field] = sync.OnceValues(func() (*vector, error) { return m.loadKey(ctx, field) })
	}
	for range m.planned.workers {
		m.workers = append(m.workers, &columnWorker{m.newLoader(), distributor{files: files, encoder: newEncoder(in.layout)}})
	}
	stages, ctx := errgroup.WithContext(ctx)
	shares := sync.OnceValues(func() (shares []share, _ error) {
		err := recovering(func() (err error) {
			shares, err = m.allShares(ctx, s)
			return err
		})
		return shares, err
	})
	stages.Go(func() error { return m.sweepAll(ctx, shares) })
	stages.Go(func() error { // so a sort starts while the first columns are read
		all, err := shares()
		if err != nil {
			return err
		}
		return chunks.assemble(ctx, all, len(in.fields), files)
	})
	if err := stages.Wait(); err != nil {
		return err
	}
	for i := range m.balances {
		if m.balances[i].Load() != 0 {
			return ErrAltered
		}
	}
	return nil
}

type columnMerge struct {
	*Inspection
	planned schedule
	workers []*columnWorker
	memory  arena
	levels  sharedLevels
	chunks  *spill

	// keys loads each field of the sort order once. Unless the sort comes first, the outputs' values come from there too.
	keys map[int]func() (*vector, error)
	// weights is set with the shares.
	weights weights
	// balances has, for each field, the digests of all that was decoded less those of all that was gathered from it.
	balances []atomic.Uint64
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
	var total int64
	loads := make([]int64, len(all))
	for i, s := range all {
		loads[i] = m.weights.of(s.rows)
		total += loads[i]
	}
	m.keys, m.weights = nil, nil
	debug.FreeOSMemory()
	if m.planned.sweeps == 1 {
		return m.run(ctx, everything)
	}
	for first := 0; first < len(all); {
		end, rows, load := first+1, int64(len(all[first].rows)), loads[first]
		for ; end < len(all); end++ {
			rows, load = rows+int64(len(all[end].rows)), load+loads[end]
			if rows > m.rows/m.planned.sweeps || load > total/m.planned.sweeps {
				break
			}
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
	for nth, p := range m.planned.passes {
		isLast := nth == len(m.planned.passes)-1
		vectors := m.emptyVectors(&m.memory, m.planned.passes, p.fields, s.wanted)
		indexes := make([]rowIndex, len(vectors))
		if err := m.load(ctx, s, p.fields, vectors, indexes); err != nil {
			return err
		}
		shares, err := s.shares()
		if err != nil {
			return err
		}
		var next atomic.Int64
		err = m.onEachWorker(ctx, func(ctx context.Context, _ int, w *columnWorker) (err error) {
			for nth := int(next.Add(1) - 1); nth < len(shares) && err == nil; nth = int(next.Add(1) - 1) {
				for i := 0; i < len(vectors) && err == nil; i++ {
					w.gatherer.rowIndex = indexes[i]
					part, altered := m.gather(w, p.fields[i], &vectors[i], shares[nth].rows, s)
					err = cmp.Or(ctx.Err(), altered, m.store(w, p.fields[i], part, shares[nth], s.firstShare+nth, isLast))
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *columnMerge) onEachWorker(ctx context.Context, work func(ctx context.Context, nth int, w *columnWorker) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, w := range m.workers {
		group.Go(func() error { return recovering(func() error { return work(ctx, i, w) }) })
	}
	return group.Wait()
}

// load fills and indexes the vectors of fields that come largest first. Each goes to the worker that has the least to do.
func (m *columnMerge) load(ctx context.Context, s sweep, fields []int, vectors []vector, indexes []rowIndex) error {
	places, loads := make([][]int, len(m.workers)), make([]int64, len(m.workers))
	for i, field := range fields {
		if m.fromCatalog[field] != nil {
			continue
		}
		least := slices.Index(loads, slices.Min(loads))
		places[least] = append(places[least], i)
		if m.keys[field] == nil {
			loads[least] += m.bytesOf(field)
		}
	}
	return m.onEachWorker(ctx, func(ctx context.Context, nth int, w *columnWorker) error {
		own := map[int]*vector{}
		for _, i := range places[nth] {
			if m.keys[fields[i]] == nil {
				own[fields[i]] = &vectors[i]
			}
		}
		if err := w.loader.load(ctx, own, s.wanted); err != nil {
			return err
		}
		for _, i := range places[nth] {
			f := &m.fields[fields[i]]
			if loadKey := m.keys[fields[i]]; loadKey != nil {
				key, err := loadKey()
				if err != nil {
					return err
				}
				vectors[i] = *key
			}
			indexes[i].build(f, &vectors[i], s.rows)
			if !s.compares(f, &indexes[i]) {
				m.balances[fields[i]].Add(f.digest(&vectors[i], nil, 0))
			}
		}
		return nil
	})
}

func (m *columnMerge) loadKey(ctx context.Context, field int) (*vector, error) {
	only := pass{fields: []int{field}}
	key := &m.emptyVectors(new(arena), []pass{only}, only.fields, nil)[0]
	return key, m.newLoader().load(ctx, map[int]*vector{field: key}, nil)
}

// gather takes some rows of a field. They go by their places in the sweep.
func (m *columnMerge) gather(w *columnWorker, field int, v *vector, rows []uint32, s sweep) (*vector, error) {
	f, g := &m.fields[field], &w.gatherer
	if column := m.fromCatalog[field]; column != nil {
		if s.wanted != nil {
			g.indexes = g.indexes[:0]
			for _, place := range rows {
				g.indexes = append(g.indexes, s.wanted[place])
			}
			rows = g.indexes
		}
		return column.gather(&g.gathered, rows), nil
	}
	if s.compares(f, &g.rowIndex) {
		return g.gatherAndCompare(f, v, rows, 0)
	}
	part := g.gather(f, v, rows, 0)
	m.balances[field].Add(-f.digest(part, rows, 0))
	return part, nil
}

// store makes a field's chunk for the nth of all shares.
func (m *columnMerge) store(w *columnWorker, field int, part *vector, s share, nth int, inLastPass bool) error {
	if s.output == dropped {
		return nil
	}
	c, err := w.chunkOf(&m.fields[field], part, s)
	if err != nil {
		return err
	}
	return m.chunks.put(nth, field, c, inLastPass)
}

// allShares lists the rows of every row group, output by output.
func (m *columnMerge) allShares(ctx context.Context, s *selection) (shares []share, err error) {
	most := min(m.rowsPerGroup(), int(m.rows/m.planned.sweeps)+1)
	for i, o := range s.outputs {
		rows := o.Rows
		if rows == nil {
			rows = s.rest(span{0, uint32(m.rows)}, nil)
		}
		columns := make([]sortColumn, len(o.SortBy))
		for i, key := range o.SortBy {
			field := m.fieldOfKey(key)
			values, err := m.keys[field]()
			if err != nil {
				return nil, err
			}
			columns[i] = newSortColumn(key, &m.fields[field], values)
		}
		sortRows(rows, columns)
		shares = appendShares(shares, share{output: i, rows: rows}, most)
	}
	m.weights, err = m.weigh(ctx)
	shares = m.weights.cut(appendShares(shares, share{output: dropped, rows: s.dropped}, most), int64(m.GroupBytes)/2)
	if err == nil && !cover(shares, span{0, uint32(m.rows)}) {
		return nil, errSelection
	}
	return shares, err
}
