package migrate

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
)

// transfer is how a file gets into the lake.
type transfer int

const (
	inPlace transfer = iota
	copied
	rewritten
)

// fileEntry is a data file for one unbroken part of the table's life, counted in steps. It becomes one row in the catalog.
type fileEntry struct {
	foreign.Life
	file *sourceFile // nil for a registered file that the source no longer has
	key  string
	// data is the row as far as it is known; staging and committing fill in the rest.
	data       catalog.DataFile
	registered bool // by an earlier run
	transfer   transfer
	partition  []catalog.PartitionKey
	columns    []catalog.Column // the table's, when the file was added

	deletes    []deleteBatch
	deleteFile catalog.DeleteFile // as staged
}

// deleteBatch is the rows that one snapshot deleted from a file.
type deleteBatch struct {
	step     int
	snapshot catalog.Optional // in place of step, if an earlier run committed it
	rows     *roaring64.Bitmap
}

// mapping returns the name mapping by which the lake reads the entry's file, or nil.
func (e *fileEntry) mapping(t *existingTable) catalog.NameMapping {
	switch {
	case e.registered:
		return t.mappingOf(e.data)
	case e.transfer == rewritten:
		return nil
	}
	return e.file.mapping
}

func (e *fileEntry) arrivesInPlace() bool { return !e.registered && e.transfer == inPlace }

func (e *fileEntry) hasNewDeletes() bool {
	return len(e.deletes) > 0 && !e.deletes[len(e.deletes)-1].snapshot.Valid
}

func (e *fileEntry) deleteCount() (n int64) {
	if e.deletes == nil {
		return e.deleteFile.Rows
	}
	for _, batch := range e.deletes {
		n += int64(batch.rows.GetCardinality())
	}
	return n
}

// continues puts the deletes of earlier runs in front of the entry's own, unless the source has undone any of them.
func (e *fileEntry) continues(earlier []deleteBatch) bool {
	if len(earlier) == 0 {
		return true
	}
	if len(e.deletes) == 0 || e.deletes[0].step != 0 {
		return false
	}
	fresh := e.deletes[0].rows.Clone()
	for _, batch := range earlier {
		if batch.rows.AndCardinality(fresh) != batch.rows.GetCardinality() {
			return false
		}
		fresh.AndNot(batch.rows)
	}
	e.deletes[0].rows = fresh
	if fresh.IsEmpty() {
		e.deletes = e.deletes[1:]
	}
	e.deletes = slices.Concat(earlier, e.deletes)
	return true
}
