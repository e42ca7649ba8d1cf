// Package newerfile deals with database files that a newer DuckDB has written than the embedded one.
package newerfile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
)

// CheckLog comes before a DuckDB file is attached. It refuses, as [failure.NewerStorage], a write-ahead log that this DuckDB cannot read.
// DuckDB 1.5 takes a log in the storage version of 2.0 for a torn one: it hides the log's commits, and its first write destroys them.
func CheckLog(ctx context.Context, e *engine.Engine, database string) error {
	log, err := os.Open(database + ".wal")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer log.Close()
	newer, err := hasQualifiedEntry(bufio.NewReader(log))
	torn := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if err != nil && !torn {
		return fmt.Errorf("read %s: %w", log.Name(), err)
	}
	if !newer || knowsStorage(ctx, e, qualifiedSince) {
		return nil
	}
	return failure.WithReason(failure.NewerStorage, fmt.Errorf("%s has the storage version %s or later", log.Name(), qualifiedSince))
}

func knowsStorage(ctx context.Context, e *engine.Engine, version string) bool {
	return e.Exec(ctx, "ATTACH ':memory:' AS storage_probe (STORAGE_VERSION "+engine.Literal(version)+"); DETACH storage_probe") == nil
}

// A log is a header and then entries. Each is an object of numbered fields, and an entry follows its size and checksum.
const (
	fieldDatabaseID = 102 // of the header: a list. Its other fields are single numbers.
	fieldEnd        = 0xffff
	// qualifiedSince is the storage version from which an entry names its table in field 103, not in 101 and 102.
	qualifiedSince = "v2.0.0"
)

// useQualifiedTable begins the entry that comes before any change of a table's rows: field 100 is 25, and field 103 follows.
var useQualifiedTable = []byte{100, 0, 25, 103, 0}

func hasQualifiedEntry(log *bufio.Reader) (bool, error) {
	if err := skipLogHeader(log); err != nil {
		return false, err
	}
	for {
		var frame struct{ Size, Checksum uint64 }
		if err := binary.Read(log, binary.LittleEndian, &frame); err != nil {
			return false, err
		}
		start, err := log.Peek(len(useQualifiedTable))
		if err != nil || bytes.Equal(start, useQualifiedTable) {
			return err == nil, err
		}
		if _, err := io.CopyN(io.Discard, log, int64(frame.Size)); err != nil {
			return false, err
		}
	}
}

func skipLogHeader(log *bufio.Reader) error {
	for {
		var field uint16
		if err := binary.Read(log, binary.LittleEndian, &field); err != nil || field == fieldEnd {
			return err
		}
		value, err := binary.ReadUvarint(log)
		for ; err == nil && field == fieldDatabaseID && value > 0; value-- {
			_, err = binary.ReadUvarint(log)
		}
		if err != nil {
			return err
		}
	}
}
