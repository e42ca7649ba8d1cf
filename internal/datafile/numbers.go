package datafile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
)

const (
	// Number is the column in which a relation has each row's number among all rows of a source.
	Number = "_lakectl_number"
	// FirstNumber is that of a file's first row.
	FirstNumber = "_lakectl_first_number"
)

// Starts is a FROM item with the [FileID] and the [FirstNumber] of each file.
func (s Source) Starts() string {
	firsts := s.numberings()
	starts := perFile(s.Files, func(file catalog.DataFile) catalog.Optional { return catalog.Some(firsts[file.ID].first) })
	return fmt.Sprintf("(SELECT unnest(%s) AS %s, unnest(%s) AS %s)", perFile(s.Files, idOf), FileID, starts, FirstNumber)
}

type numbering struct{ first, rows int64 }

func (s Source) numberings() map[int64]numbering {
	files := make(map[int64]numbering, len(s.Files))
	var next int64
	for _, file := range s.Files {
		files[file.ID] = numbering{next, file.Rows}
		next += file.Rows
	}
	return files
}

// Numbers returns each [Number] of a FROM item, which may go on with ORDER BY.
func (f *Files) Numbers(ctx context.Context, from string) ([]uint32, error) {
	columns, err := export[uint32](ctx, f, "SELECT "+Number+"::UINTEGER AS n FROM "+from, "n")
	if err != nil {
		return nil, err
	}
	return columns[0], nil
}

// export returns the named columns of a query by way of a file. The driver would pass the values on one by one.
func export[T uint32 | int64](ctx context.Context, f *Files, query string, names ...string) ([][]T, error) {
	dir := f.conn.Engine().TempDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, uuid.NewString()+".parquet")
	defer os.Remove(path)
	ids, entries := make([]int32, len(names)), make([]string, len(names))
	for i, name := range names {
		ids[i], entries[i] = int32(i+1), fmt.Sprint(name, ": ", i+1)
	}
	const options = "FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, PARQUET_VERSION v1"
	statement := fmt.Sprintf("COPY (%s) TO %s (%s, FIELD_IDS {%s})", query, engine.Literal(path), options, strings.Join(entries, ", "))
	var rows int64
	if err := f.conn.Get(ctx, statement, &rows); err != nil {
		return nil, err
	}
	const manyRows = 1 << 20
	if rows > manyRows { // the query's sort has taken much
		if err := f.conn.ReturnMemory(ctx); err != nil {
			return nil, err
		}
	}
	return native.ReadIntegers[T](path, "", rows, ids...)
}
