package datafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
)

// Number is the column in which a relation has each row's number among all rows of a source. FirstNumber is that of a file's first row.
const Number, FirstNumber = "_lakectl_number", "_lakectl_first_number"

// Starts is a FROM item with the [FileID] and the [FirstNumber] of each file.
func (s Source) Starts() string {
	firsts := s.firstNumbers()
	starts := perFile(s.Files, func(file catalog.DataFile) catalog.Optional { return catalog.Some(firsts[file.ID].first) })
	return fmt.Sprintf("(SELECT unnest(%s) AS %s, unnest(%s) AS %s)", perFile(s.Files, idOf), FileID, starts, FirstNumber)
}

type numbering struct{ first, rows int64 }

func (s Source) firstNumbers() map[int64]numbering {
	files := make(map[int64]numbering, len(s.Files))
	var next int64
	for _, file := range s.Files {
		files[file.ID] = numbering{next, file.Rows}
		next += file.Rows
	}
	return files
}

// Numbers returns each [Number] of a FROM item, which may go on with ORDER BY.
func (f *Files) Numbers(ctx context.Context, from string) (numbers []uint32, err error) {
	err = f.export(ctx, "SELECT "+Number+"::UINTEGER AS n FROM "+from, "{n: 1}", func(path string, rows int64) (err error) {
		numbers, err = native.ReadIntegers[uint32](path, 1, rows)
		return err
	})
	return numbers, err
}

// export has a query's columns read from a file, where they have the given field ids. The driver would pass the values on one by one.
func (f *Files) export(ctx context.Context, query, ids string, read func(path string, rows int64) error) error {
	dir := f.conn.Engine().TempDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, uuid.NewString()+".parquet")
	defer os.Remove(path)
	const options = "FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, PARQUET_VERSION v1"
	var rows int64
	if err := f.conn.Get(ctx, fmt.Sprintf("COPY (%s) TO %s (%s, FIELD_IDS %s)", query, engine.Literal(path), options, ids), &rows); err != nil {
		return err
	}
	return read(path, rows)
}

// DeletedRow is a row of a source, with its id and the snapshots that inserted and deleted it.
type DeletedRow struct {
	Number                uint32
	ID, Inserted, Deleted int64
}

// CanHoldDeleted reports whether [Merge.Deleted] has room for so many deletes. It follows [Files.ReadLimits].
func (f *Files) CanHoldDeleted(deletes int64) bool {
	const bytesEach, shareOfMemory = 96, 4
	return deletes*bytesEach <= f.memory/shareOfMemory
}

// Deleted returns, in order, the rows that a table of [DeleteColumns] names. Of a row's deletions, the first counts.
func (m *Merge) Deleted(ctx context.Context, table string) (deleted []DeletedRow, _ error) {
	ids := fmt.Sprintf("{%s: 1, %s: 2, %s: 3}", FileID, Position, Deleted)
	err := m.files.export(ctx, "FROM "+table, ids, func(path string, rows int64) error {
		files, filesErr := native.ReadIntegers[int64](path, 1, rows)
		positions, positionsErr := native.ReadIntegers[int64](path, 2, rows)
		snapshots, snapshotsErr := native.ReadIntegers[int64](path, 3, rows)
		if err := errors.Join(filesErr, positionsErr, snapshotsErr); err != nil {
			return fmt.Errorf("read the deletes: %w", err)
		}
		numberings := m.source.firstNumbers()
		deleted = make([]DeletedRow, 0, rows)
		for i, position := range positions {
			if file := numberings[files[i]]; position >= 0 && position < file.rows {
				deleted = append(deleted, DeletedRow{Number: uint32(file.first + position), Deleted: snapshots[i]})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(deleted, func(a, b DeletedRow) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Deleted, b.Deleted))
	})
	deleted = slices.CompactFunc(deleted, func(a, b DeletedRow) bool { return a.Number == b.Number })
	err = m.inspection.Origins(ctx, NumbersOf(deleted), func(i int, id, snapshot int64) { deleted[i].ID, deleted[i].Inserted = id, snapshot })
	return deleted, explainInput(ctx, err)
}

// NumbersOf returns the rows' numbers.
func NumbersOf(rows []DeletedRow) []uint32 {
	numbers := make([]uint32, len(rows))
	for i, row := range rows {
		numbers[i] = row.Number
	}
	return numbers
}
