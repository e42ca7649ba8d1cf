package read

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// mostInlinedValues in a file are held, and read in one query. More are left to DuckDB, since its driver hands them over one at a time.
const mostInlinedValues = 20_000

// HeldRows are the rows of a flush that are written without DuckDB, by the name of their inlined table.
type HeldRows map[string]datafile.Rows

// Scans are the queries for those inlined rows of some flushes that are few and plain enough to hold.
// Inlined tables with the same columns share one.
type Scans struct {
	// Values is how many they read.
	Values int64

	all []*scan
	// open has the last scan of each kind.
	open map[scanKind]*scan
}

type scanKind struct{ definition, columns string }

type scan struct {
	alike   []catalog.InlinedRows
	columns []catalog.Column
	values  int64
}

// Add takes in a flush.
func (s *Scans) Add(t *plan.Table, flush *plan.Flush) {
	if !t.Direct() {
		return
	}
	for _, inlined := range flush.Rows {
		columns := t.Columns.At(inlined.Version)
		values := inlined.Count() * int64(len(columns))
		if values > mostInlinedValues || !inlined.OneFile() || inlined.WrittenAs != inlined.Version || !datafile.AreFlat(columns) {
			continue
		}
		to := s.scanFor(inlined.Definition, columns, values)
		to.alike = append(to.alike, inlined.InlinedRows)
		to.values += values
		s.Values += values
	}
}

// scanFor returns a scan with room for so many values of an inlined table.
func (s *Scans) scanFor(definition string, columns []catalog.Column, values int64) *scan {
	kind := scanKind{definition: definition}
	for _, column := range columns {
		kind.columns += engine.Ident(column.Name) + column.Type
	}
	last := s.open[kind]
	if last != nil && definition != "" && last.values+values <= mostInlinedValues {
		return last
	}
	if s.open == nil {
		s.open = map[scanKind]*scan{}
	}
	s.open[kind] = &scan{columns: columns}
	s.all = append(s.all, s.open[kind])
	return s.open[kind]
}

// Read runs them in one transaction, since on SQLite each parses the whole schema.
func (s *Scans) Read(ctx context.Context, c *catalog.Catalog) (HeldRows, error) {
	held := HeldRows{}
	if len(s.all) == 0 {
		return held, nil
	}
	return held, c.Read(ctx, func(tx *catalog.Tx) error {
		return tx.Inlined().ScanMany(ctx, func() error {
			for _, scan := range s.all {
				if err := scan.read(ctx, tx, held); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (s *scan) read(ctx context.Context, tx *catalog.Tx, into HeldRows) error {
	tables, err := datafile.ReadInlined(ctx, tx, s.alike, s.columns)
	for n, rows := range tables {
		into[s.alike[n].Name] = rows
	}
	return err
}

// Of returns the part that one flush has.
func (h HeldRows) Of(flush *plan.Flush) HeldRows {
	own := HeldRows{}
	for _, inlined := range flush.Rows {
		if rows := h[inlined.Name]; len(rows) > 0 {
			own[inlined.Name] = rows
		}
	}
	return own
}
